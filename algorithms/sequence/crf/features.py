"""Attributes made by templates.

A distinct word is looked at once: its views become codes of strings. An attribute is then a
template with the codes in its gaps, and kernels find its number through a hash of those.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from algorithms.core.alignment import from_line
from algorithms.core.arrays import Array, Json
from algorithms.core.progress import report
from algorithms.core.saved import Saved, require
from algorithms.sequence.corpus import Corpus, as_list, batches, real_matrix
from algorithms.sequence.crf import feature_kernels as kernels
from algorithms.sequence.crf.attributes import Attributes
from algorithms.sequence.crf.feature_kernels import ABSENT, BUCKET, NUMBER_BITS
from algorithms.sequence.crf.templates import MAX_OFFSET, VIEWS, Template

_BATCH_KEYS = 1 << 17


def _as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None or cell != cell else str(cell)


class _Cells(dict[Any, str]):
    """The codes of a cell's views, packed as text, which joins faster than bytes do.

    It keeps those of known cells only, so serving cannot make it grow without bound.
    """

    def __init__(self, views: Sequence[str], codes: dict[str, int]) -> None:
        self.views, self.codes, self.learning = views, codes, False
        self._layout = f"{len(views)}i"

    def __missing__(self, cell: Any) -> str:
        text, codes, row = cell if type(cell) is str else _as_text(cell), self.codes, []
        for view in self.views:
            if (seen := VIEWS[view](text)) is None:
                row.append(ABSENT)
            elif self.learning:
                row.append(codes.setdefault(seen, len(codes)))
            else:
                row.append(codes.get(seen, ABSENT))
        packed = struct.pack(self._layout, *row).decode("latin-1")
        if self.learning or text in codes:
            self[cell] = packed
        return packed


class _Numbering:
    """Gives distinct keys the numbers 0, 1, 2…"""

    def __init__(self, keys: Array) -> None:
        self.count = keys.size
        self._keys = [keys]
        self._build(keys.size)

    @property
    def keys(self) -> Array:
        return np.concatenate(self._keys)

    def _build(self, room: int) -> None:
        if room >= 1 << NUMBER_BITS:
            raise ValueError("The templates make too many different features.")
        keys, size = self.keys, max(BUCKET, 1 << (room * 3 // 2 + 1).bit_length())
        self.table = from_line(np.zeros(size + BUCKET, np.int64))[:size]
        kernels.number_keys(keys[None], self.table, 0, np.empty(keys.size, np.int32), keys.copy())

    def add(self, keys: Array, numbers: Array) -> tuple[Array, Array]:
        """Number the keys (templates, tokens). Returns the token and template of each new one."""
        if (self.count + keys.size) * 3 // 2 >= self.table.size:
            self._build(self.count + keys.size)
        firsts, before = np.empty(keys.size, np.int64), self.count
        self.count = kernels.number_keys(keys, self.table, before, numbers, firsts)
        tokens, templates = np.divmod(firsts[: self.count - before], max(len(keys), 1))
        self._keys.append(keys[templates, tokens])
        return tokens, templates


class TemplateObserver:
    """An `Observer` of templates, and of the standardised numbers of the `measured` columns."""

    def __init__(
        self, templates: Sequence[Template], columns: Sequence[str], measured: Sequence[str] = ()
    ) -> None:
        self.templates = [*templates, *(Template((f"{name}[0]",)) for name in measured)]
        self.columns, self.measured = columns, measured
        #: The mean and the spread of each measured column.
        self.units = np.ones((2, len(measured)))
        self._codes: dict[str, int] = {}
        self._numbering = _Numbering(np.empty(0, np.int64))
        self._plan()
        #: A row for each attribute: its template, then the codes in its gaps.
        self._parts = np.empty((0, self._recipes.shape[1] - 1), np.int32)

    def _plan(self) -> None:
        """Lay the templates out as the arrays that the kernels read."""
        gaps = sorted({gap for template in self.templates for gap in template.gaps})
        self._cells: dict[str, _Cells] = {}
        places: dict[tuple[int, str], tuple[int, int, int]] = {}
        before = 0
        for column in sorted({gap.column for gap in gaps}):
            views = sorted({gap.view for gap in gaps if gap.column == column})
            self._cells[self.columns[column]] = _Cells(views, self._codes)
            places |= {(column, view): (before, len(views), n) for n, view in enumerate(views)}
            before += len(views)
        rows = [(gap.offset, *places[gap.column, gap.view]) for gap in gaps]
        self._gaps = np.array(rows, np.int64).reshape(-1, 4)
        texts = [template.pieces for template in self.templates]
        most = max((len(template.gaps) for template in self.templates), default=0)
        self._recipes = np.zeros((len(texts), 2 + most), np.int64)
        for recipe, (pieces, own, _) in zip(self._recipes, self.templates, strict=True):
            recipe[: 2 + len(own)] = texts.index(pieces), len(own), *map(gaps.index, own)

    @property
    def size(self) -> int:
        return len(self._parts)

    def _read(self, corpus: Corpus) -> Array:
        """The codes of the cells' views, column after column."""
        packed = bytearray()
        for name, cells in self._cells.items():
            try:
                rows = map(cells.__getitem__, as_list(corpus.columns[name]))
                packed += "".join(rows).encode("latin-1")
            except TypeError:
                raise ValueError(f"Column '{name}' must hold text or numbers.") from None
        return np.frombuffer(packed, np.int32)

    def observe(self, corpus: Corpus, *, learn: bool = False) -> Attributes:
        n_tokens, n_templates = corpus.n_tokens, len(self.templates)
        if learn:
            numbers = self._learn(corpus)
        else:
            plan = self._gaps, self._recipes, self._numbering.table
            numbers = kernels.look_up(corpus.edges, self._read(corpus), *plan)
        starts = (
            np.arange(0, numbers.size + 1, n_templates)
            if n_templates
            else np.zeros(n_tokens + 1, int)
        )
        if not self.measured:
            return Attributes(starts, numbers)
        readings = real_matrix(corpus, self.measured)
        if learn:
            present = np.ma.masked_invalid(readings)
            mean, spread = present.mean(axis=0).filled(0.0), present.std(axis=0).filled(0.0)
            self.units = np.array([mean, np.where(spread > 1e-100, spread, 1.0)])
        values = np.ones((n_tokens, n_templates))
        values[:, -len(self.measured) :] = np.nan_to_num((readings - self.units[0]) / self.units[1])
        return Attributes(starts, numbers, values.reshape(-1))

    def _learn(self, corpus: Corpus) -> Array:
        n_templates, parts = len(self.templates), [self._parts]
        numbers = np.empty(corpus.n_tokens * n_templates, np.int32)
        for cells in self._cells.values():
            cells.learning = True
        for first, stop in batches(corpus.edges, _BATCH_KEYS // max(n_templates, 1)):
            part, rest = corpus.part(first, stop), numbers[corpus.edges[first] * n_templates :]
            filled = kernels.fill_gaps(part.edges, self._read(part), self._gaps)
            tokens, templates = self._numbering.add(kernels.make_keys(filled, self._recipes), rest)
            codes = filled[self._recipes[templates, 2:], tokens[:, None]]
            parts.append(np.column_stack([templates.astype(np.int32), codes]))
            report(0.0)
        for cells in self._cells.values():
            cells.learning = False
        self._parts, self._strings = np.concatenate(parts), list(self._codes)
        return numbers

    def keep(self, attributes: Array) -> None:
        self._parts = self._parts[attributes]
        self._numbering = _Numbering(self._numbering.keys[attributes])

    def name(self, attribute: int) -> str:
        parts: list[int] = self._parts[attribute].tolist()
        return self.templates[parts[0]].fill([self._string(code) for code in parts[1:]])

    def _string(self, code: int) -> str:
        """The text of a code; beyond a sequence's ends, CRF++'s `_B-1` and `_B+1`."""
        return self._strings[code] if code >= 0 else f"_B{'-+'[code % 2]}{-code // 2}"

    def by_column(self, amounts: Array) -> dict[str, float]:
        totals = np.bincount(self._parts[:, 0], amounts, len(self.templates)).tolist()
        shares = dict.fromkeys(self.columns, 0.0)
        for template, amount in zip(self.templates, totals, strict=True):
            for gap in template.gaps:
                shares[self.columns[gap.column]] += amount / len(template.gaps)
        return shares | dict(zip(reversed(self.measured), reversed(totals), strict=False))

    def save(self) -> Json:
        keys = self._numbering.keys
        return {"strings": self._strings, "parts": self._parts, "keys": keys, "units": self.units}

    def restore(self, saved: Saved) -> None:
        self._strings = saved.strings("strings")
        self._codes.update((text, code) for code, text in enumerate(self._strings))
        self._parts = saved.array("parts", (None, self._parts.shape[1]), np.int32)
        templates, codes = self._parts[:, 0], self._parts[:, 1:]
        require(
            ((templates >= 0) & (templates < len(self.templates))).all()
            and ((codes >= -2 * MAX_OFFSET - 1) & (codes < len(self._strings))).all(),
            "'parts' names a template or a string that is not there",
        )
        self._numbering = _Numbering(saved.array("keys", (len(self._parts),), np.int64))
        self.units = saved.array("units", self.units.shape)
        require((self.units[1] >= 1e-100).all(), "'units' holds a spread that is not positive")
