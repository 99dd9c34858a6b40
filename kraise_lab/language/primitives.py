"""Reductions and scans across threads, written in the kernel language and inlined like any device function.

Every guard depends on coordinates alone, so the checker and the raiser need no knowledge of them.
"""

from typing import Any

from kraise_lab.language import device as cuda
from kraise_lab.language.symbols import Primitive, Symbol

_range_dim = Symbol("internal.range_dim")
_operation = Symbol("internal.operation")
_commutes = Symbol("internal.commutes")
_identity = Symbol("internal.identity")
_accumulator = Symbol("internal.accumulator")
_slot_for_each_thread = Symbol("internal.slot_for_each_thread")

_ALL_LANES = 0xFFFFFFFF


def _living_shape() -> Any:
    """The part of this block that lies inside the ndrange."""
    return (
        min(cuda.blockDim.x, _range_dim(0) - cuda.blockIdx.x * cuda.blockDim.x),
        min(cuda.blockDim.y, _range_dim(1) - cuda.blockIdx.y * cuda.blockDim.y),
        min(cuda.blockDim.z, _range_dim(2) - cuda.blockIdx.z * cuda.blockDim.z),
    )


def _rank_and_count() -> Any:
    """This thread's place among the living threads of its block, and how many there are."""
    width, height, depth = _living_shape()
    return cuda.threadIdx.x + width * (cuda.threadIdx.y + height * cuda.threadIdx.z), width * height * depth


def _block_size() -> Any:
    return cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z


@Primitive
def block_reduce(value: Any, op: Any = "sum") -> Any:
    """Combine ``value`` over the block and give every thread the result. All threads must call it.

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
    """Combine ``value`` over the block's threads up to this one, x fastest. All threads must call it.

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


def _living_before(thread: Any) -> Any:
    """How many living threads of the block have a lower linear index."""
    width, height, depth = _living_shape()
    row, x = divmod(thread, cuda.blockDim.x)
    z, y = divmod(row, cuda.blockDim.y)
    in_plane = min(y, height) * width + (min(x, width) if y < height else 0)
    return min(z, depth) * width * height + (in_plane if z < depth else 0)


def _lane_of(rank: Any) -> Any:
    if cuda.blockDim.y * cuda.blockDim.z == 1:
        return rank & 31
    width, height, _ = _living_shape()
    row, x = divmod(rank, width)
    z, y = divmod(row, height)
    return (x + cuda.blockDim.x * (y + cuda.blockDim.y * z)) & 31


@Primitive
def warp_reduce(value: Any, op: Any = "sum") -> Any:
    """Combine ``value`` over the warp and give every lane the result. All its lanes must call it."""
    combine = _operation(op)
    partial = _accumulator(value, combine)
    rank, count = _rank_and_count()
    first = (
        cuda.threadIdx.x + cuda.blockDim.x * (cuda.threadIdx.y + cuda.blockDim.y * cuda.threadIdx.z)
    ) & -32
    end = min(first + 32, count)
    if cuda.blockDim.y * cuda.blockDim.z > 1:
        # The edge of an ndrange can leave holes in a warp. Ranks have none.
        first, end = _living_before(first), _living_before(first + 32)
    for step in (1, 2, 4, 8, 16):
        other = cuda.shfl_sync(_ALL_LANES, partial, _lane_of(min(rank + step, end - 1)))
        if (rank - first) & (2 * step - 1) == 0 and rank + step < end:
            partial = combine(partial, other)
    return cuda.shfl_sync(_ALL_LANES, partial, _lane_of(first))
