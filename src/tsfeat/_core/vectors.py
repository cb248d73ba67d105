"""Small arrays that live in vector registers, for numba kernels.

A value has shape (rows, LANES), with `rows` a compile-time constant. Operators work elementwise,
and broadcast scalars and single rows as numpy does. Each row is one portable LLVM vector, which
LLVM maps to AVX-512, AVX2, SSE or NEON. Nothing is reassociated, so sums have a fixed order.

A loop with many values to hold can work on `narrow` vectors, whose rows have only the first `WIDTH`
lanes, and so take one register each. In memory, rows are always `LANES` apart. Offsets count
elements from the start of a C-contiguous array, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
# numba keeps a cache for each set of features. No feature depends on the width.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = LANES if "+avx512f" in _FEATURES else LANES // 2
_I32 = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any, rows: int, lanes: int = LANES) -> None:
        self.dtype, self.rows, self.lanes = dtype, rows, lanes
        super().__init__(f"Vector({dtype}, {rows}, {lanes})")

    def of(self, dtype: Any = None, rows: int | None = None) -> "_Vector":
        return _Vector(dtype or self.dtype, rows or self.rows, self.lanes)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        row = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes)
        super().__init__(manager, vector, ir.ArrayType(row, vector.rows))


def _splat(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, lanes), None))


def _rows(context: Any, builder: Any, kind: Any, value: Any, like: _Vector) -> list[Any]:
    """Broadcast a scalar or a vector to the rows of `like`."""
    if isinstance(kind, _Vector):
        return [builder.extract_value(value, i % kind.rows) for i in range(like.rows)]
    return [_splat(builder, context.cast(builder, value, kind, like.dtype), like.lanes)] * like.rows


def _common(*kinds: Any) -> _Vector:
    vectors = [kind for kind in kinds if isinstance(kind, _Vector)]
    return vectors[-1].of(rows=max(vector.rows for vector in vectors))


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
        builder.module,
        ir.FunctionType(kind, [kind] * len(rows)),
        f"llvm.{name}.v{kind.count}f{bits}",
    )
    return builder.call(function, rows)


def _is_integer(row: Any) -> bool:
    return isinstance(row.type.element, ir.IntType)


def _define(symbols: list[Any], emit: Callable[..., Any], result: Any = None) -> None:
    def typer(a: Any, b: Any) -> _Vector | None:
        if not (isinstance(a, _Vector) or isinstance(b, _Vector)):
            return None
        return _common(a, b).of(result)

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


def _integers(row: Any) -> Any:
    return ir.VectorType(_I32, row.type.count)


@intrinsic
def count_where(_: Any, mask: Any, counts: Any) -> Any:
    """`counts + mask` in int32. A true mask is -1 in every bit, so this is one subtraction."""
    return counts(mask, counts), _elementwise(lambda b, m, n: b.sub(n, b.sext(m, n.type)))


@intrinsic
def keep_where(_: Any, mask: Any, a: Any) -> Any:
    """`where(mask, a, 0)` in float32, as a bitwise and, which is cheaper than a blend."""

    def emit(builder: Any, m: Any, x: Any) -> Any:
        bits = builder.and_(builder.sext(m, _integers(x)), builder.bitcast(x, _integers(x)))
        return builder.bitcast(bits, x.type)

    return _common(mask, a)(mask, a), _elementwise(emit)


@intrinsic
def nan_outside(_: Any, place: Any, size: Any) -> Any:
    """`where(0 <= place < size, 0, nan)`, from int32 to float32. A true mask's bits are a NaN."""

    def emit(builder: Any, p: Any, n: Any) -> Any:
        mask = builder.sext(builder.icmp_unsigned(">=", p, n), p.type)
        return builder.bitcast(mask, ir.VectorType(ir.FloatType(), p.type.count))

    return place.of(types.float32)(place, size), _elementwise(emit)


