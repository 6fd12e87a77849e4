"""The few machine operations that Numba has no name for. LLVM picks each CPU's instructions."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

LANES = 64
_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR, _QUARTER = ir.VectorType(_BYTE, LANES), ir.VectorType(_BYTE, LANES // 4)
_IS_ARM = platform.machine().lower() in ("aarch64", "arm64")


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _load(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    address = _address(context, builder, array_type, array, index)
    return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=1)


def _compare(builder: Any, vector: Any, how: str, byte: Any) -> Any:
    lane = builder.insert_element(_VECTOR(None), builder.trunc(byte, _BYTE), _INT(0))
    lanes = builder.shuffle_vector(lane, lane, ir.Constant(ir.VectorType(_INT, LANES), None))
    return builder.icmp_unsigned(how, vector, lanes)


def _to_bits(builder: Any, hits: Any) -> Any:
    """Arm has no instruction for it, and adding pairs takes half as long as LLVM's own way."""
    if not _IS_ARM:
        return builder.bitcast(hits, _WORD)
    bits = builder.and_(builder.sext(hits, _VECTOR), _VECTOR([1 << n % 8 for n in range(LANES)]))
    places = (ir.VectorType(_INT, 16)(list(range(n, n + 16))) for n in range(0, LANES, 16))
    a, b, c, d = (builder.shuffle_vector(bits, bits, each) for each in places)
    shape = ir.FunctionType(_QUARTER, [_QUARTER, _QUARTER])
    add = cgutils.get_or_insert_function(builder.module, shape, "llvm.aarch64.neon.addp.v16i8")
    sums = builder.call(add, [builder.call(add, [a, b]), builder.call(add, [c, d])])
    words = builder.bitcast(builder.call(add, [sums, sums]), ir.VectorType(_WORD, 2))
    return builder.extract_element(words, _INT(0))


def _positions_of(_: Any, data: Any, at: Any, one: Any, other: Any) -> Any:
    """One bit for each of the 64 bytes from `at` that is `one` or `other`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _load(context, builder, signature.args[0], *args[:2])
        hits = (_compare(builder, vector, "==", byte) for byte in args[2:])
        return _to_bits(builder, builder.or_(*hits))

    return types.int64(data, types.int64, types.int64, types.int64), generate


def _special_positions(_: Any, data: Any, at: Any, one: Any, other: Any) -> Any:
    """`positions_of`, with the control characters too."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _load(context, builder, signature.args[0], *args[:2])
        hits = builder.or_(*(_compare(builder, vector, "==", byte) for byte in args[2:]))
        return _to_bits(builder, builder.or_(hits, _compare(builder, vector, "<", _WORD(32))))

    return types.int64(data, types.int64, types.int64, types.int64), generate


def _equal_positions(_: Any, data: Any, one: Any, other: Any) -> Any:
    """One bit for each of the 64 bytes from `one` that is the same as that from `other`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = (_load(context, builder, signature.args[0], args[0], at) for at in args[1:])
        return _to_bits(builder, builder.icmp_unsigned("==", *vectors))

    return types.int64(data, types.int64, types.int64), generate


def _count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


def _load_word(_: Any, data: Any, at: Any) -> Any:
    """The eight bytes from `at`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature.args[0], *args)
        return builder.load(builder.bitcast(address, _WORD.as_pointer()), align=1)

    return types.uint64(data, types.int64), generate


def _copy(_: Any, out: Any, at: Any, data: Any, start: Any, end: Any) -> Any:
    """Copy `data[start:end]` to `out[at:]`, and give the position after it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = _address(context, builder, signature.args[0], args[0], args[1])
        source = _address(context, builder, signature.args[2], args[2], args[3])
        size = builder.sub(args[4], args[3])
        cgutils.raw_memcpy(builder, target, source, size, 1)
        return builder.add(args[1], size)

    return types.int64(out, types.int64, data, types.int64, types.int64), generate


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]` from memory, and do not wait for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature.args[0], *args)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(fetch, [builder.bitcast(address, cgutils.voidptr_t), *map(_INT, (0, 3, 1))])

    return types.void(array, types.int64), generate


positions_of: Any = intrinsic(_positions_of)
special_positions: Any = intrinsic(_special_positions)
equal_positions: Any = intrinsic(_equal_positions)
count_bits: Any = intrinsic(_count_bits)
load_word: Any = intrinsic(_load_word)
copy: Any = intrinsic(_copy)
prefetch: Any = intrinsic(_prefetch)
lowest_bit: Any = numbers.trailing_zeros
