"""Tag schemes: how tags such as B-PER and I-PER spell spans, and which sequences they forbid."""

import re
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from algorithms.core.arrays import Array
from algorithms.sequence.lattice import Chain, Posterior, padded
from algorithms.sequence.span_kernels import find_spans, weigh_spans

SchemeName = Literal["iob1", "iob2", "bioes", "bmes"]
SCHEME_NAMES: tuple[SchemeName, ...] = get_args(SchemeName)

_TAG = re.compile(r"([BIMESLU])(?:[-_](.+))?", re.DOTALL)
#: BMES and BILOU are BIOES under other letters.
_ROLES = {"M": "I", "L": "E", "U": "S"}
#: The share of steps that may break a scheme in tags that are taken to follow it.
_SLIPS = 0.05


def _parse(tag: Any) -> tuple[str, str | None]:
    """A tag's role (B, I, E, S or O) and its label, which is empty for a bare letter."""
    found = _TAG.fullmatch(tag) if isinstance(tag, str) else None
    return (_ROLES.get(found[1], found[1]), found[2] or "") if found else ("O", None)


class Scheme:
    """One scheme, over one list of tags."""

    def __init__(self, name: SchemeName, tags: Sequence[Any]) -> None:
        self.name = name
        parsed = [_parse(tag) for tag in tags]
        labels = sorted({label for _, label in parsed if label is not None})
        self.labels = [label or ("word" if name == "bmes" else "span") for label in labels]
        #: For each tag, its position in `labels`, or -1.
        self._label = np.array([-1 if kind is None else labels.index(kind) for _, kind in parsed])
        role = np.array([role for role, _ in parsed])
        opens, continues = np.isin(role, ["B", "I"]), np.isin(role, ["I", "E"])
        same = self._label[:, None] == self._label
        # As conlleval reads them: any other step ends a span, whether or not the scheme allows it.
        self._joins = opens[:, None] & continues & same

        # Which tags need one of their own label before them, and which need one after.
        follower = role == "B" if name == "iob1" else continues
        leader = opens & (name in ("bioes", "bmes"))
        self.allowed = np.where(follower, same & opens[:, None], ~leader[:, None])
        #: Whether a sequence may start with each tag, and whether it may end with it.
        self.allowed_ends = np.array([~follower, ~leader])
        steps, ends = (np.where(ok, 0.0, -np.inf) for ok in (self.allowed, self.allowed_ends))
        self.rules = Chain(padded(steps[None]), padded(ends))

        groups = [np.flatnonzero(self._label == label) for label in range(len(labels))]
        self._members = np.full((len(groups), max(map(len, groups), default=0)), -1)
        for row, group in zip(self._members, groups, strict=True):
            row[: group.size] = group

    def spans(self, path: Array, edges: Array) -> Array:
        """A row (sequence, start, stop, label) for each span of a path of known tags."""
        spans = np.empty((path.size, 4), np.int64)
        return spans[: find_spans(edges, path, self._label, self._joins, spans)]

    def confidences(self, spans: Array, posterior: Posterior) -> Array:
        """The probability that each span is there, exactly as it is. The posterior needs its β."""
        lattice, found = posterior.lattice, np.empty(len(spans))
        chain = lattice.chain.transitions, posterior.work, posterior.in_logs
        weigh_spans(spans, lattice.edges, self._members, self._joins, *chain, found)
        return found

    def slips(self, path: Array, edges: Array) -> int:
        """How many starts, steps and ends of a path (-1 is unknown) the scheme forbids."""
        if not path.size:
            return 0
        filled = edges[1:] > edges[:-1]
        firsts, lasts = edges[:-1][filled], edges[1:][filled] - 1
        # The row and the column of padding answer for the unknown tag.
        broken = ~np.pad(self.allowed, (0, 1), constant_values=True)[np.roll(path, 1), path]
        may_start, may_end = np.pad(self.allowed_ends, ((0, 0), (0, 1)), constant_values=True)
        broken[firsts] = ~may_start[path[firsts]]
        return int(broken.sum() + (~may_end[path[lasts]]).sum())


def spells_spans(tags: Sequence[Any]) -> bool:
    """Whether every tag is O or has a span's letter, and some tag can start a longer span."""
    letters = all(tag == "O" or _parse(tag)[1] is not None for tag in tags)
    return letters and any(_parse(tag)[0] == "B" or tag.startswith("I-") for tag in tags)


def recognise(tags: Sequence[Any], path: Array, edges: Array) -> Scheme | None:
    """The scheme that tagged sequences follow, if any."""
    if not spells_spans(tags):
        return None
    names: list[SchemeName] = ["iob2", "iob1"]
    if any(_parse(tag)[0] in "ES" for tag in tags):
        words = set(tags) <= set("BMES") or any(tag[0] == "M" for tag in tags)
        names = ["bmes" if words else "bioes"]
    best = min((Scheme(name, tags) for name in names), key=lambda one: one.slips(path, edges))
    # Bare letters may be grades or states that only look like a scheme; B-PER is no accident.
    labelled = any(_parse(tag)[1] for tag in tags)
    return best if labelled or best.slips(path, edges) <= _SLIPS * (path >= 0).sum() else None
