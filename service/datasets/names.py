"""Find the columns that a request, an option or a model names."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence

from service.datasets.cleaning import SPACES
from service.errors import Invalid, listing, suggestion


def folded(text: str) -> str:
    """What is left of a name when case, outer spaces and Unicode form are ignored."""
    return unicodedata.normalize("NFKC", text.strip(SPACES)).casefold()


def match_names(wanted: Iterable[str], given: Iterable[str]) -> dict[str, str]:
    """For each wanted name that is there, the given name that stands for it.

    That is the same name, or else the only one that differs just in case, outer spaces or Unicode
    form, provided that no other wanted name could claim it.
    """
    names, offered = list(wanted), set(given)
    absent = [name for name in names if name not in offered]
    spare = by_key(offered.difference(names), folded) if absent else {}
    loose = {name: spare[key] for key, name in by_key(absent, folded).items() if key in spare}
    return {name: loose.get(name, name) for name in names if name in offered or name in loose}


def absent(names: Sequence[str], given: Iterable[str], where: str) -> Invalid:
    return Invalid(
        f"{where} lacks the feature{'s' * (len(names) > 1)} {listing(names)}."
        f"{suggestion(names[0], given).replace('Did you mean', 'Is it misspelt as')}"
        " Give every feature; null or an empty cell is a missing value."
    )


def by_key(texts: Collection[str], key: Callable[[str], Hashable]) -> dict[Hashable, str]:
    """The texts by their keys, less those that have none or share one."""
    keys = [key(text) for text in texts]
    counts = Counter(keys)
    return {
        k: text for k, text in zip(keys, texts, strict=True) if counts[k] == 1 and k is not None
    }
