"""The four forms of a mixture's covariances.

A form keeps its covariances in scikit-learn's shape, and expands them to one *spread* for each
component: a matrix where columns may be correlated, else a vector of variances.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

import numpy as np
from scipy.linalg.lapack import dtrtri

from algorithms.core.arrays import Array
from algorithms.mixture.kernels import BAND

CovarianceType = Literal["full", "diag", "tied", "spherical"]

# Beside a variance this many times as large, a direction is flat to within rounding.
_FLATTEST = 1e12


class Form(ABC):
    correlated: ClassVar[bool]

    @abstractmethod
    def shape(self, k: int, d: int) -> tuple[int, ...]:
        """The shape of the covariances of k components in d columns."""

    @abstractmethod
    def n_parameters(self, k: int, d: int) -> int: ...

    @abstractmethod
    def rows_needed(self, d: int) -> int:
        """The fewest rows that determine a component."""

    def pool(self, spreads: Array, counts: Array) -> Array:
        """The most likely covariances of this form, from each component's own spread."""
        return spreads

    def expand(self, covariances: Array, k: int, d: int) -> Array:
        return covariances

    @abstractmethod
    def floor(self, covariances: Array, floors: Array) -> Array:
        """The most likely covariances with no less variance than `floors`; the same, if so."""

    @abstractmethod
    def whiten(self, spreads: Array) -> tuple[Array, Array]:
        """The kernels' whiteners, and their log determinants. May raise `LinAlgError`."""

    @abstractmethod
    def invert(self, covariances: Array) -> Array: ...

    @abstractmethod
    def outer(self, vectors: Array) -> Array:
        """The spread of a unit mass at each of the vectors."""

    @abstractmethod
    def independent(self, variances: Array) -> Array:
        """The spread of uncorrelated columns."""

    @abstractmethod
    def variances(self, spreads: Array) -> Array: ...

    @abstractmethod
    def solve(self, whitener: Array, rows: Array) -> Array:
        """Σ⁻¹x for each row x."""


class Full(Form):
    correlated = True

    def shape(self, k: int, d: int) -> tuple[int, ...]:
        return (k, d, d)

    def n_parameters(self, k: int, d: int) -> int:
        return k * d * (d + 1) // 2

    def rows_needed(self, d: int) -> int:
        return d + 1

    def floor(self, covariances: Array, floors: Array) -> Array:
        units = self.outer(np.sqrt(np.maximum(floors, self.variances(covariances) / _FLATTEST)))
        scaled = covariances / units
        try:
            np.linalg.cholesky(scaled - np.eye(floors.size))
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(scaled)
            lift = vectors * np.sqrt(np.maximum(1 - values, 0))[..., None, :]
            lifted: Array = covariances + lift @ lift.mT * units
            return lifted
        return covariances

    def whiten(self, spreads: Array) -> tuple[Array, Array]:
        k, d, _ = spreads.shape
        factors = np.linalg.cholesky(spreads)
        side = -(-d // BAND) * BAND
        whiteners = np.zeros((k, side, side))
        for whitener, factor in zip(whiteners, factors, strict=True):
            whitener[:d, :d] = dtrtri(factor, lower=True)[0]
        return whiteners, -np.log(self.variances(factors)).sum(axis=1)

    def invert(self, covariances: Array) -> Array:
        return np.linalg.inv(covariances)

    def outer(self, vectors: Array) -> Array:
        products: Array = vectors[..., :, None] * vectors[..., None, :]
        return products

    def independent(self, variances: Array) -> Array:
        return np.diag(variances)

    def variances(self, spreads: Array) -> Array:
        return spreads.diagonal(axis1=-2, axis2=-1)

    def solve(self, whitener: Array, rows: Array) -> Array:
        square = whitener[: rows.shape[1], : rows.shape[1]]
        solved: Array = rows @ square.T @ square
        return solved


class Tied(Full):
    def shape(self, k: int, d: int) -> tuple[int, ...]:
        return (d, d)

    def n_parameters(self, k: int, d: int) -> int:
        return super().n_parameters(1, d)

    def rows_needed(self, d: int) -> int:
        return 1

    def pool(self, spreads: Array, counts: Array) -> Array:
        pooled: Array = (spreads * (counts / counts.sum())[:, None, None]).sum(axis=0)
        return pooled

    def expand(self, covariances: Array, k: int, d: int) -> Array:
        return np.broadcast_to(covariances, (k, d, d))

    def whiten(self, spreads: Array) -> tuple[Array, Array]:
        whitener, log_determinant = super().whiten(spreads[:1])
        return whitener.repeat(len(spreads), axis=0), log_determinant.repeat(len(spreads))


class Diagonal(Form):
    correlated = False

    def shape(self, k: int, d: int) -> tuple[int, ...]:
        return (k, d)

    def n_parameters(self, k: int, d: int) -> int:
        return k * d

    def rows_needed(self, d: int) -> int:
        return 2

    def floor(self, covariances: Array, floors: Array) -> Array:
        return np.maximum(covariances, floors) if (covariances < floors).any() else covariances

    def whiten(self, spreads: Array) -> tuple[Array, Array]:
        if spreads.min() <= 0:
            raise np.linalg.LinAlgError("A variance is not positive.")
        scales = np.ascontiguousarray(spreads) ** -0.5
        return scales[:, None, :], np.log(scales).sum(axis=1)

    def invert(self, covariances: Array) -> Array:
        return 1 / covariances

    def outer(self, vectors: Array) -> Array:
        return vectors**2

    def independent(self, variances: Array) -> Array:
        return variances

    def variances(self, spreads: Array) -> Array:
        return spreads

    def solve(self, whitener: Array, rows: Array) -> Array:
        solved: Array = rows * whitener**2
        return solved


class Spherical(Diagonal):
    def shape(self, k: int, d: int) -> tuple[int, ...]:
        return (k,)

    def n_parameters(self, k: int, d: int) -> int:
        return k

    def pool(self, spreads: Array, counts: Array) -> Array:
        pooled: Array = spreads.mean(axis=1)
        return pooled

    def expand(self, covariances: Array, k: int, d: int) -> Array:
        return np.broadcast_to(covariances[:, None], (k, d))

    def floor(self, covariances: Array, floors: Array) -> Array:
        return super().floor(covariances, floors.min())


FORMS: dict[CovarianceType, Form] = {
    "full": Full(),
    "tied": Tied(),
    "diag": Diagonal(),
    "spherical": Spherical(),
}
