import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn import mixture as peers
from sklearn.exceptions import ConvergenceWarning

from algorithms import GaussianMixture
from algorithms.core.names import Feature, Names
from algorithms.mixture.gaussians import Gaussians, Scatter
from algorithms.mixture.starts import starting_gaussians
from tests.algorithms.textbook import example
from tests.shared_data import data_file

each_form = pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])


def blobs(rows=300, columns=3, k=3, distance=3.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % k
    shape = np.eye(columns) + rng.normal(0, 0.3 / columns**0.5, (columns, columns))
    return rng.normal(size=(rows, columns)) @ shape + distance * labels[:, None], labels


def plain_names(n_features):
    return Names([Feature(f"x{j}", f"x{j}") for j in range(n_features)])


def is_singular(model):
    return any("singular" in warning for warning in model.training_.warnings)


@pytest.mark.parametrize(("stage", "max_iter"), [("after_one_step", 1), ("converged", 5000)])
def test_the_textbook_exercise(stage, max_iter):
    given, expected = example("gmm-exercise-9.3")
    X, start, expected = np.c_[given["observations"]], given["start"], expected[stage]
    model = GaussianMixture(
        weights_init=start["weights"],
        means_init=start["means"],
        covariances_init=start["variances"],
        max_iter=max_iter,
        stop_on="parameters",
        tol=1e-12,
    ).fit(X)
    assert_allclose(model.weights_, expected["weights"])
    assert_allclose(model.means_.ravel(), expected["means"])
    assert_allclose(model.covariances_.ravel(), expected["variances"])
    assert model.training_.history[-1] * len(X) == pytest.approx(expected["log_likelihood"])
    assert model.converged_ == (stage == "converged")


@pytest.mark.parametrize("n_components", [2, "auto"])
def test_old_faithful_reaches_its_known_optimum(n_components):
    X = np.loadtxt(data_file("tables/old-faithful.csv"), delimiter=",", skiprows=1)
    model = GaussianMixture(n_components).fit(X)
    assert model.score(X) * len(X) == pytest.approx(-1130.264, abs=0.01)


@each_form
@pytest.mark.parametrize(("rows", "columns"), [(101, 1), (333, 8), (6001, 19)])
def test_agrees_with_scikit_learn_from_the_same_start(form, rows, columns):
    X, _ = blobs(rows, columns, distance=1.0)
    identity = np.eye(columns)
    precisions = {"full": [identity] * 3, "tied": identity, "diag": np.ones((3, columns))}
    params = {
        "covariance_type": form,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": X[:3],
        "precisions_init": 0.5 * np.array(precisions.get(form, [1, 2, 3])),
        "reg_covar": 1e-3,
        "max_iter": 4,
        "tol": 0,
    }
    ours = GaussianMixture(3, **params).fit(X)
    with pytest.warns(ConvergenceWarning):
        theirs = peers.GaussianMixture(3, init_params="random", **params).fit(X)
    for name in ("weights_", "means_", "covariances_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    for name in ("predict", "predict_proba", "score_samples", "bic", "aic"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-9)


@each_form
@pytest.mark.parametrize("pseudocount", [0.0, 3.0])
@pytest.mark.parametrize("degenerate", [False, True])
def test_em_never_lowers_its_objective(form, pseudocount, degenerate):
    X, _ = blobs(40, distance=1.0)
    if degenerate:
        X = np.c_[X.round(), X[:, 0].round() * 2, np.ones(40)]
    priors = {f"{part}_pseudocount": pseudocount for part in ("weight", "mean", "covariance")}
    model = GaussianMixture(5, covariance_type=form, tol=0, max_iter=30, **priors)
    history = model.fit(X, sample_weight=np.linspace(0.5, 2, 40)).training_.history
    assert np.diff(history).min() > -1e-8


def test_priors_act_as_imaginary_rows():
    X = np.c_[[0.0, 2.0, 1000.0, 1002.0, 1004.0]]
    priors = {"weight_pseudocount": 2, "mean_pseudocount": 1, "covariance_pseudocount": 4}
    start = {"means_init": [1, 1002], "covariances_init": [1, 1]}
    model = GaussianMixture(max_iter=1, **start, **priors).fit(X)
    mean = (0 + 2 + X.mean()) / 3
    squares = mean**2 + (2 - mean) ** 2 + (X.mean() - mean) ** 2 + 4 * X.var() / 2**2
    assert_allclose(model.weights_, [4 / 9, 5 / 9])
    assert model.means_[0, 0] == pytest.approx(mean)
    assert model.covariances_[0, 0, 0] == pytest.approx(squares / (2 + 4))
    assert model.training_.objective == "log posterior per row"
    assert model.bics_[2] == pytest.approx(model.bic(X))


@each_form
@pytest.mark.parametrize("k", [1, 4])
def test_auto_finds_the_number_of_clusters(form, k):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) + 8 * (np.arange(400) % k)[:, None]
    model = GaussianMixture(covariance_type=form).fit(X)
    assert model.n_components_ == k == min(model.bics_, key=model.bics_.get)


def test_auto_does_not_reward_a_component_for_closing_on_one_row():
    X, _ = blobs(12, k=1)
    assert not is_singular(GaussianMixture().fit(X))


def test_restarts_keep_the_best():
    X, _ = blobs(100, distance=0.5)

    def score(n_init, seed):
        return GaussianMixture(6, n_init=n_init, random_state=seed, tol=1e-2).fit(X).score(X)

    gains = np.array([score(4, seed) - score(1, seed) for seed in range(12)])
    assert gains.min() >= 0
    assert (gains > 0).sum() >= 6


@pytest.mark.parametrize("form", ["full", "tied", "diag"])
def test_units_and_offsets_change_nothing(form):
    X = np.c_[blobs()[0], np.arange(300) % 3 == 0]
    moved = X * [1e-9, 1, 1e9, 1e3] + [0, 1e6, 0, -5]
    one, other = (GaussianMixture(3, covariance_type=form).fit(rows) for rows in (X, moved))
    assert_allclose(one.predict_proba(X), other.predict_proba(moved), atol=1e-6)
    assert one.score(X) - other.score(moved) == pytest.approx(np.log(1e3))


@each_form
@pytest.mark.parametrize("start", [None, [0.0]])
def test_a_large_offset_costs_no_precision(form, start):
    X = [[2000000001], [2000000002], [2000000003]]
    model = GaussianMixture(1, covariance_type=form, means_init=start, max_iter=1).fit(X)
    assert model.means_.item() == 2000000002
    assert model.covariances_.item() == pytest.approx(2 / 3, rel=1e-12)


@each_form
def test_tight_clusters_far_apart_keep_their_own_variance(form):
    X, labels = blobs(200, 1, k=2, distance=1e9)
    model = GaussianMixture(2, covariance_type=form).fit(X)
    assert model.covariances_.mean() == pytest.approx(
        np.mean([X[labels == k].var() for k in (0, 1)])
    )
    assert not model.training_.warnings


def test_a_singular_covariance_fits_with_a_warning():
    X = [[1, 2], [2, 4], [3, 6], [50, 100]]
    model = GaussianMixture(2).fit(X)
    assert is_singular(model)
    assert np.isfinite(model.score_samples(X)).all()
    assert_allclose(sorted(model.weights_), [0.25, 0.75])


@each_form
def test_more_components_than_distinct_rows_leaves_some_empty(form):
    X = np.c_[[2.0, 2, 2, 2, 7]]
    model = GaussianMixture(4, covariance_type=form).fit(X)
    assert_allclose(sorted(model.weights_), [0, 0, 0.2, 0.8], atol=1e-12)
    assert "2 of the 4 components hold no rows" in model.training_.warnings[-1]


def test_a_sample_is_enough_to_start_from():
    X, labels = blobs(40_000, 2, k=5, distance=12.0)
    found = GaussianMixture(5).fit_predict(X)
    assert len(set(zip(labels, found, strict=True))) == 5


def test_wide_sparse_rows_are_made_dense_a_block_at_a_time():
    X = sparse.random_array((300, 10_000), density=0.01, rng=0, format="csr")
    one, other = (GaussianMixture(2, covariance_type="diag").fit(rows) for rows in (X, X.toarray()))
    assert_allclose(one.score_samples(X), other.score_samples(X.toarray()))


@each_form
def test_densities_and_the_m_step_follow_the_formulas(form):
    X, _ = blobs(150, 5)
    scatter, rng = Scatter.of(X), np.random.default_rng(0)
    _, start = starting_gaussians(X, None, 3, form, scatter, rng)
    shares = special.softmax(rng.normal(size=(150, 3)), axis=1) * [1, 1, 0]
    gaussians = start.maximise(start.moments(X, shares), scatter)
    assert_allclose(gaussians.means[0], np.average(X, axis=0, weights=shares[:, 0]))
    assert_array_equal(gaussians.means[2], start.means[2])
    densities = [
        stats.multivariate_normal(each["mean"], each["covariance"]).logpdf(X)
        for each in gaussians.describe()
    ]
    assert_allclose(gaussians.log_density(X), np.transpose(densities))


def test_the_odd_column_explains_an_unusual_row_and_the_telling_one_is_important():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60))
    X[::2, 55] += 30
    model = GaussianMixture(covariance_type="spherical", max_components=2).fit(X)
    [explanation] = model.explain(np.eye(60)[[3]] * 9, plain_names(60))
    assert min(explanation["contributions"], key=explanation["contributions"].get) == "x3"
    assert model.importances()[55] > 0.99 > 0.1 > np.delete(model.importances(), 55).max()
    learned = model.describe(plain_names(60))
    assert "x55" in learned["features"]
    assert learned["features_left_out"] == 10
    assert np.shape(learned["components"][1]["covariance"]) == (50, 50)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_components": 11}, "n_samples = 10"),
        ({"n_components": 3, "weights_init": [0.5, 0.5]}, "2 and 3"),
        ({"means_init": []}, "one or more"),
        ({"weights_init": [0.5, 0.6]}, "sum to 1"),
        ({"means_init": [[0, 0, 0]]}, r"shape \(1, 2\)"),
        ({"means_init": [[0, 0], [0]]}, "differ in length"),
        ({"means_init": [[1e200, 0]]}, "too large"),
        ({"covariances_init": [1.0]}, "need a number"),
        ({"n_components": 1, "covariances_init": [[1, 2], [2, 1]]}, "positive definite"),
        ({"n_components": 1, "covariances_init": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"n_components": 1, "covariances_init": [1], "precisions_init": [1]}, "not both"),
    ],
)
def test_a_start_that_cannot_work_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**params).fit(blobs(10, 2)[0])


def test_data_that_cannot_work_is_refused():
    with pytest.raises(ValueError, match="too large to be squared"):
        GaussianMixture(1).fit([[1e200], [-1e200]])
    with pytest.raises(ValueError, match="covariance_type 'diag'"):
        GaussianMixture(1).fit(sparse.eye_array(3, 20_000))
    with pytest.raises(ValueError, match="positive definite"):
        Gaussians.given("diag", [[0.0]], [[0.0]])
