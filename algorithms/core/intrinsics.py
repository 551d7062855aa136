"""Machine operations that Numba has no name for. They can be called from kernels only."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

_I32 = ir.IntType(32)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation by a function that returns its signature and emits its LLVM code."""
    return cast(Callable[..., Any], _intrinsic(definition))


def element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `array.flat[index]`, for the first two arguments of an intrinsic."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [index])


@intrinsic
def reinterpret(_typing: Any, value: Any) -> Any:
    """The bits of a float as the signed integer of its width, or the reverse."""
    pairs = {types.float64: types.int64, types.float32: types.int32}
    target = (pairs | {integer: real for real, integer in pairs.items()})[value]

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(value), emit


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array.flat[index]` into the cache. An index out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = element_pointer(context, builder, signature, arguments)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, data = _I32(0), _I32(3), _I32(1)
        builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), read, keep, data])

    return types.void(array, index), emit


@intrinsic
def atomic_add(_typing: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to `array[index]` (int64) atomically, and return the value that it had."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, signature, arguments)
        return builder.atomic_rmw("add", pointer, arguments[2], "seq_cst")

    return types.int64(array, index, types.int64), emit


@intrinsic
def atomic_load(_typing: Any, array: Any, index: Any) -> Any:
    """Read `array[index]` (int64), and all that its last writer had written before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, signature, arguments)
        return builder.load_atomic(pointer, "acquire", 8, typ=ir.IntType(64))

    return types.int64(array, index), emit


@intrinsic
def yield_core(_typing: Any) -> Any:
    """Let another thread have this core."""

    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> None:
        kind = ir.FunctionType(_I32, [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])

    return types.void(), emit


@intrinsic
def wide_vectors(_typing: Any) -> Any:
    """Let the calling kernel use the widest vectors that the processor has (such as AVX-512)."""

    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> None:
        # llvmlite's attribute set accepts only keywords, so go around its check.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), emit
