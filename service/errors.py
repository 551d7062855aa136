"""The faults that a caller can mend. The HTTP layer turns each into an RFC 9457 problem."""

import difflib
from collections.abc import Iterable


class Problem(Exception):
    """Its message names the cause, the place and the fix."""

    status = 400
    title = "Bad request"


class Unauthorized(Problem):
    status = 401
    title = "Key needed"


class Forbidden(Problem):
    status = 403
    title = "Forbidden"


class NotFound(Problem):
    status = 404
    title = "Not found"


class Conflict(Problem):
    status = 409
    title = "Conflict"


class TooLarge(Problem):
    status = 413
    title = "Too large"


class UnsupportedFormat(Problem):
    status = 415
    title = "Unsupported format"


class Invalid(Problem):
    status = 422
    title = "Invalid input"


class Busy(Problem):
    status = 429
    title = "Too many requests"


class Unavailable(Problem):
    status = 503
    title = "Unavailable"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name; or nothing."""
    folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word[:200].casefold(), folded, n=1)
    return f" Did you mean '{folded[nearest[0]]}'?" if nearest else ""


def listing(values: Iterable[object], most: int = 10) -> str:
    """Some values for a message: `'a', 'b' and 12 more`."""
    shown = list(values)
    text = ", ".join(repr(value)[:80] for value in shown[:most])
    return text + (f" and {len(shown) - most} more" if len(shown) > most else "")
