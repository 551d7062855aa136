"""The facts about a method that the catalogue, the encoder and the automatic search work from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Task = Literal["classification", "regression", "clustering", "tagging"]


@dataclass(frozen=True)
class Encoding:
    """The form in which a method wants the columns of a table."""

    #: Standardise numbers.
    scale: bool = True
    #: True: an indicator for each category, and the mean in place of a missing number.
    #: False: one code for each category, and NaN for whatever is missing or unseen.
    one_hot: bool = True
    #: What a word's feature holds; "tfidf" rows have unit length.
    text: Literal["tfidf", "counts", "presence"] = "tfidf"
    #: The commonest words that a text column keeps.
    max_words: int = 100_000
    #: In a column of many categories, one with fewer rows than this counts as unseen.
    min_category_rows: int = 1


@dataclass(frozen=True, kw_only=True)
class Method:
    """One method, under the `type` that a spec names it by."""

    type: str
    title: str
    #: What it is for, in a sentence or two.
    summary: str
    # From here to `algorithm`: the columns of the textbook's closing table, and its chapter.
    chapter: int
    problem: str
    kind: Literal["discriminative", "generative"] | None
    probabilistic: Literal["yes", "no", "both"]
    form: Literal["linear", "log-linear", "non-linear"] | None
    model: str
    strategy: str
    loss: str | None
    algorithm: str
    #: Parameters that make a sensible request.
    example: Mapping[str, Any]
    encoding: Encoding = Encoding()
    #: Values worth trying for each parameter that matters most.
    search_space: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    #: Specs that, beside the default, reach every kernel; fitting them fills the kernel cache.
    variants: Sequence[Mapping[str, Any]] = ()
