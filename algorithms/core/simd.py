"""Explicit vectors, for kernels that must keep their sums in registers.

A vector is 64 bytes wide unless a constant `lanes` says otherwise. It is generic LLVM code, which
is split to fit whatever registers the processor has; but a loop takes it apart, lane by lane, if
the lanes are not a power of two. Vectors take `+ - * /`, integer ones `+ - * & | ^ << >>`, and a
comparison gives a vector of booleans; a scalar operand is repeated.
Arrays must be C-contiguous, and are addressed by flat index. All of this is for kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import lower_builtin, models, register_model, type_callable

from algorithms.core.intrinsics import element_pointer, intrinsic

_BITS = 512
_FEATURES = numba.config.CPU_FEATURES
#: The bytes in each row of a matrix product's tile, such that six rows of sums stay in registers.
TILE_BYTES = (
    256
    if "+avx512bw" in (codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES)
    else 64
)
_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.real = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


def _vector(dtype: Any, lanes: Any) -> Vector:
    if lanes is not None and not isinstance(lanes, types.IntegerLiteral):
        raise numba.TypingError("The number of lanes must be a constant.")
    dtype = types.unliteral(dtype)
    return Vector(dtype, _BITS // dtype.bitwidth if lanes is None else lanes.literal_value)


def _repeat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.VectorType(scalar.type, lanes)(None)
    first = builder.insert_element(empty, scalar, _I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_I32, lanes)(None))


def _operands(context: Any, builder: Any, kinds: Any, values: Any, target: Vector) -> list[Any]:
    """The values as vectors, with each scalar among them repeated."""
    return [
        value
        if isinstance(kind, Vector)
        else _repeat(builder, context.cast(builder, value, kind, target.dtype), target.lanes)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _common(*kinds: Any) -> Vector | None:
    """The one vector type among operands that are otherwise scalars."""
    vectors = [kind for kind in set(kinds) if not isinstance(kind, types.Number)]
    return vectors[0] if len(vectors) == 1 and isinstance(vectors[0], Vector) else None


def _call(builder: Any, name: str, kind: Vector, result: Any, *values: Any, **options: Any) -> Any:
    """Call one of LLVM's operations; `name` has `{}` where it spells the vector's type."""
    spelled = name.format(f"v{kind.lanes}{'f' if kind.real else 'i'}{kind.dtype.bitwidth}")
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{spelled}")
    return builder.call(function, values, **options)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Vector) -> Any:
    if numba.config.BOUNDSCHECK:
        size = context.make_array(signature.args[0])(context, builder, arguments[0]).nitems
        first = context.cast(builder, arguments[1], signature.args[1], types.intp)
        for index in (first, builder.add(first, _I64(kind.lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, size)
    pointer = element_pointer(context, builder, signature, arguments)
    return builder.bitcast(pointer, context.get_value_type(kind).as_pointer())


@intrinsic
def load(_typing: Any, array: Any, index: Any, lanes: Any = None) -> Any:
    """The vector that starts at `array.flat[index]`."""
    kind = _vector(array.dtype, lanes)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, kind), align=1)

    return kind(array, index, lanes or types.none), emit


@intrinsic
def load_first(_typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Like `load`, but only the first `count` lanes are read, and the rest are zero."""
    kind = _vector(array.dtype, None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(kind)
        pointer = element_pointer(context, builder, signature, arguments)
        positions = ir.VectorType(_I32, kind.lanes)(list(range(kind.lanes)))
        mask = builder.icmp_signed("<", positions, _repeat(builder, arguments[2], kind.lanes))
        values = builder.bitcast(pointer, vector.as_pointer()), _I32(1), mask, vector(None)
        return _call(builder, "masked.load.{}.p0", kind, vector, *values)

    return kind(array, index, types.int32), emit


@intrinsic
def store(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, starting at `array.flat[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(arguments[2], address, align=1)

    return types.void(array, index, Vector(array.dtype, vector.lanes)), emit


@intrinsic
def splat(_typing: Any, value: Any, lanes: Any = None) -> Any:
    """A scalar in every lane."""
    kind = _vector(value, lanes)

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _repeat(builder, arguments[0], kind.lanes)

    return kind(kind.dtype, lanes or types.none), emit


@intrinsic
def item(_typing: Any, array: Any, index: Any) -> Any:
    """The scalar `array.flat[index]`, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, Vector(array.dtype, 1))
        return builder.extract_element(builder.load(address, align=1), _I32(0))

    return array.dtype(array, index), emit


@intrinsic
def lane(_typing: Any, vector: Any, index: Any) -> Any:
    """One lane of a vector."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.intp), emit


@intrinsic
def slide(_typing: Any, earlier: Any, vector: Any) -> Any:
    """The vector moved up by one lane, with the last lane of `earlier` in its first."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        picks = list(range(vector.lanes - 1, 2 * vector.lanes - 1))
        return builder.shuffle_vector(*arguments, ir.VectorType(_I32, vector.lanes)(picks))

    return vector(vector, vector), emit


@intrinsic
def convert(_typing: Any, vector: Any, dtype: Any) -> Any:
    """The same lanes as another type of number, such as `np.float32`."""
    source, target = vector, Vector(dtype.dtype, vector.lanes)
    wider = target.dtype.bitwidth > source.dtype.bitwidth
    if source.real:
        name = ("fpext" if wider else "fptrunc") if target.real else "fptosi"
    elif source.dtype.signed:
        name = "sitofp" if target.real else "sext" if wider else "trunc"
    else:
        name = "uitofp" if target.real else "zext" if wider else "trunc"

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return getattr(builder, name)(arguments[0], context.get_value_type(target))

    return target(vector, dtype), emit


def _lanewise(kinds: tuple[Any, ...], operation: Callable[..., Any]) -> Any:
    """An intrinsic that applies `operation(builder, kind, *vectors)` to operands of one type."""
    kind = _common(*kinds)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _operands(context, builder, signature.args, arguments, signature.return_type)
        return operation(builder, kind, *vectors)

    return kind and (kind(*kinds), emit)


def _compare(builder: Any, kind: Vector, symbol: str, a: Any, b: Any) -> Any:
    if kind.real:
        return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)
    return (builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned)(symbol, a, b)


def _winner(symbol: str) -> Callable[..., Any]:
    return lambda builder, kind, a, b: builder.select(_compare(builder, kind, symbol, a, b), a, b)


def _fused(builder: Any, kind: Vector, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "fmuladd.{}", kind, a.type, a, b, c)


@intrinsic
def fma(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c for floats, in one instruction where the processor has one."""
    return _lanewise((a, b, c), _fused)


def _pair_products(builder: Any, kind: Vector, a: Any, b: Any) -> Any:
    halves, wide = (ir.VectorType(ir.IntType(width), 2 * kind.lanes) for width in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (a, b)))
    picks = (a.type(list(range(start, 2 * kind.lanes, 2))) for start in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, pick) for pick in picks))


@intrinsic
def pair_dot(_typing: Any, a: Any, b: Any) -> Any:
    """Read each int32 lane as two int16, and give a₀·b₀ + a₁·b₁: one instruction on x86."""
    return _lanewise((a, b), _pair_products)


@intrinsic
def minimum(_typing: Any, a: Any, b: Any) -> Any:
    """`a if a < b else b` in each lane."""
    return _lanewise((a, b), _winner("<"))


@intrinsic
def maximum(_typing: Any, a: Any, b: Any) -> Any:
    """`a if a > b else b` in each lane."""
    return _lanewise((a, b), _winner(">"))


@intrinsic
def select(_typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a if mask else b` in each lane."""
    kind = _common(a, b)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kinds, target = signature.args[1:], signature.return_type
        choices = _operands(context, builder, kinds, arguments[1:], target)
        return builder.select(arguments[0], *choices)

    return kind and (kind(mask, a, b), emit)


@intrinsic
def bits(_typing: Any, mask: Any) -> Any:
    """A comparison's result as an integer, with lane 0 in the lowest bit."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), _I64)

    return types.int64(mask), emit


@intrinsic
def lowest_bit(_typing: Any, value: Any) -> Any:
    """The position of an integer's lowest set bit; 64 if it has none."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), emit


def _reduction(kind: Vector, operation: Callable[..., Any]) -> Any:
    """Fold a vector in halves. The order is fixed, so every processor gives the same result."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector, lanes = arguments[0], kind.lanes
        while lanes := lanes // 2:
            picks = (list(range(start, start + lanes)) for start in (0, lanes))
            orders = map(ir.VectorType(_I32, lanes), picks)
            halves = [builder.shuffle_vector(vector, vector, order) for order in orders]
            vector = operation(builder, kind, *halves)
        return builder.extract_element(vector, _I32(0))

    return kind.dtype(kind), emit


@intrinsic
def total(_typing: Any, vector: Any) -> Any:
    """The sum of the lanes, of which there must be a power of two."""
    return _reduction(vector, _arithmetic("fadd", "add", "add"))


@intrinsic
def smallest(_typing: Any, vector: Any) -> Any:
    return _reduction(vector, _winner("<"))


@intrinsic
def largest(_typing: Any, vector: Any) -> Any:
    return _reduction(vector, _winner(">"))


def _arithmetic(real: str, signed: str, unsigned: str) -> Callable[..., Any]:
    def operation(builder: Any, kind: Vector, a: Any, b: Any) -> Any:
        name = real if kind.real else signed if getattr(kind.dtype, "signed", False) else unsigned
        return getattr(builder, name)(a, b)

    return operation


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, kind, a, b: _compare(builder, kind, symbol, a, b)


def _define(function: Any, operation: Callable[..., Any], *, boolean: bool = False) -> None:
    """Teach Numba a binary operator on vectors."""

    def result(a: Any, b: Any) -> Vector | None:
        kind = _common(a, b)
        return Vector(types.boolean, kind.lanes) if kind and boolean else kind

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = next(kind for kind in signature.args if isinstance(kind, Vector))
        vectors = _operands(context, builder, signature.args, arguments, kind)
        return operation(builder, kind, *vectors)

    type_callable(function)(lambda _context: result)
    for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *pair)(emit)


# Python's name for each operator, then LLVM's for floats, signed and unsigned integers.
for _name, *_instructions in (
    ("add", "fadd", "add", "add"),
    ("sub", "fsub", "sub", "sub"),
    ("mul", "fmul", "mul", "mul"),
    ("truediv", "fdiv", "", ""),
    ("and", "", "and_", "and_"),
    ("or", "", "or_", "or_"),
    ("xor", "", "xor", "xor"),
    ("lshift", "", "shl", "shl"),
    ("rshift", "", "ashr", "lshr"),
):
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _form), _arithmetic(*_instructions))
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define(getattr(operator, _name), _comparison(_symbol), boolean=True)
