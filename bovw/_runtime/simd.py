"""Vectors of float32, or of int32, for use inside kernels.

Numba vectorises long loops, but not the short fixed ones of a descriptor, and it cannot keep a
block of sums in registers. These few operations let a kernel say so itself. LLVM maps a vector of
any length onto the registers that the processor has.

`load` and `store` take a flat offset into a C-contiguous array and check no bounds, unless
NUMBA_BOUNDSCHECK=1 is set. The operations are listed at the end, each beside its meaning in NumPy,
which takes its place under NUMBA_DISABLE_JIT=1.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils, config
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # its own annotations count the parameter that Numba passes

_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()

# The longest vector of which four fit in registers with room left for their operands.
WIDE = 64 if "+avx512f" in _FEATURES else 16
# Whether one instruction multiplies pairs of bytes, which is then four times as quick as float32.
HAS_BYTE_PRODUCTS = "+avx2" in _FEATURES and not config.DISABLE_JIT  # type: ignore[attr-defined]

_FLAGS = ("contract", "reassoc", "nsz", "nnan")
_INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, lanes: int, dtype: Any = types.float32) -> None:
        self.lanes, self.dtype = lanes, dtype
        element = ir.FloatType() if dtype == types.float32 else ir.IntType(dtype.bitwidth)
        self.llvm = ir.VectorType(element, lanes)
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, kind.llvm)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Vector) -> Any:
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (offset, builder.add(offset, offset.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.bitcast(builder.gep(view.data, [offset]), vector.llvm.as_pointer())


def _has_vectors(array: Any) -> bool:
    return array.dtype in (types.float32, types.int32) and array.layout == "C"


def _widen(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(vector.llvm(ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.lanes)(None))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{values[-1].type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, fastmath=_FLAGS)


@intrinsic(prefer_literal=True)
def _load(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    if not (_has_vectors(array) and isinstance(lanes, types.IntegerLiteral)):
        return None
    vector = Vector(lanes.literal_value, array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], vector)
        return builder.load(address, align=4, typ=vector.llvm)

    return vector(array, types.intp, lanes), emit


@intrinsic
def _store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector), align=4)

    fits = _has_vectors(array) and array.dtype == vector.dtype
    return (types.void(array, types.intp, vector), emit) if fits else None


@intrinsic
def _store_bytes(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    small = Vector(vector.lanes, types.uint8)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        longs = builder.fptosi(args[2], ir.VectorType(_INT, vector.lanes))
        for comparison, limit in ((">", 0), ("<", 255)):
            limits = longs.type([limit] * vector.lanes)
            longs = builder.select(builder.icmp_signed(comparison, longs, limits), longs, limits)
        address = _address(context, builder, array, args[0], args[1], small)
        builder.store(builder.trunc(longs, small.llvm), address, align=1)

    fits = array.dtype == types.uint8 and array.layout == "C"
    return (types.void(array, types.intp, vector), emit) if fits else None


def _unary(operation: Callable[[Any, Any], Any], result: Any = None) -> Any:
    @intrinsic
    def apply(typing: Any, vector: Any) -> Any:
        return (result or vector)(vector), lambda _, builder, __, args: operation(builder, args[0])

    return apply


def _binary(operation: Callable[[Any, Any, Any], Any], result: Any = None) -> Any:
    """An operation on a vector and either another vector or a number."""

    @intrinsic
    def apply(typing: Any, vector: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return operation(builder, args[0], _widen(context, builder, args[1], other, vector))

        return (result or vector)(vector, other), emit

    return apply


def _first_equal(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("==", a, b), ir.IntType(a.type.count))
    return builder.zext(builder.cttz(bits, cgutils.false_bit), ir.IntType(64))


def _overload(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Vector) else None)


def _instruction(name: str) -> Any:
    return _unary(lambda builder, a: _call(builder, name, a.type, a))


def _choice(comparison: str) -> Any:
    return _binary(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)
    )


def _sum_lanes(builder: Any, a: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", a.type.element, a.type.element(0), a)


def _largest_lane(builder: Any, a: Any) -> Any:
    return _call(builder, "vector.reduce.fmax", a.type.element, a)


@intrinsic
def _add_product(typing: Any, sums: Any, vector: Any, factor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = _widen(context, builder, args[2], factor, vector)
        if vector.dtype == types.float32:
            return builder.fadd(args[0], builder.fmul(args[1], factors, flags=_FLAGS), flags=_FLAGS)
        products = _byte_products(builder, factors, args[1])
        total = builder.add(builder.bitcast(args[0], products.type), products)
        return builder.bitcast(total, sums.llvm)

    return sums(sums, vector, factor), emit


def _byte_products(builder: Any, unsigned: Any, signed: Any) -> Any:
    """Written in the form that LLVM turns into pmaddubsw, which saturates."""
    terms = []
    for first in (0, 1):
        a, b = (_alternate(builder, _split(builder, x, 8)[0], first) for x in (unsigned, signed))
        longs = ir.VectorType(_INT, a.type.count)
        terms.append(builder.mul(builder.zext(a, longs), builder.sext(b, longs)))
    sums = builder.add(*terms)
    for comparison, limit in ((">", -(2**15)), ("<", 2**15 - 1)):
        limits = longs([limit] * longs.count)
        sums = builder.select(builder.icmp_signed(comparison, sums, limits), sums, limits)
    return builder.trunc(sums, ir.VectorType(ir.IntType(16), longs.count))


def _split(builder: Any, vector: Any, bits: int) -> tuple[Any, Any]:
    """An int32 vector seen as narrower integers, and the type that has an int32 for each."""
    count = vector.type.count * 32 // bits
    narrow = builder.bitcast(vector, ir.VectorType(ir.IntType(bits), count))
    return narrow, ir.VectorType(_INT, count)


def _alternate(builder: Any, vector: Any, first: int) -> Any:
    lanes = list(range(first, vector.type.count, 2))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(lanes))(lanes))


def _pair_sums(builder: Any, vector: Any) -> Any:
    return builder.add(_alternate(builder, vector, 0), _alternate(builder, vector, 1))


@intrinsic
def _with_low_bits(typing: Any, vector: Any, mask: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        high = builder.not_(_widen(context, builder, args[1], mask, bits))
        kept = builder.and_(builder.bitcast(args[0], bits.llvm), high)
        return builder.bitcast(builder.or_(kept, args[2]), vector.llvm)

    return vector(vector, mask, bits), emit


@intrinsic
def _zeros_like(typing: Any, vector: Any) -> Any:
    return vector(vector), lambda *_: vector.llvm(None)


@intrinsic
def _as_floats(typing: Any, vector: Any) -> Any:
    floats = Vector(vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if vector == floats:
            return args[0]
        whole = _pair_sums(builder, builder.sext(*_split(builder, args[0], 16)))
        return builder.sitofp(whole, floats.llvm)

    return floats(vector), emit


@intrinsic
def _hamming(typing: Any, a: Any, b: Any) -> Any:
    signature = types.int64(types.uint64, types.uint64)
    return signature, lambda _, builder, __, args: builder.ctpop(builder.xor(*args))


def _operation(compiled: Any, plain: Callable[..., Any]) -> Any:
    return plain if config.DISABLE_JIT else compiled  # type: ignore[attr-defined]


load = _operation(_load, lambda array, at, lanes: array.flat[at : at + lanes])
store = _operation(_store, lambda array, at, a: array.put(range(at, at + len(a)), a))
# Into an array of uint8, rounded down and clipped.
store_bytes = _operation(_store_bytes, lambda array, at, a: store(array, at, a.clip(0, 255)))
sqrt = _operation(_instruction("sqrt"), np.sqrt)
absolute = _operation(_instruction("fabs"), np.abs)
total = _operation(_unary(_sum_lanes, types.float32), np.sum)
largest = _operation(_unary(_largest_lane, types.float32), np.max)
maximum = _operation(_choice(">"), np.maximum)
minimum = _operation(_choice("<"), np.minimum)
# Exactly rounded, unlike the operators, which may be fused and reordered.
divide = _operation(_binary(lambda builder, a, b: builder.fdiv(a, b)), np.divide)
# The first lane with that value, or the number of lanes.
find = _operation(_binary(_first_equal, types.int64), lambda a, b: [*(a == b), True].index(True))
zeros_like = _operation(_zeros_like, np.zeros_like)
# Floats whose bits under a mask are replaced by those of an int32 vector.
with_low_bits = _operation(
    _with_low_bits, lambda a, mask, bits: (a.view(np.int32) & ~np.int32(mask) | bits).view(a.dtype)
)
# Floats as they are, or the sum of the two int16 in each int32.
as_floats = _operation(_as_floats, lambda vector: vector)
# sums + vector * factor. An int32 holds four bytes here, which in `factor` are unsigned. In `sums`
# it holds two int16, which may wrap around, and each gets the products of two neighbouring bytes.
add_product = _operation(_add_product, lambda sums, vector, factor: sums + vector * factor)
# How many bits of two uint64 differ.
hamming = _operation(_hamming, lambda a, b: int(a ^ b).bit_count())

_overload(operator.add, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")
