"""The few machine operations that Numba has no name for. LLVM picks each CPU's instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

LANES = 64
_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, LANES)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _compare(context: Any, builder: Any, signature: Any, args: Any, how: str) -> list[Any]:
    """The 64 bytes at the first two arguments, compared with each of the others."""
    address = _address(context, builder, signature.args[0], args[0], args[1])
    vector = builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=1)
    everywhere = ir.Constant(ir.VectorType(_INT, LANES), None)
    hits = []
    for byte in args[2:]:
        lane = builder.insert_element(_VECTOR(None), builder.trunc(byte, _BYTE), _INT(0))
        lanes = builder.shuffle_vector(lane, lane, everywhere)
        hits.append(builder.icmp_unsigned(how, vector, lanes))
    return hits


def _positions_of(_: Any, data: Any, at: Any, one: Any, other: Any) -> Any:
    """One bit for each of the 64 bytes from `at` that is `one` or `other`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        hits = _compare(context, builder, signature, args, "==")
        return builder.bitcast(builder.or_(*hits), _WORD)

    return types.int64(data, types.int64, types.int64, types.int64), generate


def _positions_below(_: Any, data: Any, at: Any, bound: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(_compare(context, builder, signature, args, "<")[0], _WORD)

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
positions_below: Any = intrinsic(_positions_below)
count_bits: Any = intrinsic(_count_bits)
load_word: Any = intrinsic(_load_word)
copy: Any = intrinsic(_copy)
prefetch: Any = intrinsic(_prefetch)
lowest_bit: Any = numbers.trailing_zeros
