"""Control over how many copies of a kernel are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types

from algorithms.core.intrinsics import intrinsic

#: Any integer as a signed one of 64 bits. In a kernel, `int` would keep its type, and a callee is
#: compiled again for each type of integer and for each literal that it is given.
int64 = cast(Callable[[Any], int], np.int64)


@intrinsic
def keep_apart(_typing: Any) -> Any:
    """Stop the calling kernel from being folded into its callers.

    A kernel that an `inline` helper calls would always be. Each copy costs time to compile, and a
    tight loop inside a large function runs short of registers.
    """

    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> None:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")

    return types.void(), emit
