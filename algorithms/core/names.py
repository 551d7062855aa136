"""Say what a model learned in the user's own column names, labels and units."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix

FeatureKind = Literal["number", "category", "indicator", "word"]


@dataclass(frozen=True, slots=True)
class Feature:
    """One column of the matrix that an estimator sees."""

    #: Unique: "Age", "Sex=male", "message:free".
    name: str
    #: The user's column that it was made from.
    column: str
    #: "category" holds codes into `categories`; "indicator" holds 0 or 1.
    kind: FeatureKind = "number"
    categories: tuple[Any, ...] = ()
    #: The matrix holds (value - offset) / scale.
    offset: float = 0.0
    scale: float = 1.0

    def value(self, encoded: float) -> Any:
        """What a cell of the matrix stands for."""
        if math.isnan(encoded):
            return None
        if self.kind == "category":
            return self.categories[int(encoded)]
        return float(encoded * self.scale + self.offset)


@dataclass(frozen=True)
class Names:
    """What the features, classes and rows of a fit are called."""

    features: Sequence[Feature]
    #: One for each entry of `classes_`; empty without classes.
    labels: Sequence[Any] = ()
    #: The dataset's row number for each training row; None when they are the same.
    rows: Array | None = None

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    @cached_property
    def offsets(self) -> Array:
        return np.array([feature.offset for feature in self.features])

    @cached_property
    def scales(self) -> Array:
        return np.array([feature.scale for feature in self.features])

    @cached_property
    def _membership(self) -> Matrix:
        position = {column: index for index, column in enumerate(self.columns)}
        owners = [position[feature.column] for feature in self.features]
        n = len(owners)
        return sparse.csr_array((np.ones(n), owners, np.arange(n + 1)), (n, len(position)))

    @cached_property
    def _meaningful_zeros(self) -> dict[int, float]:
        """The features in which a stored 0 stands for a category, or for some other number."""
        return {j: 0.0 for j, f in enumerate(self.features) if f.kind == "category" or f.offset}

    def by_column(self, values: Matrix) -> Matrix:
        """Sum values (the last axis is the features) over the features of each of `columns`."""
        return values @ self._membership

    def row_number(self, index: int) -> int:
        return int(index if self.rows is None else self.rows[index])

    def row(self, X: Matrix, index: int) -> Json:
        """A row of the matrix in the user's units, less its absent indicators and words.

        A sparse row, which may have millions of them, also leaves out the numbers that are 0.
        """
        cells: Iterable[tuple[int, float]]
        if sparse.issparse(X):
            stored = slice(X.indptr[index], X.indptr[index + 1])
            given = zip(X.indices[stored].tolist(), X.data[stored].tolist(), strict=True)
            cells = sorted((self._meaningful_zeros | dict(given)).items())
        else:
            cells = enumerate(X[index].tolist())
        return {
            feature.name: feature.value(cell)
            for position, cell in cells
            if (feature := self.features[position]).kind in ("number", "category") or cell != 0
        }

    def hyperplane(self, weights: Array, intercept: float) -> Json:
        """The score w·x + b, rewritten for features in the user's units."""
        unscaled = weights / self.scales
        named = zip(self.features, unscaled.tolist(), strict=True)
        return {
            "intercept": float(intercept - unscaled @ self.offsets),
            "weights": {feature.name: weight for feature, weight in named},
        }

    def contributions(self, base: Array, values: Matrix) -> list[Json]:
        """Additive explanations from each row's base and its (rows, features) contributions.

        Sparse contributions leave out the columns that add nothing to a row.
        """
        summed = self.by_column(values)
        if sparse.issparse(summed):
            summed = summed.tocsr()
            rows = [
                {
                    self.columns[column]: float(value)
                    for column, value in zip(summed.indices[a:b], summed.data[a:b], strict=True)
                }
                for a, b in zip(summed.indptr[:-1], summed.indptr[1:], strict=True)
            ]
        else:
            rows = [dict(zip(self.columns, row, strict=True)) for row in summed.tolist()]
        return [
            {"base": start, "contributions": row, "score": start + math.fsum(row.values())}
            for start, row in zip(base.tolist(), rows, strict=True)
        ]
