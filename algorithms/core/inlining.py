"""Control over where LLVM copies a kernel's code."""

from typing import Any

from numba import types

from algorithms.core.intrinsics import intrinsic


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
