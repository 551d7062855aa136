"""The contract of the estimators for tables.

The public methods check their input, as scikit-learn's protocol asks. `answer` and `explain` take a
matrix that is already in the kernels' form, which is how the service calls them.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from algorithms.core.arrays import Array, Json, Matrix, plain
from algorithms.core.catalogue import Encoding, Task
from algorithms.core.estimator import Estimator
from algorithms.core.finite import non_finite
from algorithms.core.names import Feature, Names
from algorithms.core.saved import Saved, require
from algorithms.core.threads import run_blocks

#: So many values, and the results of so many rows, stay in the processor's cache.
_BLOCK_VALUES, _BLOCK_ROWS = 1 << 18, 1 << 13
#: Whole labels smaller than this are found by counting, not by sorting.
_COUNTED_LABELS = 1 << 16


class Answer(NamedTuple):
    """All that a model says of some rows, from one pass."""

    #: (rows,): a position in `classes_`, a component's number, or the regression's value.
    predictions: Array
    #: (rows, classes or components).
    probabilities: Array | None = None
    #: (rows, classes), or (rows,) for two classes, where a positive score means the second.
    scores: Array | None = None
    log_density: Array | None = None


def _dense_form(X: Any) -> Array:
    if type(X) is np.ndarray and X.dtype == np.float64 and X.flags.carray:
        return X
    X = np.asarray(X)
    copy, length = np.empty(X.shape), _block_rows(X)

    def fill(start: int, stop: int) -> None:
        # A block at a time, or columns that lie apart would each sweep the whole copy.
        for first in range(start, stop, length):
            own = slice(first, min(first + length, stop))
            copy[own] = X[own]

    run_blocks(fill, len(X), grain=2 * length)
    return copy


def _block_rows(X: Array) -> int:
    return max(_BLOCK_VALUES * len(X) // max(X.size, 1), 16)


def kernel_form(X: Matrix) -> Matrix:
    """The one layout of a dense matrix, and of a sparse one, that kernels are compiled for."""
    if not sparse.issparse(X):
        return _dense_form(X)
    # New values must not be paired with indices that the caller may still change.
    X = sparse.csr_array(X, dtype=np.float64, copy=X.dtype != np.float64)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if X.nnz >= 2**31:
        raise ValueError(f"A sparse matrix may hold under 2³¹ values, and this has {X.nnz}.")
    X.data = plain(X.data)
    X.indices, X.indptr = (plain(part, np.int32) for part in (X.indices, X.indptr))
    return X


def _is_finite_column(y: Any, n_rows: int, kinds: str) -> bool:
    known = type(y) is np.ndarray and y.shape == (n_rows,) and y.dtype.kind in kinds
    return known and (y.dtype.kind != "f" or bool(np.isfinite(y).all()))


def _label_positions(y: Array) -> tuple[Array, Array]:
    """The distinct labels in order, and each row's position among them."""
    positions: Array
    if y.dtype.kind in "iubf":
        low, high = int(y.min()), int(y.max())
        if -_COUNTED_LABELS < low <= high < _COUNTED_LABELS:
            codes = y.astype(np.intp, copy=False)
            if y.dtype.kind != "f" or (codes == y).all():
                codes = codes - low if low else codes
                seen = np.bincount(codes) > 0
                labels = (seen.nonzero()[0] + low).astype(y.dtype)
                return labels, (seen.cumsum(dtype=np.int32) - 1)[codes]
    elif y.dtype == object and isinstance(y[0], str):
        names = set(listed := y.tolist())
        if all(isinstance(name, str) for name in names):
            places = {name: place for place, name in enumerate(sorted(names))}
            positions = np.fromiter(map(places.__getitem__, listed), np.int32, y.size)
            return np.array(list(places), object), positions
    if y.dtype.kind != "U":
        check_classification_targets(y)
    labels, positions = np.unique(y, return_inverse=True)
    return labels, positions.astype(np.int32)


