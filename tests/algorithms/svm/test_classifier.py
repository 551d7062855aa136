import json

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics import log_loss

from algorithms import SVC
from algorithms.core.estimator import dump, load
from algorithms.core.names import Feature, Names
from algorithms.core.saved import Saved
from algorithms.core.tabular import kernel_form

MODELS = [
    {},
    {"multi_class": "ovr", "kernel": "poly"},
    {"kernel": "linear"},
    {"kernel": "linear", "solver": "dual_cd", "multi_class": "ovr"},
]


def clusters(n, n_classes, form=np.asarray):
    rng = np.random.default_rng(0)
    y = np.arange(n) % n_classes
    X = rng.normal(size=(n, 4)) + rng.normal(0, 1.2, (n_classes, 4))[y]
    if form is sparse.csr_array:
        X = np.hstack([X, np.zeros((n, 40))])
    return kernel_form(form(X)), y


def names_for(model):
    features = [Feature(f"x{j}", f"x{j}") for j in range(model.n_features_in_)]
    return Names(features, [f"class {label}" for label in model.classes_])


def deciding_scores(model, X):
    scores = model.decision_function(X)
    return scores if scores.ndim == 1 else scores.max(axis=1)


def test_a_class_scores_its_worst_margin_among_libsvms_pairs():
    X, y = clusters(600, 5)
    peer = svm.SVC(tol=1e-6, decision_function_shape="ovo").fit(X, y)
    contests = np.full((600, 5, 5), np.inf)
    first, second = np.triu_indices(5, 1)
    contests[:, first, second] = peer.decision_function(X)
    contests[:, second, first] = -contests[:, first, second]
    ours = SVC(tol=1e-6).fit(X, y)
    scores = ours.decision_function(X)
    np.testing.assert_allclose(scores, contests.min(axis=2), atol=1e-4)
    unbeaten = scores.max(axis=1) > 1e-4
    assert unbeaten.mean() > 0.98
    np.testing.assert_array_equal(ours.predict(X)[unbeaten], peer.predict(X)[unbeaten])


def test_one_against_the_rest_is_a_binary_machine_for_each_class():
    X, y = clusters(200, 3)
    binary = [SVC().fit(X, y == label).decision_function(X) for label in range(3)]
    np.testing.assert_allclose(SVC(multi_class="ovr").fit(X, y).decision_function(X).T, binary)


def test_a_class_without_weight_is_never_predicted():
    X, y = clusters(200, 4)
    assert set(SVC().fit(X, y, sample_weight=y % 2).predict(X)) == {1, 3}


def test_the_label_is_the_most_probable_class_all_along_a_sweep():
    model = SVC(probability=True).fit([[0], [1], [5], [6]], ["lo", "lo", "hi", "hi"])
    sweep = np.linspace(0, 6, 600)[:, None]
    labels = model.predict(sweep)
    np.testing.assert_array_equal(labels, model.classes_[model.predict_proba(sweep).argmax(axis=1)])
    np.testing.assert_array_equal(labels, np.where(sweep[:, 0] < 3, "lo", "hi"))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_probabilities_are_calibrated_on_new_rows(n_classes):
    X, y = clusters(4000, n_classes)
    shares = SVC(probability=True).fit(X[:600], y[:600]).predict_proba(X[600:])
    accuracy = (shares.argmax(axis=1) == y[600:]).mean()
    assert shares.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    assert log_loss(y[600:], shares) < np.log(n_classes) * 0.6


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("params", MODELS)
def test_an_explanation_adds_up_to_the_score(params, n_classes, form):
    X, y = clusters(160, n_classes, form)
    model = SVC(**params).fit(X, y)
    explanations = model.explain(X, names_for(model))
    for explanation, score in zip(explanations, deciding_scores(model, X), strict=True):
        if model.kernel == "linear":
            terms = list(explanation["contributions"].values())
        else:
            terms = [vector["contribution"] for vector in explanation["support_vectors"]]
            assert terms == sorted(terms, key=abs, reverse=True)
            terms.append(explanation["others"])
        assert [explanation["base"] + sum(terms), explanation["score"]] == pytest.approx(
            [score] * 2
        )


def test_an_explanation_names_the_support_vectors_in_the_users_terms():
    model = SVC(margin="hard", gamma=1.0).fit([[0], [1]], [0, 1])
    names = Names([Feature("mm", "mm", offset=100, scale=10)], ["lo", "hi"], np.array([7, 9]))
    alpha = pytest.approx(1 / (1 - np.exp(-1)))
    assert model.explain(np.array([[1.0]]), names)[0]["support_vectors"][0] == {
        "row": 9,
        "label": "hi",
        "features": {"mm": 110},
        "alpha": alpha,
        "kernel": 1,
        "contribution": alpha,
    }


def test_a_linear_description_is_in_the_users_units():
    model = SVC(kernel="linear", margin="hard").fit([[0], [1]], [0, 1])
    described = model.describe(Names([Feature("mm", "mm", offset=100, scale=10)], ["lo", "hi"]))
    assert described["hyperplanes"] == [
        {"label": "hi", "against": "lo", "intercept": -21, "weights": {"mm": 0.2}}
    ]
    assert [vector["features"] for vector in described["support_vectors"]] == [
        {"mm": 100},
        {"mm": 110},
    ]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("params", MODELS)
def test_a_restored_model_answers_and_describes_alike(params, form):
    X, y = clusters(160, 4, form)
    model = SVC(probability=True, **params).fit(X, y)
    restored, names = load(Saved(dump(model))), names_for(model)
    np.testing.assert_array_equal(restored.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(restored.predict_proba(X[[7]]), model.predict_proba(X)[[7]])
    assert json.loads(json.dumps(restored.describe(names), allow_nan=False)) == model.describe(
        names
    )


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"solver": "dual_cd"}, "needs kernel='linear'"),
        ({"solver": "dual_cd", "kernel": "linear", "margin": "hard"}, "margin='soft'"),
        ({"kernel": "sigmoid", "margin": "hard"}, "not positive definite"),
    ],
)
def test_parameters_that_cannot_work_together_are_refused(params, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(**params).check_params()
