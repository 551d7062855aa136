"""Tagged corpora for the benchmarks, and the features that both sides use."""

import gzip
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import public_file

#: The windows of CRF++'s chunking template: (offset, column) for each macro of a line.
WINDOWS = [
    *([(offset, 0)] for offset in range(-2, 3)),
    *([(offset, 0), (offset + 1, 0)] for offset in range(-1, 1)),
    *([(offset, 1)] for offset in range(-2, 3)),
    *([(offset, 1), (offset + 1, 1)] for offset in range(-2, 2)),
    *([(offset, 1), (offset + 1, 1), (offset + 2, 1)] for offset in range(-2, 1)),
]
TEMPLATE = "B\n" + "\n".join(
    f"U{number:02}:" + "/".join(f"%x[{offset},{column}]" for offset, column in window)
    for number, window in enumerate(WINDOWS)
)


class Sentences(NamedTuple):
    X: list[Any]
    y: list[Any]
    X_test: list[Any]
    y_test: list[Any]


def attributes(sentence: list[tuple[str, str]]) -> list[list[str]]:
    """What `TEMPLATE` makes of a sentence, built a template at a time, which is Python's best."""
    n = len(sentence)
    columns = [["_B-2", "_B-1", *cells, "_B+1", "_B+2"] for cells in zip(*sentence, strict=True)]
    made = []
    for number, window in enumerate(WINDOWS):
        name = f"U{number:02}:"
        seen = zip(*(columns[c][2 + offset : 2 + offset + n] for offset, c in window), strict=True)
        made.append([name + "/".join(cells) for cells in seen])
    return [list(token) for token in zip(*made, strict=True)]


def dictionaries(sentence: list[tuple[str, str]]) -> list[dict[str, Any]]:
    """Features as people write them for python-crfsuite: text, flags and a number."""
    return [
        {"bias": 1.0, "word": word.lower(), "end3": word[-3:], "end2": word[-2:], "pos": pos}
        | {"upper": word.isupper(), "title": word.istitle(), "digit": word.isdigit()}
        | {"-1:word": before.lower(), "-1:pos": pos_before}
        for (before, pos_before), (word, pos) in pairwise([("^", "^"), *sentence])
    ]


def _task(rows: list[list[str]], n_tags: int) -> tuple[list[tuple[str, str]], list[str]]:
    if n_tags == 44:
        return [(word, word[-2:]) for word, _, _ in rows], [pos for _, pos, _ in rows]
    tags = [tag if n_tags == 22 or tag.endswith("-NP") else "O" for _, _, tag in rows]
    return [(word, pos) for word, pos, _ in rows], tags


def conll2000(n_tags: int = 22, sentences: int | None = None, copies: int = 1) -> Sentences:
    """Noun phrases (3 tags) or chunks (22) from words and parts of speech, or those parts (44)
    from words and their endings. Each further copy spells a third of its words differently."""
    parts = []
    for name in ("train", "test"):
        text = gzip.decompress(public_file(f"sequences/conll2000-{name}.txt.gz").read_bytes())
        blocks = text.decode().strip().split("\n\n")
        pairs = [_task([line.split() for line in block.split("\n")], n_tags) for block in blocks]
        parts += map(list, zip(*pairs, strict=True))
    X, y = parts[0][:sentences], parts[1][:sentences]
    more = [
        [(word if len(word) % 3 else f"{copy}{word}", other) for word, other in sentence]
        for copy in range(1, copies)
        for sentence in X
    ]
    return Sentences(X + more, y * copies, *parts[2:])


class Hidden(NamedTuple):
    """Untagged sequences of one length, and a start for Baum-Welch."""

    X: np.ndarray
    start: dict[str, np.ndarray]


def hidden_states(n: int, length: int, k: int, n_symbols: int | None = 100) -> Hidden:
    """Draws from a sticky chain; with no symbols, each state emits four Gaussian numbers."""
    rng = np.random.default_rng(0)
    states = (rng.integers(k, size=(n, length)) * (rng.random((n, length)) < 0.2)).cumsum(1) % k
    start = {"startprob": np.full(k, 1 / k), "transmat": rng.dirichlet(np.full(k, 5.0), k)}
    if n_symbols is None:
        X = rng.normal(0, 2, (k, 4))[states] + rng.normal(size=(n, length, 4))
        return Hidden(
            X, start | {"means": rng.normal(0, 2, (k, 4)), "covariances": np.ones((k, 4))}
        )
    X = (states * n_symbols // k + rng.geometric(0.2, (n, length))) % n_symbols
    return Hidden(X[..., None], start | {"emissionprob": rng.dirichlet(np.ones(n_symbols), k)})