@intrinsic
def same_bits(_: Any, a: Any, b: Any) -> Any:
    """`a == b` in float32, but for NaN and -0. More of a processor's units can compare integers."""

    def emit(builder: Any, *rows: Any) -> Any:
        return builder.icmp_signed("==", *(builder.bitcast(row, _integers(row)) for row in rows))

    return _common(a, b).of(types.boolean)(a, b), _elementwise(emit)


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
    single = ir.VectorType(ir.FloatType(), a.lanes)
    convert = _elementwise(lambda b, x: (b.sitofp if _is_integer(x) else b.fptrunc)(x, single))
    return a.of(types.float32)(a), convert


@intrinsic
def to_float64(_: Any, a: Any) -> Any:
    """Convert from float32."""
    double = ir.VectorType(ir.DoubleType(), a.lanes)
    return a.of(types.float64)(a), _elementwise(lambda b, x: b.fpext(x, double))


@intrinsic
def both_signs(_: Any, a: Any) -> Any:
    """The rows of `a`, then those of `-a`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _rows(context, builder, a, values[0], a)
        return cgutils.pack_array(builder, rows + [builder.fneg(row) for row in rows])

    return a.of(rows=2 * a.rows)(a), lower


def _full(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = _rows(context, builder, signature.args[0], values[0], signature.return_type)
    return cgutils.pack_array(builder, rows)


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, rows: Any) -> Any:
    """A vector of the scalar's own type."""
    return _Vector(types.unliteral(value), rows.literal_value)(value, rows), _full


@intrinsic(prefer_literal=True)
def full_narrow(_: Any, value: Any, rows: Any) -> Any:
    return _Vector(types.unliteral(value), rows.literal_value, WIDTH)(value, rows), _full


def _pointers(context: Any, builder: Any, kind: Any, values: Any, count: int, step: int) -> Any:
    if kind.layout != "C":
        raise TypeError(f"Vector loads and stores need a C-contiguous array, not {kind}.")
    data = context.make_array(kind)(context, builder, values[0]).data
    start = builder.gep(data, [values[1]])
    return [builder.gep(start, [_I32(i * step)]) for i in range(count)]


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    like = signature.return_type
    row = ir.VectorType(context.get_data_type(like.dtype), like.lanes).as_pointer()
    pointers = _pointers(context, builder, signature.args[0], values, like.rows, LANES)
    rows = [builder.load(builder.bitcast(pointer, row), align=4) for pointer in pointers]
    return cgutils.pack_array(builder, rows)


def _store(builder: Any, row: Any, pointer: Any) -> None:
    builder.store(row, builder.bitcast(pointer, row.type.as_pointer()), align=4)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, rows: Any) -> Any:
    """Read `rows * LANES` consecutive elements."""
    return _Vector(array.dtype, rows.literal_value)(array, types.intp, rows), _load


@intrinsic(prefer_literal=True)
def load_narrow(_: Any, array: Any, offset: Any, rows: Any) -> Any:
    """As `load`, but only the first `WIDTH` lanes of each row."""
    return _Vector(array.dtype, rows.literal_value, WIDTH)(array, types.intp, rows), _load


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
            _store(builder, builder.extract_value(values[2], i), pointer)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), lower


@intrinsic
def store_rows(_: Any, array: Any, offset: Any, stride: Any, vector: Any) -> Any:
    """Write the rows `stride` elements apart."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target, at, apart, rows = values
        for i in range(vector.rows):
            (pointer,) = _pointers(context, builder, array, (target, at), 1, LANES)
            _store(builder, builder.extract_value(rows, i), pointer)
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
            for width in [width for width in (8, 4, 2, 1) if width < a.lanes]:
                swap = ir.Constant(_integers(row), [i ^ width for i in range(a.lanes)])
                row = emit(builder, row, builder.shuffle_vector(row, row, swap))
            return builder.extract_element(row, _I32(0))

        return (a.dtype if lanes else a.of(rows=1))(a), lower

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
