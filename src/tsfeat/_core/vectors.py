"""Small arrays that live in vector registers, for numba kernels.

A value has shape (rows, LANES), with `rows` a compile-time constant. Operators work elementwise,
and broadcast scalars and single rows as numpy does. Each row is one portable LLVM vector, which
LLVM maps to AVX-512, AVX2, SSE or NEON. Nothing is reassociated, so sums have a fixed order.

Offsets count elements from the start of a C-contiguous array, and are not checked. numba's cache
does not watch this file: after editing it, delete the `__pycache__` folders.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_I32 = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any, rows: int) -> None:
        self.dtype, self.rows = dtype, rows
        super().__init__(f"Vector({dtype}, {rows})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        row = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES)
        super().__init__(manager, vector, ir.ArrayType(row, vector.rows))


def _splat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, LANES), None))


def _rows(context: Any, builder: Any, kind: Any, value: Any, like: _Vector) -> list[Any]:
    """Broadcast a scalar or a vector to the rows of `like`."""
    if isinstance(kind, _Vector):
        return [builder.extract_value(value, i % kind.rows) for i in range(like.rows)]
    return [_splat(builder, context.cast(builder, value, kind, like.dtype))] * like.rows


def _common(*kinds: Any) -> _Vector:
    vectors = [kind for kind in kinds if isinstance(kind, _Vector)]
    return _Vector(vectors[-1].dtype, max(vector.rows for vector in vectors))


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        like = _common(*signature.args)
        pairs = zip(signature.args, values, strict=True)
        operands = [_rows(context, builder, kind, value, like) for kind, value in pairs]
        return cgutils.pack_array(builder, [emit(builder, *r) for r in zip(*operands, strict=True)])

    return lower


def _llvm(name: str, builder: Any, *rows: Any) -> Any:
    kind = rows[0].type
    bits = 32 if isinstance(kind.element, ir.FloatType) else 64
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * len(rows)), f"llvm.{name}.v{LANES}f{bits}"
    )
    return builder.call(function, rows)


def _is_integer(row: Any) -> bool:
    return isinstance(row.type.element, ir.IntType)


def _define(symbols: list[Any], emit: Callable[..., Any], result: Any = None) -> None:
    def typer(a: Any, b: Any) -> _Vector | None:
        if not (isinstance(a, _Vector) or isinstance(b, _Vector)):
            return None
        like = _common(a, b)
        return _Vector(result or like.dtype, like.rows)

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        for pair in [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]:
            lower_builtin(symbol, *pair)(_elementwise(emit))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda b, x, y: getattr(b, name if _is_integer(x) else "f" + name)(x, y)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda b, x, y: (b.icmp_signed if _is_integer(x) else b.fcmp_ordered)(symbol, x, y)


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(_comparison(">")(builder, x, y), x, y)


def _smaller(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(_comparison("<")(builder, x, y), x, y)


_define([operator.add, operator.iadd], _arithmetic("add"))
_define([operator.sub, operator.isub], _arithmetic("sub"))
_define([operator.mul, operator.imul], _arithmetic("mul"))
_define([operator.truediv], _arithmetic("div"))
_define([operator.and_], lambda builder, x, y: builder.and_(x, y))
_define([operator.rshift], lambda builder, x, y: builder.lshr(x, y))
_define([operator.lt], _comparison("<"), types.boolean)
_define([operator.le], _comparison("<="), types.boolean)
_define([operator.gt], _comparison(">"), types.boolean)
_define([operator.ge], _comparison(">="), types.boolean)
_define([operator.eq], _comparison("=="), types.boolean)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the processor has it."""
    return _common(a, b, c)(a, b, c), _elementwise(lambda *args: _llvm("fmuladd", *args))


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """As `np.where`; at least one of `a` and `b` is a vector."""
    return _common(mask, a, b)(mask, a, b), _elementwise(lambda b, *rows: b.select(*rows))


_INTEGERS = ir.VectorType(_I32, LANES)


@intrinsic
def count_where(_: Any, mask: Any, counts: Any) -> Any:
    """`counts + mask` in int32. A true mask is -1 in every bit, so this is one subtraction."""
    return counts(mask, counts), _elementwise(lambda b, m, n: b.sub(n, b.sext(m, _INTEGERS)))


@intrinsic
def keep_where(_: Any, mask: Any, a: Any) -> Any:
    """`where(mask, a, 0)` in float32, as a bitwise and, which is cheaper than a blend."""

    def emit(builder: Any, m: Any, x: Any) -> Any:
        bits = builder.and_(builder.sext(m, _INTEGERS), builder.bitcast(x, _INTEGERS))
        return builder.bitcast(bits, x.type)

    return a(mask, a), _elementwise(emit)


