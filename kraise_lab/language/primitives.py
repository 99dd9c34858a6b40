"""Reductions and scans across threads, written in the kernel language and inlined like any device function.

Every thread that has not ended must make the call. Where the compiler sees that none can have ended, each
guard depends on coordinates alone, and the raiser sees an ordinary tree.
"""

from typing import Any

from kraise_lab.language import device as cuda
from kraise_lab.language.dtypes import int64
from kraise_lab.language.symbols import Primitive, Symbol

_range_dim = Symbol("internal.range_dim")
_some_may_be_missing = Symbol("internal.some_may_be_missing")
_operation = Symbol("internal.operation")
_commutes = Symbol("internal.commutes")
_identity = Symbol("internal.identity")
_accumulator = Symbol("internal.accumulator")
_slot_for_each_thread = Symbol("internal.slot_for_each_thread")

_ALL_LANES = 0xFFFFFFFF


def _existing_shape() -> Any:
    """The part of this block that lies inside the ndrange."""
    return (
        min(cuda.blockDim.x, _range_dim(0) - cuda.blockIdx.x * cuda.blockDim.x),
        min(cuda.blockDim.y, _range_dim(1) - cuda.blockIdx.y * cuda.blockDim.y),
        min(cuda.blockDim.z, _range_dim(2) - cuda.blockIdx.z * cuda.blockDim.z),
    )


def _block_size() -> Any:
    return cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z


def _linear_index() -> Any:
    return cuda.threadIdx.x + cuda.blockDim.x * (cuda.threadIdx.y + cuda.blockDim.y * cuda.threadIdx.z)


def _rank_and_count() -> Any:
    """This thread's place among those of its block that make the call, and how many do."""
    if not _some_may_be_missing():
        width, height, depth = _existing_shape()
        return cuda.threadIdx.x + width * (
            cuda.threadIdx.y + height * cuda.threadIdx.z
        ), width * height * depth
    mine = _linear_index() // 32
    rank, count = int64(cuda.popc(cuda.ballot_sync(_ALL_LANES, True) & cuda.lanemask_lt())), 0
    for warp in range((_block_size() + 31) // 32):
        present = cuda.syncthreads_count(warp == mine)
        rank += present if warp < mine else 0
        count += present
    return rank, count


@Primitive
def block_reduce(value: Any, op: Any = "sum") -> Any:
    """Combine ``value`` over the block and give every thread the result.

    ``op`` is "sum", "min", "max" or an associative device function of two arguments.
    """
    combine = _operation(op)
    partial = _slot_for_each_thread(_accumulator(value, combine))
    rank, count = _rank_and_count()
    partial[rank] = value
    cuda.syncthreads()
    if _commutes(op):
        step = (1 << (64 - cuda.clz(_block_size() - 1))) >> 1
        while step > 0:
            if rank < step and rank + step < count:
                partial[rank] = combine(partial[rank], partial[rank + step])
            cuda.syncthreads()
            step >>= 1
    else:
        step = 1
        while step < _block_size():
            if rank & (2 * step - 1) == 0 and rank + step < count:
                partial[rank] = combine(partial[rank], partial[rank + step])
            cuda.syncthreads()
            step *= 2
    total = partial[0]
    cuda.syncthreads()  # The next call reuses the array.
    return total


@Primitive
def block_scan(value: Any, op: Any = "sum", exclusive: Any = False, identity: Any = None) -> Any:
    """Combine ``value`` over the block's threads up to this one, x fastest.

    An exclusive scan leaves the thread's own value out, and gives the first thread ``identity``.
    """
    combine = _operation(op)
    running = _accumulator(value, combine)
    prefix = _slot_for_each_thread(running)
    rank, _ = _rank_and_count()
    prefix[rank] = running
    cuda.syncthreads()
    step = 1
    while step < _block_size():
        if rank >= step:
            running = combine(prefix[rank - step], running)
        cuda.syncthreads()
        prefix[rank] = running
        cuda.syncthreads()
        step *= 2
    if exclusive:
        running = prefix[rank - 1] if rank > 0 else _identity(op, identity, running)
        cuda.syncthreads()
    return running


@Primitive
def warp_reduce(value: Any, op: Any = "sum") -> Any:
    """Combine ``value`` over the warp and give every lane the result."""
    combine = _operation(op)
    partial, lane = _accumulator(value, combine), _linear_index() & 31
    width, height, depth = _existing_shape()
    count = width * height * depth
    if _some_may_be_missing() or (cuda.blockDim.y * cuda.blockDim.z > 1 and count < _block_size()):
        return _reduce_with_holes(partial, combine, lane)
    for step in (16, 8, 4, 2, 1) if _commutes(op) else (1, 2, 4, 8, 16):
        other = cuda.shfl_down_sync(_ALL_LANES, partial, step)
        takes = lane < step if _commutes(op) else lane & (2 * step - 1) == 0
        if takes and _linear_index() + step < count:
            partial = combine(partial, other)
    return cuda.shfl_sync(_ALL_LANES, partial, 0)


def _reduce_with_holes(partial: Any, combine: Any, lane: Any) -> Any:
    lanes = int64(cuda.ballot_sync(_ALL_LANES, True))
    for step in (1, 2, 4, 8, 16):
        # Each run of `step` lanes agrees on its partial result, so any lane of the other run will do.
        others = lanes & ((1 << step) - 1 << ((lane ^ step) & -step))
        other = cuda.shfl_sync(_ALL_LANES, partial, 63 - cuda.clz(others or 1 << lane))
        if others:
            partial = combine(other, partial) if lane & step else combine(partial, other)
    return partial
