"""LIBSVM's `label index:value …`. The features stay sparse.

Polars reads the lines that hold just numbers. scikit-learn, which is several times slower, takes
a batch that has anything else: comments, query ids, or a fault to name.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from service.datasets.options import TableOptions
from service.datasets.readers.table import Table, whole_where_possible
from service.errors import Invalid, TooLarge
from service.settings import Settings

_BATCH_CHARACTERS = 1 << 20  # scikit-learn holds the GIL, so it gets a little at a time
_PLAIN = r"^(?:[-+.0-9eE]+(?: +[0-9]{1,9}:[-+.0-9eE]+)* *(?:\n+|$))+$"


def read(path: Path, _options: TableOptions, settings: Settings) -> Table:
    batches = list(_batches(path))
    if not batches:
        raise Invalid("The file is empty.")
    width = max(block.shape[1] for block, _ in batches)
    if width - 1 > settings.max_sparse_columns:
        raise TooLarge(
            f"The file has the index {width - 1:,}, and the limit is "
            f"{settings.max_sparse_columns:,}. Raise TENFOLD_MAX_SPARSE_COLUMNS."
        )
    for block, _ in batches:
        block.resize(block.shape[0], width)
    features = sparse.csr_array(sparse.vstack([block for block, _ in batches]))
    first_index = int(features.indices.min(initial=1))
    labels = pl.Series("label", np.concatenate([labels for _, labels in batches]))
    return Table(
        whole_where_possible(labels).to_frame(),
        sparse=features[:, first_index:],
        first_index=first_index,
    )


def _batches(path: Path) -> Iterator[tuple[Any, Any]]:
    done = 0
    with path.open(encoding="utf-8-sig") as file:
        while lines := file.readlines(_BATCH_CHARACTERS):
            try:
                yield _plain("".join(lines)) or _parse(lines)
            except (ValueError, OverflowError) as error:
                raise Invalid(
                    f"Line {done + _first_fault(lines) + 1} is not valid LIBSVM ({error}). Write a "
                    "number as the label, then index:value pairs with rising indices."
                ) from None
            done += len(lines)


def _plain(text: str) -> tuple[Any, Any] | None:
    """With a line for each label and each pair, the text is a table of two columns."""
    if not pl.Series([text]).str.contains(_PLAIN).item():
        return None
    table = b"key:value\n" + text.encode().replace(b" ", b"\n")
    try:
        items = pl.read_csv(table, separator=":", schema={"key": pl.Float64, "value": pl.Float64})
    except pl.exceptions.PolarsError:
        return None
    keys, values = (cells.to_numpy() for cells in items.drop_nulls("key"))
    is_label = np.isnan(values)
    indices, values = keys[~is_label].astype(np.int32), values[~is_label]
    starts = np.flatnonzero(np.r_[is_label, True])
    edges = (starts - np.arange(len(starts))).astype(np.int32)
    shape = len(edges) - 1, indices.max(initial=0) + 1
    features = sparse.csr_matrix((values, indices, edges), shape=shape)
    sound = features.has_canonical_format and np.isfinite(values).all()
    return (features, keys[is_label]) if sound else None


def _parse(lines: list[str]) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file  # it is slow to load

    features, labels = load_svmlight_file(io.BytesIO("".join(lines).encode()), zero_based=True)
    if not np.isfinite(features.data).all():
        raise ValueError("a value is not finite")
    return features, labels


def _first_fault(lines: list[str]) -> int:
    """Bisect for the first line that the parser refuses, since it does not say."""
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _parse(lines[low:middle])
            low = middle
        except (ValueError, OverflowError):
            high = middle
    return low
