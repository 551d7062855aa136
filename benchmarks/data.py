"""Seeded synthetic tables, and the public data sets."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

PUBLIC = Path(os.environ.get("TENFOLD_DATA") or Path(__file__).parents[2] / "shared" / "data")


def public_file(name: str) -> Path:
    """The path of a file such as "sequences/conll2000-train.txt.gz"."""
    if not (PUBLIC / name).exists():
        raise FileNotFoundError(f"{name} is not in {PUBLIC}; point TENFOLD_DATA at the data sets")
    return PUBLIC / name


class Table(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def _split(X: Any, y: np.ndarray, rows: int) -> Table:
    return Table(X[:rows], y[:rows], X[rows:], y[rows:])


def linear(rows: int, columns: int, classes: int = 2, test: int = 10_000) -> Table:
    """Normal features, and labels drawn from a softmax of linear scores."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows + test, columns))
    scores = X @ rng.normal(0, 3 / np.sqrt(columns), (columns, classes))
    return _split(X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), rows)


def _curved_scores(X: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Noisy sums of waves, products and steps in the first eight columns."""
    used = X[:, :8]
    terms = np.hstack([np.sin(2 * used), used * np.roll(used, 1, axis=1), used > 0.5, used])
    scores = terms @ rng.normal(0, 0.5, (terms.shape[1], count))
    return scores - scores.mean(axis=0) + rng.normal(0, 0.5, scores.shape)


def nonlinear(rows: int, columns: int, classes: int = 2, test: int = 10_000) -> Table:
    """Normal features, and labels that no hyperplane separates."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows + test, columns))
    return _split(X, _curved_scores(X, classes, rng).argmax(axis=1), rows)


def regression(rows: int, columns: int, test: int = 10_000) -> Table:
    """Normal features, and a target that is not linear in them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows + test, columns))
    return _split(X, _curved_scores(X, 1, rng)[:, 0], rows)


def blobs(rows: int, columns: int, classes: int = 2, test: int = 10_000) -> Table:
    """An overlapping Gaussian for each class, each with a covariance of its own."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows + test, columns))
    y = rng.integers(classes, size=rows + test)
    for label in range(classes):
        shape = np.eye(columns) + rng.normal(0, 0.5 / np.sqrt(columns), (columns, columns))
        X[y == label] = X[y == label] @ shape + rng.normal(0, 3 / np.sqrt(columns), columns)
    return _split(X, y, rows)


def categorical(
    rows: int, columns: int, classes: int = 2, test: int = 10_000, levels: int = 12
) -> Table:
    """Category codes from 0 to `levels - 1`, each of which adds to the classes' scores."""
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(rows + test, columns))
    scores = rng.gumbel(size=(rows + test, classes))
    for column in codes.T:
        scores += rng.normal(0, 3 / np.sqrt(columns), (levels, classes))[column]
    return _split(codes.astype(np.float64), scores.argmax(axis=1), rows)


def words(rows: int, columns: int, classes: int = 2, test: int = 10_000, length: int = 30) -> Table:
    """Sparse counts of `length` words a row, with Zipf's frequencies and topics for each class."""
    rng = np.random.default_rng(0)
    total = rows + test
    y = rng.integers(classes, size=total)
    ranks = (columns ** rng.random((total, length))).astype(np.int32) - 1
    topical = rng.random(ranks.shape) < 0.15
    drawn = np.where(topical, (ranks + 37 * (y[:, None] + 1)) % columns, ranks).astype(np.int32)
    edges = np.arange(0, drawn.size + 1, length, dtype=np.int32)
    X = sparse.csr_array((np.ones(drawn.size), drawn.ravel(), edges), (total, columns))
    X.sum_duplicates()
    return _split(X, y, rows)
