"""The mean log loss of P(y|x) ∝ exp(w_y·x + b_y), as the optimisers see it.

They work on weights for centred and scaled features z = (x - centre)·scale, which makes every
solver blind to the features' units. X is never changed: the weights are mapped instead, and the
penalty is told the scales, so the optimum is that of the problem as it was posed.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Matrix
from algorithms.core.linear import NOTHING, Hyperplanes, Moments, column_moments, row_grain
from algorithms.core.rows import as_rows, empty_table
from algorithms.core.tabular import kernel_form
from algorithms.core.threads import run_blocks
from algorithms.loglinear.kernels import from_table, log_loss, to_table
from algorithms.optimize import Penalty

#: What p(1 - p) is taken to be when the loss's curvature is set against the penalty's. It is low
#: because the rows in which a rare feature occurs are soon fitted well.
_TYPICAL_CURVATURE = 0.005


def _spaced_rows(X: Matrix, count: int) -> tuple[Array, Matrix]:
    """The numbers and values of `count` rows, one from each stretch of the data.

    The place within the stretch keeps shifting, so as not to fall in step with the data.
    """
    n, steps = X.shape[0], np.arange(count)
    picks = steps * n // count + steps * 7919 % (n // count)
    return picks, kernel_form(X[picks]) if sparse.issparse(X) else X.take(picks, axis=0)


def _without_outliers(X: Matrix, moments: Moments) -> tuple[Moments, bool]:
    """Where outliers set a column's moments, put the median and a typical distance from it instead.

    Scaled by its deviation, such a column would look constant in all the other rows.
    """
    _, cells = _spaced_rows(X, min(X.shape[0], 31))
    columns = np.arange(X.shape[1])
    if sparse.issparse(X):
        columns = np.flatnonzero(np.bincount(cells.indices) > 2)
        cells = cells[:, columns].toarray()
    cells.sort(axis=0)
    medians = cells[len(cells) // 2].copy()
    distances = np.abs(np.subtract(cells, medians, out=cells), out=cells)
    distances.sort(axis=0)
    middle = (len(cells) - 1 + (distances == 0).sum(axis=0)) // 2
    typical = distances[middle, np.arange(columns.size)]
    dwarfed = (typical > 0) & (moments.deviations[columns] > 100 * typical)
    if not dwarfed.any():
        return moments, False
    means, deviations = moments.means.copy(), moments.deviations.copy()
    means[columns[dwarfed]], deviations[columns[dwarfed]] = medians[dwarfed], typical[dwarfed]
    return Moments(means, deviations), True


@dataclass(frozen=True)
class LinearLikelihood:
    X: Matrix
    y: Array
    weights: Array | None
    #: 1 for two classes.
    outputs: int
    moments: Moments
    centres: Array
    #: One for each feature, then the intercept's. Zero holds a weight at 0.
    scales: Array
    #: Whether a few huge values dwarf the rest of some column.
    outliers: bool

    @classmethod
    def of(
        cls,
        X: Matrix,
        y: Array,
        weights: Array | None,
        n_classes: int,
        *,
        intercept: bool,
        strength: float,
    ) -> "LinearLikelihood":
        """`strength` is that of the penalty beside the summed loss."""
        moments = column_moments(X, weights)
        (means, deviations), outliers = _without_outliers(X, moments)
        spreads = deviations if intercept else np.hypot(means, deviations)
        mass = y.size if weights is None else weights.sum()
        floor = np.sqrt(strength / mass / _TYPICAL_CURVATURE)
        scales = np.zeros(means.size + 1)
        np.divide(1, np.hypot(spreads, floor), out=scales[:-1], where=spreads > 0)
        scales[-1] = intercept
        outputs = 1 if n_classes == 2 else n_classes
        return cls(X, y, weights, outputs, moments, means * intercept, scales, outliers)

    @property
    def size(self) -> int:
        return self.scales.size * self.outputs

    @cached_property
    def mass(self) -> float:
        return self.y.size if self.weights is None else float(self.weights.sum())

    @cached_property
    def row_shares(self) -> Array:
        """P̃(x): the weights, scaled to sum to 1."""
        return (np.ones(self.y.size) if self.weights is None else self.weights) / self.mass

    @cached_property
    def class_shares(self) -> Array:
        return np.bincount(self.y, self.weights, max(self.outputs, 2)) / self.mass

    def penalty(self, l1: float, l2: float) -> Penalty:
        """A penalty on the weights of the features as given, and none on the intercepts."""
        factors = np.repeat(self.scales, self.outputs)
        factors[-self.outputs :] = 0
        return Penalty(l1 / self.mass, l2 / self.mass, factors)

    def start(self) -> Array:
        """The best model that has only intercepts."""
        start = np.zeros(self.size)
        if self.scales[-1]:
            logs = np.log(np.maximum(self.class_shares, 1e-12))
            start[-self.outputs :] = logs[1] - logs[0] if self.outputs == 1 else logs - logs.mean()
        return start

    def planes(self, point: Array) -> Hyperplanes:
        table = empty_table(self.centres.size, self.outputs)
        to_table(point, self.centres, self.scales, self.outputs, table)
        return Hyperplanes(table, self.outputs, self.moments.deviations)

    def __call__(self, point: Array, gradient: Array) -> float:
        weights = NOTHING if self.weights is None else self.weights
        arguments = as_rows(self.X), self.y, weights, self.planes(point).table, self.outputs
        (loss, table), *others = run_blocks(log_loss, self.y.size, *arguments, grain=self._grain)
        for other_loss, other_table in others:
            loss += other_loss
            table += other_table
        from_table(table, self.centres, self.scales / self.mass, self.outputs, gradient)
        return float(loss / self.mass)

    @cached_property
    def _grain(self) -> int:
        """Each thread keeps its own gradient, so it needs more values than there are columns."""
        rows_to_fill = self.y.size * self.scales.size // max(self.X.size, 1)
        return int(max(row_grain(self.X, self.outputs) // 2, 2 * rows_to_fill))

    def probabilities(self, planes: Hyperplanes, X: Matrix) -> Array:
        """(rows, outputs): with two classes, the second's."""
        shares = np.empty((X.shape[0], max(self.outputs, 2)))
        planes.labels(X, probabilities=shares.ravel())
        return shares[:, -self.outputs :]

    def standardised(self, X: Matrix) -> Array:
        """The dense z of some rows, with a last column for the intercept."""
        Z = np.ones((X.shape[0], self.scales.size))
        np.subtract(X.toarray() if sparse.issparse(X) else X, self.centres, out=Z[:, :-1])
        Z *= self.scales
        return Z

    def sample(self, count: int) -> "LinearLikelihood":
        """The same loss on `count` of the rows."""
        if count >= self.y.size:
            return self
        picks, X = _spaced_rows(self.X, count)
        weights = None if self.weights is None else self.weights[picks]
        if weights is not None and not weights.any():
            return self
        return replace(self, X=X, y=self.y[picks], weights=weights)
