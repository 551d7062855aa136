"""Read a tagger's columns from a dataset or from a request's sequences, into one corpus."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import orjson
import polars as pl
from pydantic import BaseModel, ConfigDict

from algorithms.sequence.corpus import Corpus, edges_of, is_text
from service.datasets.cells import CellRule, cell_parser, conform
from service.datasets.dataset import Dataset
from service.datasets.names import absent, match_names
from service.errors import Invalid, listing
from service.pipelines.table.inputs import as_numbers, columns_of

#: An annotation with no more values than this is a closed set, and a new value gets a warning.
_MOST_CATEGORIES = 1000
#: In a column as long as this, enough texts repeat to pay for finding them.
_WORTH_SHARING = 50_000


class Input(BaseModel):
    """One column, as training found it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    rule: CellRule
    #: Whether its cells are feature dictionaries, which a dataset keeps as JSON text.
    dictionaries: bool = False
    categories: tuple[str, ...] = ()
    gaps: bool = False

    @classmethod
    def of(cls, data: Dataset, name: str) -> Self:
        cells, rule = data.frame.get_column(name), data.column(name).rule
        found = cls(name=name, rule=rule, gaps=cells.has_nulls())
        if rule.type == "text":
            return found.model_copy(update={"dictionaries": _holds_objects(cells.drop_nulls())})
        if (
            rule.type == "categorical"
            and name != data.token
            and cells.n_unique() <= _MOST_CATEGORIES
        ):
            values = tuple(cells.drop_nulls().unique().sort())
            return found.model_copy(update={"categories": values})
        return found

    @property
    def measured(self) -> bool:
        return self.rule.type in ("numeric", "datetime")


