"""The estimators follow scikit-learn's protocol."""

import warnings

from sklearn.exceptions import SkipTestWarning
from sklearn.utils.estimator_checks import check_estimator

from tests.algorithms.contract.subjects import WEIGHTS_ARE_NOT_COUNTS, each_default

_WEIGHTS = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
_NOT_A_CLASSIFIER = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "The check takes whatever has `predict_proba` for a classifier, and reads a classifier's tags.",
)
#: By estimator: the checks that it does not pass, and why.
EXCEPTIONS = {
    "BernoulliMixture": _NOT_A_CLASSIFIER,
    "GaussianMixture": _NOT_A_CLASSIFIER,
    "KNeighborsClassifier": dict.fromkeys(_WEIGHTS, WEIGHTS_ARE_NOT_COUNTS["knn"]),
    "KNeighborsRegressor": dict.fromkeys(_WEIGHTS, WEIGHTS_ARE_NOT_COUNTS["knn"]),
    "Perceptron": dict.fromkeys(_WEIGHTS, WEIGHTS_ARE_NOT_COUNTS["perceptron"]),
    "SVC": dict.fromkeys(_WEIGHTS, "The check asks for more digits than the default `tol` gives."),
}


@each_default
def test_passes_every_check_but_its_listed_exceptions(subject):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SkipTestWarning)
        results = check_estimator(subject.make(), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    excepted = EXCEPTIONS.get(subject.cls.__name__, {})
    assert len(results) > 30
    assert {name: repr(error)[:300] for name, error in failed.items() if name not in excepted} == {}
    assert set(excepted) <= set(failed), "an exception is no longer needed"
