"""k-nearest neighbours (chapter 3).

Model:     the training rows themselves, and a Minkowski distance.
Strategy:  the majority vote, or the mean, of the k rows nearest to the query.
Algorithm: exact search by kd-tree, or by brute force where a tree cannot prune.
"""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from scipy import sparse

from algorithms.core.arrays import Array, Json, Matrix
from algorithms.core.catalogue import Method
from algorithms.core.density import fastest_form, in_form_of
from algorithms.core.names import Names
from algorithms.core.params import param
from algorithms.core.progress import report
from algorithms.core.saved import Saved, require, save_matrix
from algorithms.core.tabular import Answer, Classifier, Regressor, Supervised, kernel_form
from algorithms.neighbors.brute import Scan, ScreenedScan, SparseScan
from algorithms.neighbors.kdtree import LEAF_SIZE, KDTree
from algorithms.neighbors.search import Search, check_count
from algorithms.neighbors.votes import class_shares, votes_of

KNN = Method(
    type="knn",
    title="k-nearest neighbours",
    summary="Predicts from the training rows that are most like the query. It suits data with few "
    "features, all of which matter, and explains itself by showing those rows.",
    chapter=3,
    problem="classification, regression",
    kind="discriminative",
    probabilistic="no",
    form="non-linear",
    model="the training points",
    strategy="majority vote",
    loss=None,
    algorithm="kd-tree search",
    example={"n_neighbors": 7, "weights": "distance"},
    search_space={"n_neighbors": [1, 3, 5, 9, 15, 31], "weights": ["uniform", "distance"]},
    variants=[{"algorithm": "kd_tree"}, {"algorithm": "brute"}, {"algorithm": "brute", "p": 1}],
)

_NAMED_ORDERS = {"manhattan": 1.0, "euclidean": 2.0, "chebyshev": np.inf}
#: Numbers of features, between which `auto` tries a tree.
_ALWAYS_TREE, _NEVER_TREE = 4, 32
_PROBES, _TRIAL_POINTS = 16, 16_384
#: The points that brute force gets through in the time that a tree spends on one.
_SCREENED_PER_VISIT, _SCANNED_PER_VISIT = 60, 2