@intrinsic
def same_bits(_: Any, a: Any, b: Any) -> Any:
    """`a == b` in float32, but for NaN and -0. More of a processor's units can compare integers."""

    def emit(builder: Any, *rows: Any) -> Any:
        return builder.icmp_signed("==", *(builder.bitcast(row, _INTEGERS) for row in rows))

    return _Vector(types.boolean, _common(a, b).rows)(a, b), _elementwise(emit)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _common(a, b)(a, b), _elementwise(_larger)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _common(a, b)(a, b), _elementwise(_smaller)


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return a(a), _elementwise(lambda *args: _llvm("fabs", *args))


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return a(a), _elementwise(lambda *args: _llvm("sqrt", *args))


@intrinsic
def to_float32(_: Any, a: Any) -> Any:
    """Convert from int32 or float64."""
    single = ir.VectorType(ir.FloatType(), LANES)
    convert = _elementwise(lambda b, x: (b.sitofp if _is_integer(x) else b.fptrunc)(x, single))
    return _Vector(types.float32, a.rows)(a), convert


@intrinsic
def to_float64(_: Any, a: Any) -> Any:
    """Convert from float32."""
    double = ir.VectorType(ir.DoubleType(), LANES)
    return _Vector(types.float64, a.rows)(a), _elementwise(lambda b, x: b.fpext(x, double))


@intrinsic
def both_signs(_: Any, a: Any) -> Any:
    """The rows of `a`, then those of `-a`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _rows(context, builder, a, values[0], a)
        return cgutils.pack_array(builder, rows + [builder.fneg(row) for row in rows])

    return _Vector(a.dtype, 2 * a.rows)(a), lower


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, rows: Any) -> Any:
    """A vector of the scalar's own type."""
    like = _Vector(types.unliteral(value), rows.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, _rows(context, builder, value, values[0], like))

    return like(value, rows), lower


def _pointers(context: Any, builder: Any, kind: Any, values: Any, count: int, step: int) -> Any:
    if kind.layout != "C":
        raise TypeError(f"Vector loads and stores need a C-contiguous array, not {kind}.")
    data = context.make_array(kind)(context, builder, values[0]).data
    start = builder.gep(data, [values[1]])
    row = ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer()
    found = [builder.gep(start, [_I32(i * step)]) for i in range(count)]
    return found if step == 1 else [builder.bitcast(pointer, row) for pointer in found]


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, rows: Any) -> Any:
    """Read `rows * LANES` consecutive elements."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _pointers(context, builder, array, values, rows.literal_value, LANES)
        return cgutils.pack_array(builder, [builder.load(p, align=4) for p in pointers])

    return _Vector(array.dtype, rows.literal_value)(array, types.intp, rows), lower


@intrinsic(prefer_literal=True)
def spread(_: Any, array: Any, offset: Any, rows: Any) -> Any:
    """Read `rows` consecutive elements, and fill a row with each."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _pointers(context, builder, array, values, rows.literal_value, 1)
        return cgutils.pack_array(builder, [_splat(builder, builder.load(p)) for p in pointers])

    return _Vector(array.dtype, rows.literal_value)(array, types.intp, rows), lower


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for i, pointer in enumerate(_pointers(context, builder, array, values, vector.rows, LANES)):
            builder.store(builder.extract_value(values[2], i), pointer, align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), lower


@intrinsic
def store_rows(_: Any, array: Any, offset: Any, stride: Any, vector: Any) -> Any:
    """Write the rows `stride` elements apart."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target, at, apart, rows = values
        for i in range(vector.rows):
            (pointer,) = _pointers(context, builder, array, (target, at), 1, LANES)
            builder.store(builder.extract_value(rows, i), pointer, align=4)
            at = builder.add(at, apart)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, vector), lower


def _reduction(emit: Callable[..., Any], *, lanes: bool) -> Any:
    def typer(_: Any, a: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            rows = _rows(context, builder, a, values[0], a)
            while len(rows) > 1:  # a tree, so that the steps overlap
                pairs = [rows[i : i + 2] for i in range(0, len(rows), 2)]
                rows = [reduce(lambda x, y: emit(builder, x, y), pair) for pair in pairs]
            if not lanes:
                return cgutils.pack_array(builder, rows)
            row = rows[0]
            for width in (8, 4, 2, 1):
                swap = ir.Constant(ir.VectorType(_I32, LANES), [i ^ width for i in range(LANES)])
                row = emit(builder, row, builder.shuffle_vector(row, row, swap))
            return builder.extract_element(row, _I32(0))

        return (a.dtype if lanes else _Vector(a.dtype, 1))(a), lower

    return intrinsic(typer)


max_of_rows = _reduction(_larger, lanes=False)
sum_of_rows = _reduction(_arithmetic("add"), lanes=False)
total = _reduction(_arithmetic("add"), lanes=True)
largest = _reduction(_larger, lanes=True)
smallest = _reduction(_smaller, lanes=True)


def aligned(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Return an empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.__array_interface__["data"][0] % 64
    return memory[start : start + size].view(dtype).reshape(shape)
