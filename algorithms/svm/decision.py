"""The trained machines: hyperplanes for the linear kernel, and kernel expansions for the others."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.density import in_form_of
from algorithms.core.linear import Hyperplanes
from algorithms.core.names import Names
from algorithms.core.rows import as_rows
from algorithms.core.saved import Saved, save_matrix
from algorithms.core.tabular import kernel_form
from algorithms.core.threads import run_blocks
from algorithms.svm.gram import WORK_FOR_A_THREAD, Shift, Space, value_cost
from algorithms.svm.gram_kernels import Columns, Kernel, expand
from algorithms.svm.machines import Solution
from algorithms.svm.score_kernels import REST, worst_margins

_EXPLAINED_VECTORS = 10
_DESCRIBED_VECTORS = 200
#: A batch goes in slices that hold about this many margins.
_SLICE_VALUES = 1 << 17


@dataclass(frozen=True)
class Support:
    """The training rows that any machine leans on."""

    #: (vectors,): row numbers, ascending.
    rows: Array
    #: (vectors,): positions in `classes_`.
    labels: Array
    #: (machines, vectors), sparse: β = αy.
    coefficients: Matrix
    #: (vectors, features); None where hyperplanes stand in for a great many.
    vectors: Matrix | None

    @classmethod
    def of(cls, solutions: list[Solution], X: Matrix | None, y: Array) -> "Support":
        listed = np.concatenate([solution.rows for solution in solutions])
        used = np.bincount(listed, minlength=y.size) > 0
        rows, places = used.nonzero()[0], used.cumsum(dtype=np.int32) - 1
        edges = np.cumsum([0, *(solution.rows.size for solution in solutions)], dtype=np.int32)
        betas = np.concatenate([solution.beta for solution in solutions])
        coefficients = sparse.csr_array((betas, places[listed], edges), (len(solutions), rows.size))
        coefficients.sort_indices()
        vectors = None if X is None else kernel_form(X[rows])
        return cls(rows, y[rows], coefficients, vectors)

    def entry(self, vector: int, names: Names) -> Json:
        label = names.labels[self.labels[vector]]
        entry = {"row": names.row_number(self.rows[vector]), "label": label}
        if self.vectors is not None:
            entry["features"] = names.row(self.vectors, vector)
        return entry

    def describe(self, names: Names) -> Json:
        """The support vectors of greatest α, which is summed over the machines."""
        alphas = abs(self.coefficients).sum(axis=0)
        listed = np.argsort(-alphas, kind="stable")[:_DESCRIBED_VECTORS]
        counts = np.bincount(self.labels, minlength=len(names.labels)).tolist()
        return {
            "n_support": [
                {"label": label, "count": count}
                for label, count in zip(names.labels, counts, strict=True)
            ],
            "support_vectors": [
                self.entry(vector, names) | {"alpha": float(alphas[vector])} for vector in listed
            ],
            "support_vectors_left_out": alphas.size - listed.size,
        }

    def save(self) -> Json:
        return {
            "rows": self.rows,
            "labels": self.labels,
            "coefficients": save_matrix(self.coefficients),
            "vectors": None if self.vectors is None else save_matrix(self.vectors),
        }

    @classmethod
    def restore(cls, saved: Saved, machines: int, n_classes: int, n_features: int) -> "Support":
        rows = saved.indices("rows", (None,), 2**31, np.int64)
        coefficients = saved.matrix("coefficients", machines, rows.size)
        return cls(
            rows,
            saved.indices("labels", rows.shape, n_classes),
            kernel_form(sparse.csr_array(coefficients)),
            saved.matrix("vectors", rows.size, n_features) if "vectors" in saved else None,
        )


class Decision(ABC):
    def __init__(self, sides: Array, support: Support, intercepts: Array) -> None:
        self.sides, self.support, self.intercepts = sides, support, intercepts
        self._n_classes = int(sides.max()) + 1

    @abstractmethod
    def margins(self, X: Matrix) -> Array:
        """f(x), as (rows, machines)."""

    @abstractmethod
    def explain(self, X: Matrix, names: Names) -> list[Json]:
        """The terms of each row's score."""

    @abstractmethod
    def describe(self, names: Names) -> Json:
        """Each machine's classes and numbers."""

    @abstractmethod
    def save(self) -> Json:
        """What `restore` needs beside the sides and the support."""

    def scores(self, X: Matrix) -> Array:
        """(rows, classes); for two classes, (rows,) in favour of the second."""
        n, machines = X.shape[0], len(self.sides)
        if machines == 1:
            return self.margins(X)[:, 0]
        scores = np.empty((n, self._n_classes))
        length = max(_SLICE_VALUES // machines, 96)
        for start in range(0, n, length):
            part = X if n <= length else kernel_form(X[start : start + length])
            worst_margins(self.margins(part), self.sides, scores[start : start + length])
        return scores

    def _deciding(self, X: Matrix) -> tuple[Array, Array]:
        """For each row, the machine whose margin is the score, and the sign that it takes there."""
        n = X.shape[0]
        if len(self.sides) == 1:
            return np.zeros(n, np.intp), np.ones(n)
        margins, scores = self.margins(X), np.empty((n, self._n_classes))
        worst_margins(margins, self.sides, scores)
        winners = scores.argmax(axis=1)[:, None]
        signs = (self.sides[:, 0] == winners) * 1.0 - (self.sides[:, 1] == winners)
        machines = np.where(signs != 0, signs * margins, np.inf).argmin(axis=1)
        return machines, signs[np.arange(n), machines]

    def _contest(self, machine: int, names: Names, sign: float = 1) -> Json:
        """The class that a positive score favours, and its rival (None for all the others)."""
        label, rival = self.sides[machine, :: int(sign)]
        against: Any = None if rival == REST else names.labels[rival]
        return {"label": names.labels[label], "against": against}


class LinearDecision(Decision):
    """f(x) = w·x + b."""

    def __init__(self, sides: Array, support: Support, planes: Hyperplanes) -> None:
        super().__init__(sides, support, planes.intercept)
        self.planes = planes

    def margins(self, X: Matrix) -> Array:
        margins = np.empty((X.shape[0], len(self.sides)))
        self.planes.labels(X, margins.ravel())
        return margins

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        machines, signs = self._deciding(X)
        base, terms = self.planes.terms(X, machines)
        explanations = names.contributions(base * signs, terms * signs[:, None])
        if len(self.sides) > 1:
            for explanation, machine, sign in zip(explanations, machines, signs, strict=True):
                explanation |= self._contest(machine, names, sign)
        return explanations

    def describe(self, names: Names) -> Json:
        described = self.planes.describe(replace(names, labels=range(len(self.sides))))
        for machine, plane in enumerate(described["hyperplanes"]):
            plane |= self._contest(machine, names)
        return described

    def save(self) -> Json:
        return self.planes.save()


class KernelDecision(Decision):
    """f(x) = Σ βᵢK(xᵢ − c, x − c) + b, for a centre c that is 0 unless K ignores it."""

    def __init__(
        self, sides: Array, support: Support, intercepts: Array, function: Kernel, shift: Shift
    ) -> None:
        super().__init__(sides, support, intercepts)
        self._function, self._shift = function, shift
        self._expansion = as_rows(support.coefficients), intercepts
        self._grain = WORK_FOR_A_THREAD // (value_cost(support.vectors) * support.rows.size + 1)

    @cached_property
    def _columns(self) -> Columns:
        space = Space(self._shift(self.support.vectors), self._function)
        return space.columns(np.arange(self.support.rows.size))

    def _shifted(self, X: Matrix) -> Matrix:
        return self._shift(in_form_of(self.support.vectors, X))

    def margins(self, X: Matrix) -> Array:
        margins = np.zeros((X.shape[0], len(self.sides)))
        rows = as_rows(self._shifted(X))
        arguments = self._function, rows, self._columns, *self._expansion, margins
        run_blocks(expand, X.shape[0], *arguments, grain=self._grain)
        return margins

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        space = Space(self._shifted(X), self._function)
        return [
            self._influences(space.values(np.array([row]), self._columns)[0], machine, sign, names)
            for row, (machine, sign) in enumerate(zip(*self._deciding(X), strict=True))
        ]

    def _influences(self, values: Array, machine: int, sign: float, names: Names) -> Json:
        """The largest terms βᵢK(xᵢ, x) of a row's score, from its kernel values."""
        coefficients = self.support.coefficients
        stored = slice(*coefficients.indptr[machine : machine + 2])
        vectors, betas = coefficients.indices[stored], coefficients.data[stored]
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.nan_to_num(values[vectors])
            terms = np.clip(sign * betas * values, -1e290, 1e290)
        count = min(_EXPLAINED_VECTORS, terms.size)
        top = np.argpartition(-abs(terms), count - 1)[:count]
        top = top[np.lexsort((top, -abs(terms[top])))]
        base = float(sign * self.intercepts[machine])
        return self._contest(machine, names, sign) | {
            "support_vectors": [
                self.support.entry(vectors[t], names)
                | {
                    "alpha": abs(float(betas[t])),
                    "kernel": float(values[t]),
                    "contribution": float(terms[t]),
                }
                for t in top
            ],
            "others": float(terms.sum() - terms[top].sum()),
            "base": base,
            "score": base + float(terms.sum()),
        }

    def describe(self, names: Names) -> Json:
        sizes = np.diff(self.support.coefficients.indptr).tolist()
        listed = range(min(len(sizes), 1000))
        return {
            "machines": [
                self._contest(machine, names)
                | {"intercept": float(self.intercepts[machine]), "n_support": sizes[machine]}
                for machine in listed
            ],
            "machines_left_out": len(sizes) - len(listed),
        }

    def save(self) -> Json:
        return {"intercepts": self.intercepts, "centre": self._shift.centre}