def checked_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Row weights as float64, refused if they could not stand for counts."""
    if sample_weight is None:
        return None
    weights = sample_weight
    if not _is_finite_column(weights, n_rows, "iubf"):
        weights = check_array(
            weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError("Negative values are not allowed in sample_weight.")
    if weights.max() == 0:
        raise ValueError("sample_weight must contain at least one non-zero weight.")
    return plain(weights)


class TableEstimator(Estimator):
    accepts_nan: ClassVar[bool] = False
    accepts_sparse: ClassVar[bool] = True
    #: Whether `answer` is as quick on a small block of rows, on one thread, as on a large one.
    answers_in_blocks: ClassVar[bool] = False

    @abstractmethod
    def answer(self, X: Matrix) -> Answer:
        """Predict, with no check of X. It is safe to call from many threads at once."""

    @abstractmethod
    def explain(self, X: Matrix, names: Names) -> list[Json]:
        """The reasons for each row's prediction, with no check of X."""

    @abstractmethod
    def describe(self, names: Names) -> Json:
        """What was learned, as JSON."""

    def importances(self) -> Array | None:
        """Each feature's non-negative weight in the model, or None if it has no such measure."""
        return None

    def encoding(self) -> Encoding:
        """The form in which this estimator, with its parameters, wants a table's columns."""
        return self.facts.encoding

    def params_for(self, features: Sequence[Feature]) -> Json:
        """The library parameters that tell this estimator what kind of feature each column is."""
        return {}

    def _validated(self, *data: Any, reset: bool = True, **options: Any) -> Any:
        """X, or X and y, as scikit-learn's checks leave them. On a small table those cost more than
        the work, so arrays that they would not touch go past them."""
        if self._is_ready(*data) and (reset or data[0].shape[1] == self.n_features_in_):
            if reset:
                self.n_features_in_: int = data[0].shape[1]
            return data if len(data) > 1 else data[0]
        options |= {"accept_sparse": self.accepts_sparse and "csr", "ensure_all_finite": False}
        return validate_data(self, *data, reset=reset, dtype=[np.float64, np.float32], **options)

    def _is_ready(self, X: Any, *targets: Any) -> bool:
        by_rows = type(X) in (sparse.csr_array, sparse.csr_matrix)
        return (
            (type(X) is np.ndarray or (self.accepts_sparse and by_rows))
            and X.dtype.kind in "iubf"
            and X.ndim == 2
            and 0 not in X.shape
            and not hasattr(self, "feature_names_in_")
            and all(_is_finite_column(y, X.shape[0], "iubfU") for y in targets)
        )

    def _finite(self, X: Matrix) -> Matrix:
        X = kernel_form(X)
        values = X.data if sparse.issparse(X) else X.reshape(-1)
        found = run_blocks(non_finite, values.size, values, grain=1 << 18)
        if any(infinity for infinity, _ in found):
            raise ValueError("Input X contains infinity.")
        if not self.accepts_nan and any(nan for _, nan in found):
            raise ValueError(f"Input X contains NaN, which {type(self).__name__} cannot use.")
        return X

    def _asked(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # for its error
        return self._validated(X, reset=False)

    def _rows(self, X: Any) -> Matrix:
        """Check rows that a fitted estimator is asked about."""
        return self._finite(self._asked(X))

    def _block_length(self, X: Array) -> int:
        return min(_block_rows(X), _BLOCK_ROWS)

    def _for_rows(self, X: Any, result: Callable[[Matrix], Any]) -> Array:
        """`result` of the checked rows. Where it can, a long table is converted, checked and
        answered a block at a time, which reads it once and needs no copy of it."""
        X = self._asked(X)
        in_blocks = self.answers_in_blocks and isinstance(X, np.ndarray)
        if not in_blocks or len(X) <= 4 * (length := self._block_length(X)):
            return cast(Array, result(self._finite(X)))
        sample = result(self._finite(X[:1]))
        whole = np.empty((len(X), *sample.shape[1:]), sample.dtype)

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, length):
                own = slice(first, min(first + length, stop))
                whole[own] = result(self._finite(X[own]))

        run_blocks(fill, len(X), grain=length)
        return whole

    def _training_rows(self, X: Any, sample_weight: Any) -> tuple[Matrix, Array | None]:
        """Check the parameters and the input of a fit that has no target."""
        self.check_params()
        X = self._finite(self._validated(X))
        return X, checked_weights(sample_weight, X.shape[0])

    def _save_inputs(self) -> Json:
        return {"n_features": self.n_features_in_}

    def _restore_inputs(self, saved: Saved) -> None:
        self.n_features_in_ = saved.integer("n_features", 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.accepts_nan
        tags.input_tags.sparse = self.accepts_sparse
        return tags


class Supervised(TableEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(*self._examples(X, y, sample_weight))
        return self

    def _examples(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Array, Array | None]:
        self.check_params()
        X, y = self._validated(X, y)
        return self._finite(X), self._target(y), checked_weights(sample_weight, X.shape[0])

    @abstractmethod
    def _target(self, y: Array) -> Array:
        """The target in the form that `_fit` takes."""

    @abstractmethod
    def _fit(self, X: Matrix, y: Array, weights: Array | None) -> None:
        """Learn from checked input: y holds int32 positions in `classes_`, or float64 values."""


class Classifier(ClassifierMixin, Supervised):  # type: ignore[misc]
    task: ClassVar[Task] = "classification"

    @property
    def gives_probabilities(self) -> bool:
        return True

    @property
    def gives_scores(self) -> bool:
        return False

    def predict(self, X: Any) -> Array:
        return self._for_rows(X, lambda rows: self.classes_.take(self._positions(rows)))

    def _positions(self, X: Matrix) -> Array:
        """The predictions of `answer`, for a model that finds them faster alone."""
        return self.answer(X).predictions

    @available_if(lambda self: self.gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array | None:
        return self._for_rows(X, lambda rows: self.answer(rows).probabilities)

    @available_if(lambda self: self.gives_scores)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array | None:
        return self._for_rows(X, lambda rows: self.answer(rows).scores)

    def _target(self, y: Array) -> Array:
        self.classes_: Array
        self.classes_, positions = _label_positions(y)
        if self.classes_.size < 2:
            raise ValueError("A classifier needs two classes or more, and y holds only one class.")
        return positions

    def _save_inputs(self) -> Json:
        return super()._save_inputs() | {"classes": self.classes_.tolist()}

    def _restore_inputs(self, saved: Saved) -> None:
        super()._restore_inputs(saved)
        classes = saved.value("classes", list)
        simple = all(isinstance(label, str | int | float) for label in classes)
        require(simple and len(classes) >= 2, "'classes' must hold two labels or more")
        self.classes_ = np.array(classes)


class Regressor(RegressorMixin, Supervised):  # type: ignore[misc]
    task: ClassVar[Task] = "regression"

    def predict(self, X: Any) -> Array:
        return self._for_rows(X, lambda rows: self.answer(rows).predictions)

    def _target(self, y: Array) -> Array:
        return plain(y)