class _KNeighbors(Supervised):
    n_neighbors: int = param(
        5, "How many of the nearest training rows vote.", positional=True, ge=1, le=10_000
    )
    weights: Literal["uniform", "distance"] = param(
        "uniform", "Whether neighbours count equally, or by the inverse of their distance."
    )
    metric: Literal["minkowski", "manhattan", "euclidean", "chebyshev"] = param(
        "minkowski", "The distance: Minkowski's of order `p`, or one of its cases by name."
    )
    p: float = param(
        2.0, "The order of the Minkowski distance: 1 is Manhattan, 2 Euclidean.", ge=1, le=1e6
    )
    algorithm: Literal["auto", "kd_tree", "brute"] = param(
        "auto", "How neighbours are found. All are exact; `auto` takes the fastest for the data."
    )
    leaf_size: int = param(
        LEAF_SIZE, "About the most points in a leaf of the kd-tree.", ge=1, le=1_000_000
    )

    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        self._rows_kept: Array | None = None
        if weights is not None and not weights.all():
            kept = self._rows_kept = np.flatnonzero(weights)
            X, y, weights = kernel_form(X[kept]), y[kept], weights[kept]
        self._targets = y
        self._row_weights = np.empty(0) if weights is None else weights
        self._index(fastest_form(X))
        training = self._begin("none")
        if self._k < self.n_neighbors:
            training.warnings.append(
                f"n_neighbors is {self.n_neighbors}, but there are only {self._k} training rows, "
                "so all of them vote."
            )
        report(1.0)

    def _index(self, points: Matrix) -> None:
        self._k: int = min(self.n_neighbors, points.shape[0])
        self._search = self._search_for(points, _NAMED_ORDERS.get(self.metric, self.p))

    def _search_for(self, points: Matrix, p: float) -> Search:
        if sparse.issparse(points):
            if self.algorithm == "kd_tree":
                raise ValueError(
                    "A kd-tree cannot index sparse features such as words; "
                    "set algorithm to 'auto' or 'brute'."
                )
            return SparseScan(points, p)
        if self.algorithm == "kd_tree":
            return KDTree(points, self.leaf_size, p)
        tree = self._tree_that_pays(points, p) if self.algorithm == "auto" else None
        return tree or (ScreenedScan(points) if p == 2 else Scan(points, p))

    def _tree_that_pays(self, points: Array, p: float) -> KDTree | None:
        """How well a tree prunes depends on how the points lie, so count its work on a few."""
        n, d = points.shape
        if d <= _ALWAYS_TREE:
            return KDTree(points, self.leaf_size, p)
        if d > _NEVER_TREE:
            return None
        probes = points[:: -(-n // _PROBES)].copy()
        if n >= 4 * _TRIAL_POINTS:
            # A tree that cannot prune a sample is not worth building in full.
            trial = KDTree(points[:: n // _TRIAL_POINTS], self.leaf_size, p)
            if trial.effort(probes, 2) > _TRIAL_POINTS / 2:
                return None
        tree = KDTree(points, self.leaf_size, p)
        advantage = _SCREENED_PER_VISIT if p == 2 else _SCANNED_PER_VISIT
        return tree if tree.effort(probes, min(self._k + 1, n)) * advantage < n else None

    def _nearest(self, X: Matrix, k: int) -> tuple[Array, Array]:
        return self._search.nearest(in_form_of(self._search.points, X), k)

    def _votes(self, distances: Array, rows: Array) -> Array:
        return votes_of(distances, rows, self._row_weights, self.weights == "distance")

    def _training_rows_of(self, rows: Array) -> Array:
        return rows if self._rows_kept is None else self._rows_kept[rows]

    def kneighbors(
        self, X: Any, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Array, Array] | Array:
        """The distances and training row numbers of each row's neighbours, nearest first."""
        X = self._rows(X)
        k = self._k if n_neighbors is None else check_count(n_neighbors, self._targets.size)
        distances, rows = self._nearest(X, k)
        rows = self._training_rows_of(rows)
        return (distances, rows) if return_distance else rows

    @abstractmethod
    def _outcome(self, row: int, names: Names) -> Json:
        """What a training row votes for."""

    def explain(self, X: Matrix, names: Names) -> list[Json]:
        distances, rows = self._nearest(X, self._k)
        votes = self._votes(distances, rows)
        shares = votes / votes.sum(axis=1, keepdims=True)
        # JSON has no infinity, which is what a distance overflows to.
        columns = rows, self._training_rows_of(rows), np.nan_to_num(distances), shares
        return [
            {
                "neighbors": [
                    {
                        "row": names.row_number(number),
                        "distance": distance,
                        "weight": share,
                        **self._outcome(row, names),
                        "features": names.row(self._search.points, row),
                    }
                    for row, number, distance, share in zip(*found, strict=True)
                ]
            }
            for found in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def describe(self, names: Names) -> Json:
        p = self._search.p
        return {
            "n_points": self._targets.size,
            "n_neighbors": self._k,
            "metric": {order: name for name, order in _NAMED_ORDERS.items()}.get(p, "minkowski"),
            "p": p if p < np.inf else None,
            "search": "kd_tree" if isinstance(self._search, KDTree) else "brute",
            # A difference of this much in a number adds one unit of distance along its axis.
            "units": {f.name: f.scale for f in names.features if f.kind == "number"},
        }

    def _save(self) -> Json:
        return {
            "points": save_matrix(self._search.points),
            "targets": self._targets,
            "row_weights": self._row_weights,
            "rows_kept": self._rows_kept,
        }

    def _restore_points(self, saved: Saved, targets: Array) -> None:
        n = targets.size
        require(n > 0, "there are no training rows")
        self._targets = targets
        self._row_weights = saved.array("row_weights", (None,))
        usable = self._row_weights.size in (0, n) and (self._row_weights > 0).all()
        require(usable, "'row_weights' must be empty, or positive for every row")
        self._rows_kept = (
            saved.indices("rows_kept", (n,), 2**31, np.int64) if "rows_kept" in saved else None
        )
        points = saved.matrix("points", n, self.n_features_in_)
        treeless = sparse.issparse(points) and self.algorithm == "kd_tree"
        require(not treeless, "a kd-tree's points must be dense")
        self._index(points)


class KNeighborsClassifier(_KNeighbors, Classifier):
    """The class with the most votes among the nearest rows; of tied classes, the first."""

    facts = KNN

    def answer(self, X: Matrix) -> Answer:
        distances, rows = self._nearest(X, self._k)
        shares = class_shares(self._votes(distances, rows), rows, self._targets, self.classes_.size)
        return Answer(shares.argmax(axis=1), shares)

    def _outcome(self, row: int, names: Names) -> Json:
        return {"label": names.labels[self._targets[row]]}

    def _restore(self, saved: Saved) -> None:
        self._restore_points(saved, saved.indices("targets", (None,), self.classes_.size))


class KNeighborsRegressor(_KNeighbors, Regressor):
    """The weighted mean of the nearest rows' values."""

    facts = KNN

    def answer(self, X: Matrix) -> Answer:
        distances, rows = self._nearest(X, self._k)
        votes = self._votes(distances, rows)
        return Answer((votes * self._targets[rows]).sum(axis=1) / votes.sum(axis=1))

    def _outcome(self, row: int, names: Names) -> Json:
        return {"value": float(self._targets[row])}

    def _restore(self, saved: Saved) -> None:
        self._restore_points(saved, saved.array("targets", (None,)))
