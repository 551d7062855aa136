"""Each input column's share in a model."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Matrix
from algorithms.core.names import Names
from algorithms.core.tabular import TableEstimator, kernel_form
from service.datasets.dataset import Dataset
from service.pipelines.table.metrics import evenly

_MOST_REPORTED = 1000
#: Shuffling costs a prediction for each sampled row and column.
_MOST_SHUFFLED_COLUMNS = 500
_SHUFFLED_PREDICTIONS = 3000
_FEWEST_ROWS = 16


def column_importances(
    estimator: TableEstimator, names: Names, data: Dataset, encode: Callable[[Dataset], Matrix]
) -> dict[str, float] | None:
    """The method's own measure, or else how far shuffling a column moves the answers."""
    n_columns = len(names.columns)
    own = estimator.importances()
    # Adding up the weights of a column's many indicators or words would flatter it.
    spread_out = estimator.encoding().one_hot and len(names.features) > n_columns
    if (own is None or spread_out) and n_columns <= _MOST_SHUFFLED_COLUMNS:
        rows = evenly(data.n_rows, max(_SHUFFLED_PREDICTIONS // n_columns, _FEWEST_ROWS))
        weights = _shuffled(estimator, names, encode(data.take(rows)))
    elif own is not None:
        weights = names.by_column(own)
    else:
        return None
    shares = weights / (weights.sum() or 1.0)
    order = np.argsort(-shares, kind="stable")[:_MOST_REPORTED]
    return {names.columns[j]: float(shares[j]) for j in order}


def _shuffled(estimator: TableEstimator, names: Names, X: Matrix) -> Array:
    n = X.shape[0]
    other = X[np.random.default_rng(0).permutation(n)]
    owners = np.array([feature.column for feature in names.features])
    copies = [X]
    for column in names.columns:
        taken = owners == column
        if sparse.issparse(X):
            copies.append(X.multiply(~taken) + other.multiply(taken))
        else:
            copies.append(np.where(taken, other, X))
    stacked = sparse.vstack(copies, "csr") if sparse.issparse(X) else np.vstack(copies)
    answer = estimator.answer(kernel_form(stacked))
    finest = (answer.scores, answer.probabilities, answer.predictions)
    outputs = next(part for part in finest if part is not None).reshape(len(copies), -1)
    moved: Array = np.abs(outputs[1:] - outputs[0]).mean(axis=1)
    return moved