def listed(cells: pl.Series) -> list[Any]:
    """`to_list`, but equal texts are one object, which takes no more memory and is hashed once."""
    if cells.dtype != pl.String or len(cells) < _WORTH_SHARING:
        return cells.to_list()
    texts = cells.drop_nulls().unique()
    codes = cells.cast(pl.Enum(texts)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    shared: list[Any] = np.array([*texts.to_list(), None], object).take(codes).tolist()
    return shared


def _holds_objects(cells: pl.Series) -> bool:
    try:
        return len(cells) > 0 and all(
            type(orjson.loads(one)) in (dict, list) for one in cells[:100]
        )
    except orjson.JSONDecodeError:
        return False


def _dictionary_parser(name: str) -> Callable[[Any], Any]:
    def parse(cell: Any) -> Any:
        try:
            found = orjson.loads(cell) if isinstance(cell, str) else cell
        except orjson.JSONDecodeError:
            found = cell
        if not isinstance(found, dict | list | None):
            raise Invalid(f"Column '{name}' has {cell!r:.60}, which is not an object of features.")
        return found

    return parse


class Reader:
    def __init__(self, inputs: Sequence[Input], token: str | None) -> None:
        #: The column of tokens, which need not be among the inputs.
        self.inputs, self.token = list(inputs), token
        self.names = [column.name for column in inputs]
        self._token_position = self.names.index(token) if token in self.names else None
        self._known = [frozenset(column.categories) for column in inputs]
        self._parsers = [
            _dictionary_parser(one.name)
            if one.dictionaries
            else cell_parser(one.name, one.rule, one.categories)
            for one in inputs
        ]

    def read_dataset(self, data: Dataset, warnings: list[str]) -> Corpus:
        """A dataset that was typed on its own, and whose token column may go by another name."""
        names = self.names
        if (
            data.token
            and self.token in names
            and not match_names([str(self.token)], data.frame.columns)
        ):
            names = [data.token if name == self.token else name for name in names]
        columns = {}
        for n, series in enumerate(columns_of(data.frame, names, "The dataset")):
            column = self.inputs[n]
            if column.dictionaries:
                cells = list(map(self._parsers[n], series.to_list()))
            elif column.measured:
                cells = [None if x != x else x for x in as_numbers(series, column.rule).tolist()]
            else:
                cells = listed(conform(series, column.rule, column.categories))
            columns[column.name] = cells
            self._notice(n, cells, warnings)
        assert data.lengths is not None
        return Corpus(columns, np.r_[0, data.lengths.cumsum()])

    def read_sequences(
        self, sequences: Sequence[Any], warnings: list[str]
    ) -> tuple[Corpus, list[Any]]:
        """The corpus, and the tokens that the reply shows for each sequence."""
        columns: list[list[Any]] = [[] for _ in self.inputs]
        shown = []
        for number, sequence in enumerate(sequences):
            parts, tokens = self._columns(sequence, number)
            for n, cells in enumerate(parts):
                columns[n] += (
                    cells if self._is_plain(n, cells) else self._parsed(n, cells, number, warnings)
                )
            shown.append(tokens)
        return Corpus(dict(zip(self.names, columns, strict=True)), edges_of(map(len, shown))), shown

    def _is_plain(self, position: int, cells: list[Any]) -> bool:
        """Whether the cells are already what their rule would make of them."""
        if not is_text(cells):
            return False
        known, column = self._known[position], self.inputs[position]
        return known.issuperset(cells) if known else column.rule.exact and not column.dictionaries

    def _parsed(
        self, position: int, cells: list[Any], number: int, warnings: list[str]
    ) -> list[Any]:
        parsed: list[Any] = []
        try:
            parsed.extend(map(self._parsers[position], cells))
        except Invalid as fault:
            raise Invalid(f"Sequence {number}, token {len(parsed)}: {fault}") from None
        if self.names[position] == self.token and None in parsed:
            raise Invalid(f"Sequence {number}, token {parsed.index(None)}: a token cannot be null.")
        self._notice(position, parsed, warnings)
        return parsed

    def _notice(self, position: int, cells: list[Any], warnings: list[str]) -> None:
        column, known, found = self.inputs[position], self._known[position], []
        if not column.gaps and None in cells:
            found.append(
                f"'{column.name}' has a gap, which training never saw; it gave no evidence."
            )
        if known and (novel := sorted(set(cells) - known - {None})):
            found.append(f"'{column.name}' has {listing(novel, 5)}, which training never saw.")
        if len(warnings) < 20:
            warnings += [warning for warning in found if warning not in warnings]

    def _columns(self, sequence: Any, number: int) -> tuple[list[list[Any]], list[Any]]:
        """The cells of each input, and the tokens."""
        if type(sequence) is dict:
            return self._named_columns(sequence, number)
        if not isinstance(sequence, list | tuple):
            raise Invalid(
                f"Sequence {number} must be an array of tokens, or an object of columns. "
                'To have text split into tokens, send it in "texts".'
            )
        tokens, first = list(sequence), sequence[0] if sequence else None
        single = len(self.inputs) == 1
        if single and (self.inputs[0].dictionaries or not isinstance(first, dict | list)):
            return [tokens], tokens
        if tokens and all(type(row) is dict for row in tokens):
            keys = (key for key in tokens[0] if all(key in row for row in tokens))
            return self._named_columns({key: [row[key] for row in tokens] for key in keys}, number)
        if not all(type(row) is list and len(row) == len(self.names) for row in tokens):
            example = orjson.dumps({name: ["…"] for name in self.names}).decode()
            raise Invalid(
                f"Sequence {number} needs {listing(self.names)} for each token, as in {example}."
            )
        columns = {name: [row[n] for row in tokens] for n, name in enumerate(self.names)}
        return self._named_columns(columns, number)

    def _named_columns(
        self, given: dict[str, Any], number: int
    ) -> tuple[list[list[Any]], list[Any]]:
        try:
            columns = [given[name] for name in self.names]
        except KeyError:
            found = match_names(self.names, given)
            if self.token and "token" in given and "token" not in self.names:
                found.setdefault(self.token, "token")
            if lacking := [name for name in self.names if name not in found]:
                raise absent(
                    lacking, set(given) - {*found.values()}, f"Sequence {number}"
                ) from None
            columns = [given[found[name]] for name in self.names]
        position = self._token_position
        tokens = given.get(self.token or "") if position is None else columns[position]
        for name, cells in zip(self.names, columns, strict=True):
            if type(cells) is not list:
                raise Invalid(f"Sequence {number}: '{name}' must be an array of cells.")
            if len(cells) != len(columns[0]):
                raise Invalid(
                    f"Sequence {number}: '{name}' has {len(cells)} cells, but "
                    f"'{self.names[0]}' has {len(columns[0])}."
                )
        if type(tokens) is not list or len(tokens) != len(columns[0]):
            tokens = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        return columns, tokens
