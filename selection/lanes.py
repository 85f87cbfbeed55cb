"""SIMD vectors for numba kernels, which LLVM maps to whatever the processor has: AVX-512, AVX2 or NEON.

numba vectorises single loops only, and cannot hold running totals in registers across a nest of them. Every lane runs
the same instructions, so a pixel's result does not depend on where it lies in a block, as it would with BLAS.

Vectors of one type and width take + - * / <= == > min and max. They exist in kernels alone. Offsets count items from
the start of a contiguous array, and no bounds are checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

# The lanes of `load` and `splat`. `loader` and `splatter` give other widths.
WIDTH = 32

# Untyped, because numba's own annotation makes callers pass the typing context too.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    """The numba type of a vector of `width` numbers or truths."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width))


def _compare(builder: Any, dtype: Any, relation: str, a: Any, b: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(relation, a, b)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(relation, a, b)


def _define(operation: Callable, emit: Callable[[Any, Any, Any, Any], Any], result: Any = None) -> None:
    """Give `operation` a meaning on two vectors of one type. `emit` takes the builder, that type and both."""

    def result_type(a: Any, b: Any) -> Any:
        return Lanes(result or a.dtype, a.width) if isinstance(a, Lanes) and a == b else None

    type_callable(operation)(lambda context: result_type)
    lower_builtin(operation, Lanes, Lanes)(
        lambda context, builder, signature, args: emit(builder, signature.args[0].dtype, *args)
    )


def _instruction(name: str) -> Callable[[Any, Any, Any, Any], Any]:
    return lambda builder, dtype, a, b: getattr(builder, f"f{name}" if isinstance(dtype, types.Float) else name)(a, b)


_define(operator.add, _instruction("add"))
_define(operator.sub, _instruction("sub"))
_define(operator.mul, _instruction("mul"))
_define(operator.truediv, _instruction("div"))
_define(operator.le, lambda builder, dtype, a, b: _compare(builder, dtype, "<=", a, b), types.boolean)
_define(operator.eq, lambda builder, dtype, a, b: _compare(builder, dtype, "==", a, b), types.boolean)
_define(operator.gt, lambda builder, dtype, a, b: _compare(builder, dtype, ">", a, b), types.boolean)
_define(min, lambda builder, dtype, a, b: builder.select(_compare(builder, dtype, "<", a, b), a, b))
_define(max, lambda builder, dtype, a, b: builder.select(_compare(builder, dtype, ">", a, b), a, b))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, width: int) -> Any:
    start = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype, width))
    return builder.bitcast(builder.gep(start, [offset]), vector.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


def _float_function(builder: Any, name: str, *vectors: Any) -> Any:
    """Call one of LLVM's functions of float32 vectors."""
    kind = vectors[0].type
    signature, name = ir.FunctionType(kind, [kind] * len(vectors)), f"llvm.{name}.v{kind.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def loader(width: int) -> Any:
    """A kernel function `load(array, offset)` that gives the `width` items from there."""

    def load(typing: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, array, args[0], args[1], width), align=1)

        return Lanes(array.dtype, width)(array, types.intp), emit

    return intrinsic(load)


def splatter(width: int, dtype: Any = None) -> Any:
    """A kernel function `splat(value)` that fills `width` lanes with the value, cast to any numba `dtype` given."""

    def splat(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
            return _shuffle(builder, builder.insert_element(empty, args[0], ir.IntType(32)(0)), [0] * width)

        return Lanes(dtype or value, width)(dtype or value), emit

    return intrinsic(splat)


load, splat = loader(WIDTH), splatter(WIDTH)


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector into an array from `offset`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector.width), align=1)

    return types.void(array, types.intp, Lanes(array.dtype, vector.width)), emit


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `mask` holds, and `b` in the rest."""
    return a(mask, a, a), lambda context, builder, signature, args: builder.select(*args)


@intrinsic
def widen(typing: Any, vector: Any, kind: Any) -> Any:
    """Truths or non-negative integers as a wider `kind`, such as np.int32 or np.float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convert = builder.uitofp if isinstance(kind.dtype, types.Float) else builder.zext
        return convert(args[0], context.get_value_type(signature.return_type))

    return Lanes(kind.dtype, vector.width)(vector, kind), emit


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The greatest of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        best = args[0]
        for step in (vector.width >> shift for shift in range(1, vector.width.bit_length())):
            other = _shuffle(builder, best, [lane ^ step for lane in range(vector.width)])
            best = builder.select(_compare(builder, vector.dtype, ">", best, other), best, other)
        return builder.extract_element(best, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of `mask`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.width)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def truths(typing: Any, word: Any) -> Any:
    """A mask of 64 lanes whose lane i is bit i of an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return Lanes(types.boolean, 64)(types.int64), emit


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of an integer that is not zero."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c of float32 vectors, in one instruction where the processor has it."""
    return a(a, a, a), lambda context, builder, signature, args: _float_function(builder, "fmuladd", *args)


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    """The root of a float32 vector's magnitude, since rounding can leave a squared distance a hair below zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _float_function(builder, "sqrt", _float_function(builder, "fabs", args[0]))

    return vector(vector), emit


@intrinsic
def power_of_two(typing: Any, exponent: Any) -> Any:
    """2 ** exponent of a float32 vector, to about its precision. Exponents are held within ±80: subnormals are slow."""
    series = np.polynomial.Chebyshev.interpolate(np.exp2, 5, domain=[-0.5, 0.5]).convert(kind=np.polynomial.Polynomial)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, integers = args[0], ir.VectorType(ir.IntType(32), exponent.width)

        def constant(value: float) -> Any:
            return ir.Constant(x.type, [float(value)] * exponent.width)

        for comparison, bound in ((">", constant(-80)), ("<", constant(80))):
            x = builder.select(builder.fcmp_ordered(comparison, x, bound), x, bound)
        # Adding this leaves the nearest whole number, with float32's exponent bias, in the lowest bits.
        shifter = constant(math.ldexp(1.5, 23) + 127)
        shifted = builder.fadd(x, shifter)
        fraction = builder.fsub(x, builder.fsub(shifted, shifter))
        result = constant(series.coef[-1])
        for coefficient in series.coef[-2::-1]:
            result = _float_function(builder, "fmuladd", result, fraction, constant(coefficient))
        whole = builder.shl(builder.bitcast(shifted, integers), ir.Constant(integers, [23] * exponent.width))
        return builder.fmul(result, builder.bitcast(whole, x.type))

    return exponent(exponent), emit
