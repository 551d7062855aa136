"""A set of Gaussian densities, and their M step. Mixtures and hidden Markov models share it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.arrays import Array, Json, Matrix, plain
from algorithms.core.saved import DamagedState, Saved
from algorithms.core.tabular import Answer
from algorithms.mixture import kernels
from algorithms.mixture.covariance import FORMS, CovarianceType
from algorithms.mixture.moments import Moments, Scatter, dense, dense_blocks, on_threads

__all__ = ["CovarianceType", "Gaussians", "Moments", "Prior", "Scatter"]


@dataclass(frozen=True)
class Prior:
    """A conjugate prior, stated as imaginary rows in each component.

    `mean_rows` of them lie at the data's mean, and `covariance_rows` have a component's fair share
    of the data's variances. With none, the M step is maximum likelihood.
    """

    mean_rows: float = 0.0
    covariance_rows: float = 0.0


class Gaussians:
    """Components with `means` (components, columns) and covariances in scikit-learn's shapes."""

    def __init__(
        self,
        covariance_type: CovarianceType,
        means: Array,
        covariances: Array,
        floored: bool = False,
    ) -> None:
        self.covariance_type = covariance_type
        self.form = FORMS[covariance_type]
        self.means, self.covariances = plain(means), plain(covariances)
        #: Whether the M step that made these had to raise a variance to its floor.
        self.floored = floored
        self.spreads = self.form.expand(self.covariances, *means.shape)
        self.whiteners, log_determinants = self.form.whiten(self.spreads)
        #: Each component's log density at its mean.
        self.peaks: Array = log_determinants - 0.5 * means.shape[1] * math.log(2 * math.pi)

    @classmethod
    def given(
        cls, covariance_type: CovarianceType, means: ArrayLike, covariances: ArrayLike
    ) -> Self:
        """Components from outside; a ValueError says what is wrong with them."""
        centres, spreads, form = plain(means), plain(covariances), FORMS[covariance_type]
        if centres.ndim != 2 or not centres.size:
            raise ValueError("The means must be a row of numbers for each component.")
        if spreads.shape != (shape := form.shape(*centres.shape)):
            raise ValueError(
                f"'{covariance_type}' covariances must have shape {shape}, not {spreads.shape}."
            )
        if not (np.abs(centres).max() < 1e300 and np.abs(spreads).max() < 1e300):
            raise ValueError("The means and covariances must be finite.")
        try:
            gaussians = cls(covariance_type, centres, spreads)
        except np.linalg.LinAlgError:
            raise ValueError("Each covariance must be positive definite.") from None
        units = form.outer(np.sqrt(form.variances(gaussians.spreads)))
        if form.correlated and (np.abs(spreads - spreads.mT) > 1e-6 * units).any():
            raise ValueError("Each covariance must be symmetric.")
        return gaussians

    @classmethod
    def broad(cls, covariance_type: CovarianceType, means: Array, scatter: Scatter) -> Self:
        """Components that are each as wide as the whole data."""
        form = FORMS[covariance_type]
        spreads = np.stack([form.independent(scatter.variances)] * len(means))
        return cls(covariance_type, means, form.pool(spreads, np.ones(len(means))))

    def _fill(self, kernel: Callable[..., None], X: Matrix, constants: Array, *out: Array) -> None:
        model = self.means, self.whiteners, constants
        if X.shape[0] <= kernels.TILE:
            kernel(dense(X), *model, *out)
            return

        def work(start: int, stop: int) -> None:
            for block in dense_blocks(X, start, stop):
                kernel(dense(X[block]), *model, *(array[block] for array in out))

        on_threads(work, X, self.whiteners.size)

    def log_density(self, X: Matrix) -> Array:
        """(rows, components)."""
        out = np.empty((X.shape[0], len(self.means)))
        self._fill(kernels.log_densities, X, self.peaks, out)
        return out

    def answer(self, X: Matrix, log_weights: Array) -> Answer:
        """What a mixture of these components says of each row."""
        n = X.shape[0]
        out = np.empty(n, np.int64), np.empty((n, len(self.means))), np.empty(n)
        self._fill(kernels.posteriors, X, self.peaks + log_weights, *out)
        return Answer(out[0], out[1], log_density=out[2])

    def expect(self, X: Matrix, weights: Array, log_weights: Array) -> Moments:
        """The E step of a mixture of these components."""
        model = self.means, self.whiteners, self.peaks + log_weights

        def kernel(rows: Array, row_weights: Array, *totals: Array) -> Any:
            return kernels.expected_moments(rows, row_weights, *model, *totals)

        return Moments.gather(kernel, X, weights, self.means, self.form)

    def moments(self, X: Matrix, responsibilities: Array) -> Moments:
        """What the M step needs, for given `responsibilities` (rows, components)."""
        shares = plain(responsibilities)
        return Moments.gather(kernels.given_moments, X, shares, self.means, self.form)

    def _fair_variances(self, scatter: Scatter) -> Array:
        """The variances of a component that fills one k-th of the data's volume."""
        k, d = self.means.shape
        fair: Array = scatter.variances / k ** (2 / d)
        return fair

    def maximise(
        self, moments: Moments, scatter: Scatter, prior: Prior | None = None, ridge: float = 0.0
    ) -> Self:
        """The M step. A component that holds no rows stays as it was."""
        form, counts, means, spreads = self.form, moments.counts, moments.means, moments.spreads
        each = (-1,) + (1,) * (spreads.ndim - 1)
        alive = counts > 0
        if prior:
            pull = prior.mean_rows / np.where(alive, counts + prior.mean_rows, prior.mean_rows or 1)
            gaps = scatter.mean - means
            means = means + pull[:, None] * gaps
            sums = counts.reshape(each) * (spreads + pull.reshape(each) * form.outer(gaps))
            sums += prior.covariance_rows * form.independent(self._fair_variances(scatter))
            counts = counts + prior.covariance_rows
            alive = counts > 0
            spreads = sums / np.where(alive, counts, 1.0).reshape(each)
        if ridge:
            spreads = spreads + form.independent(np.full(means.shape[1], ridge))
        if not alive.all():
            spreads = np.where(alive.reshape(each), spreads, self.spreads)
        pooled = form.pool(spreads, counts)
        covariances = form.floor(pooled, scatter.floors)
        return type(self)(self.covariance_type, means, covariances, covariances is not pooled)

    def log_prior(self, scatter: Scatter, prior: Prior) -> float:
        """The log density of these parameters under the prior, less a constant."""
        precisions = (self.whiteners**2).sum(axis=1)[:, : self.means.shape[1]]
        spread_terms = self.peaks - 0.5 * precisions @ self._fair_variances(scatter)
        mean_terms = self.log_density(plain(scatter.mean[None]))[0] - self.peaks
        return float((prior.covariance_rows * spread_terms + prior.mean_rows * mean_terms).sum())

    def distance(self, other: "Gaussians") -> float:
        """The largest change in a mean or a covariance, in the components' standard deviations."""
        deviations = np.sqrt(self.form.variances(self.spreads))
        moved = np.abs(other.means - self.means) / deviations
        reshaped = np.abs(other.spreads - self.spreads) / self.form.outer(deviations)
        return float(max(moved.max(), reshaped.max()))

    def terms(self, rows: Array, components: Array) -> Array:
        """−½ dⱼ(Σ⁻¹d)ⱼ with d = x − μ: each column's part in the exponent of a row's component."""
        terms = np.empty_like(rows)
        with np.errstate(over="ignore", invalid="ignore"):
            for k in np.unique(components):
                centred = rows[components == k] - self.means[k]
                terms[components == k] = (
                    -0.5 * centred * self.form.solve(self.whiteners[k], centred)
                )
        return np.nan_to_num(terms, nan=-1e300).clip(-1e300, 1e300)

    def describe(self, columns: Array | slice = slice(None)) -> list[Json]:
        """Each component's mean and covariance matrix, over all the columns or those given."""
        matrices = (
            spread[columns][:, columns] if self.form.correlated else np.diag(spread[columns])
            for spread in self.spreads
        )
        return [
            {"mean": mean[columns].tolist(), "covariance": matrix.tolist()}
            for mean, matrix in zip(self.means, matrices, strict=True)
        ]

    def save(self) -> Json:
        return {"means": self.means, "covariances": self.covariances}

    @classmethod
    def restore(cls, saved: Saved, covariance_type: CovarianceType, k: int, d: int) -> Self:
        means = saved.array("means", (k, d))
        covariances = saved.array("covariances", FORMS[covariance_type].shape(k, d))
        try:
            return cls.given(covariance_type, means, covariances)
        except ValueError as error:
            raise DamagedState(str(error)) from None
