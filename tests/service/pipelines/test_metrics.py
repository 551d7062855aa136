import numpy as np
import pytest
from sklearn import metrics as reference

from service.pipelines.table.metrics import Classified, Regressed

rng = np.random.default_rng(0)


def classified(labels, truth, probabilities, weights):
    n = len(truth)
    predicted = probabilities.argmax(1)
    return Classified(
        labels, truth, predicted, weights, probabilities, True, np.zeros(n, int), np.full(n, 0.5)
    )


@pytest.mark.parametrize("k", [2, 4])
def test_classification_metrics_equal_scikit_learns(k):
    truth, weights = rng.integers(k, size=200), rng.random(200)
    probabilities = rng.integers(1, 5, (200, k)) + 2.0 * np.eye(k)[truth]  # with many ties
    probabilities /= probabilities.sum(1, keepdims=True)
    found = classified(list(range(k)), truth, probabilities, weights).metrics()
    predicted, weighted = probabilities.argmax(1), {"sample_weight": weights}
    ranking = probabilities[:, 1] if k == 2 else probabilities
    expected = {
        "accuracy": reference.accuracy_score(truth, predicted, **weighted),
        "f1_macro": reference.f1_score(truth, predicted, average="macro", **weighted),
        "log_loss": reference.log_loss(truth, probabilities, **weighted),
        "roc_auc": reference.roc_auc_score(truth, ranking, multi_class="ovr", **weighted),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(
        found["confusion_matrix"]["matrix"],
        reference.confusion_matrix(truth, predicted, **weighted),
    )
    np.testing.assert_allclose(
        [
            [c[name] for c in found["per_class"]]
            for name in ("precision", "recall", "f1", "support")
        ],
        reference.precision_recall_fscore_support(truth, predicted, **weighted),
    )


def test_folds_with_different_classes_are_pooled_by_label():
    one = classified(["a", "b"], np.array([0, 1]), np.array([[0.9, 0.1], [0.2, 0.8]]), np.ones(2))
    two = classified(["b", "c"], np.array([0, 1]), np.array([[0.7, 0.3], [0.6, 0.4]]), np.ones(2))
    found = Classified.pooled([one, two]).metrics()
    assert found["confusion_matrix"] == {
        "labels": ["a", "b", "c"],
        "matrix": [[1, 0, 0], [0, 2, 0], [0, 1, 0]],
    }
    assert found["log_loss"] == pytest.approx(-np.log([0.9, 0.8, 0.7, 0.4]).mean())


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_regression_metrics_equal_scikit_learns_in_any_unit(unit):
    truth, predicted, weights = rng.random((3, 50))
    found = Regressed(weights, truth * unit, predicted * unit, np.zeros(50)).metrics()
    weighted = {"sample_weight": weights}
    assert found["rmse"] / unit == pytest.approx(
        reference.root_mean_squared_error(truth, predicted, **weighted)
    )
    assert found["mae"] / unit == pytest.approx(
        reference.mean_absolute_error(truth, predicted, **weighted)
    )
    assert found["r2"] == pytest.approx(reference.r2_score(truth, predicted, **weighted))
