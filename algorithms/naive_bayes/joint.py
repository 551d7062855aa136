"""The joint distribution P(x, c) = P(c) Πⱼ P(xⱼ | c), and what it says of rows."""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix, plain
from algorithms.core.rows import LANES, as_rows
from algorithms.core.saved import Saved, require
from algorithms.core.tabular import Answer
from algorithms.core.threads import run_blocks
from algorithms.naive_bayes import kernels
from algorithms.naive_bayes.kernels import GAUSSIAN, MULTINOMIAL
from algorithms.naive_bayes.layout import Layout

#: What stands for a probability of 0, so that a row which is impossible in every class goes to the
#: class in which the fewest of its values are.
IMPOSSIBLE = 1e-300
# A sparse row visits all the columns that are not counts if there are no more than this many.
_FEW_COLUMNS = 256
# Adding a larger term and taking it away again would cost too many digits.
_LARGEST_FOLDED = 1e4
_THREAD_CELLS = 200_000
_NO_FIGURES = np.empty((0, 0)), np.empty((0, 0)), np.empty(0)


class _Zeros(NamedTuple):
    """How the absent cells of a sparse row are scored; see `kernels.classify`."""

    base: Array
    visited: Array
    folded: Array


def _flat(table: Array) -> Array:
    flat = np.zeros(table.size + LANES)
    flat[: table.size].reshape(table.shape)[...] = table
    return flat


class Joint:
    """`log_prior` is (classes,), `log_p` (classes, slots), the rest (classes, Gaussian columns).

    A Gaussian column whose variances are 0 was constant, and is left out of the product.
    """

    def __init__(
        self, layout: Layout, log_prior: Array, log_p: Array, means: Array, variances: Array
    ) -> None:
        self.layout, self.log_prior = layout, plain(log_prior)
        self.means, self.variances = plain(means), plain(variances)
        used = variances > 0
        #: √(1 / 2σ²), and the log density at the mean.
        self.sharpness = used / np.sqrt(2 * np.where(used, variances, 1))
        self.peaks = np.log(np.where(used, self.sharpness / math.sqrt(math.pi), 1))
        curves = np.stack([means, self.sharpness, self.peaks]).transpose(2, 0, 1)
        self._model = layout.plan, layout.levels, _flat(curves), _flat(log_p.T)
        self.log_p = self._model[3][:-LANES].reshape(log_p.shape[::-1]).T
        self._dense = _Zeros(self.log_prior, np.empty(0, np.int64), np.empty(0, np.uint8))

    def _terms(self, columns: ArrayLike, values: ArrayLike, classes: ArrayLike) -> Array:
        """log P(value | class) for cells whose columns, values and classes broadcast together."""
        where, x, which = np.broadcast_arrays(columns, values, classes)
        cells = where.astype(np.int64).ravel(), x.flatten(), which.astype(np.int64).ravel()
        return kernels.cell_terms(*self._model, self.log_prior.size, *cells).reshape(x.shape)

    @cached_property
    def _sparse(self) -> _Zeros:
        columns = np.flatnonzero(self.layout.kinds != MULTINOMIAL)
        terms = self._terms(columns[:, None], 0.0, np.arange(self.log_prior.size))
        fold = (np.abs(terms).max(axis=1) < _LARGEST_FOLDED) & (columns.size > _FEW_COLUMNS)
        folded = np.zeros(self.layout.kinds.size, np.uint8)
        folded[columns[fold]] = 1
        return _Zeros(self.log_prior + terms[fold].sum(axis=0), columns[~fold], folded)

    def answer(self, X: Matrix) -> Answer:
        """The scores are log P(x, c), for every class."""
        n, k = X.shape[0], self.log_prior.size
        joint, probabilities, log_density = np.empty((n, k)), np.empty((n, k)), np.empty(n)
        labels = self.labels(X, (joint, probabilities, log_density))
        return Answer(labels, probabilities, joint, log_density)

    def labels(self, X: Matrix, figures: tuple[Array, Array, Array] = _NO_FIGURES) -> Array:
        """Each row's most probable class. `figures` is room for the rest of an answer."""
        n, labels = X.shape[0], np.empty(X.shape[0], np.int64)
        zeros = self._dense if isinstance(X, np.ndarray) else self._sparse
        arguments = as_rows(X), *self._model, *zeros, labels, *figures
        if n == 1:
            kernels.classify(0, 1, *arguments)
        else:
            cells = X.size * (1 if isinstance(X, np.ndarray) else 4) // max(n, 1)
            row_cost = (cells + 16) * (1 + self.log_prior.size // LANES)
            run_blocks(kernels.classify, n, *arguments, grain=_THREAD_CELLS // row_cost)
        return labels

    def contributions(self, X: Matrix, classes: Array) -> tuple[Array, Matrix]:
        """log P(x, c) for each row's class c, as a base and a term for each feature."""
        if not sparse.issparse(X):
            return self.log_prior[classes], self._terms(np.arange(X.shape[1]), X, classes[:, None])
        base, visited, folded = self._sparse
        stored = X.tocoo()
        rest = ~np.isin(stored.col, visited)
        rows, columns = stored.row[rest], stored.col[rest]
        terms = self._terms(columns, stored.data[rest], classes[rows])
        terms -= folded[columns] * self._terms(columns, 0.0, classes[rows])
        whole = self._terms(visited, X[:, visited].toarray(), classes[:, None])
        rows = np.append(rows, np.arange(X.shape[0]).repeat(visited.size))
        columns = np.append(columns, np.tile(visited, X.shape[0]))
        return base[classes], sparse.csr_array((np.append(terms, whole), (rows, columns)), X.shape)

    def information(self, counts_per_row: float = 0.0) -> Array:
        """Each feature's mutual information with the class, in nats a row.

        For a Gaussian feature this is an upper bound, which takes its marginal to be normal too.
        """
        layout, prior = self.layout, np.exp(self.log_prior)
        information = np.zeros(layout.kinds.size)
        if layout.levels.size:
            p = np.exp(self.log_p)
            marginal = np.log(np.maximum(prior @ p, IMPOSSIBLE))
            by_slot = prior @ (p * (self.log_p - marginal))
            by_slot[layout.count_slots] *= counts_per_row
            information[layout.kinds != GAUSSIAN] = layout.by_column(by_slot)
        used = (self.variances > 0).all(axis=0)
        means, variances = self.means[:, used], self.variances[:, used]
        total = prior @ (variances + (means - prior @ means) ** 2)
        information[layout.gaussians[used]] = (np.log(total) - prior @ np.log(variances)) / 2
        return np.maximum(information, 0)

    def save(self) -> Json:
        return self.layout.save() | {
            "log_prior": self.log_prior,
            "log_p": plain(self.log_p),
            "means": self.means,
            "variances": self.variances,
        }

    @classmethod
    def restore(cls, saved: Saved, n_features: int, n_classes: int) -> Self:
        layout = Layout.restore(saved, n_features)
        log_prior = saved.array("log_prior", (n_classes,))
        log_p = saved.array("log_p", (n_classes, layout.levels.size))
        for logs in (log_prior, log_p):
            require(((logs >= -700) & (logs <= 0)).all(), "a log probability is out of range")
        means = saved.array("means", (n_classes, layout.gaussians.size))
        variances = saved.array("variances", means.shape)
        require((np.abs(means) < 1e140).all(), "a mean is out of range")
        require(((variances >= 0) & (variances < 1e300)).all(), "a variance is out of range")
        return cls(layout, log_prior, log_p, means, variances)
