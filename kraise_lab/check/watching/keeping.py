"""Copies of the arguments, on which a watched block can run again after their owner has changed them."""

from __future__ import annotations

import mmap
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from kraise_lab.analysis.survey import survey_of
from kraise_lab.check.trace import Execution
from kraise_lab.check.tracing.recorder import Finished
from kraise_lab.check.watching.follower import OfOneBlock
from kraise_lab.ir import Address, Array, ArrayParam, Buffer, Program, Space, ops
from kraise_lab.ir.forms import Stored
from kraise_lab.simulate import Access

_PAGE = 1 << 12
_LARGE = 1 << 19
_BYTES_A_THREAD, _BYTES_A_STEP = 64, 4096
"""Copying so much takes less time than checking a thread of the launch, or a step of the block."""


def kept(execution: Execution, block: int, steps: int) -> Execution:
    """Of an array that dwarfs the launch, only the pages that the block touches are copied."""
    program, geometry, args = execution.program, execution.geometry, execution.args
    affordable = (
        _LARGE + _BYTES_A_THREAD * geometry.blocks * geometry.threads_per_block + _BYTES_A_STEP * steps
    )
    arrays = {n: param for n, param in enumerate(program.params) if isinstance(param, ArrayParam)}
    large = {
        param.buffer: n
        for n, param in arrays.items()
        if args[n].nbytes > affordable
        and args[n].flags.c_contiguous
        and not any(np.may_share_memory(args[n], args[other]) for other in arrays if other != n)
    }
    if not large or execution.is_whole or _looks_at_arguments(program):
        return execution.detached()
    touched = _Pages(block, large)
    with suppress(Finished):
        execution.run(touched, block)
        return execution.detached()  # The block never came to its end.
    return execution.detached(
        {n: _sparse_copy(args[n], touched.pages[buffer]) for buffer, n in large.items()}
    )


def _looks_at_arguments(program: Program) -> bool:
    """A reference shows what it refers to, though the kernel may never read that."""
    every = survey_of(program).ops
    references = (op for op in every if isinstance(op, ops.Reference))
    own = {op.result for op in references if op.buffer and op.buffer.space is not Space.GLOBAL}
    stored = (op.held for op in every if isinstance(op, ops.Record) and isinstance(op.form, Stored))
    return any(isinstance(address, Address) and address.ref not in own for address in stored)


class _Pages(OfOneBlock):
    def __init__(self, block: int, buffers: Mapping[Buffer, int]) -> None:
        super().__init__(block)
        self.pages: dict[Buffer, set[int]] = {buffer: set() for buffer in buffers}

    def watches(self, buffer: Buffer) -> bool:
        return buffer in self.pages

    def access(self, access: Access) -> None:
        offsets = access.offsets - access.start
        for ends in (offsets, offsets + access.width - 1):
            self.pages[access.buffer].update((ends // _PAGE).tolist())


def _sparse_copy(array: Array, pages: set[int]) -> Array:
    source, copy = array.reshape(-1).view(np.uint8), np.frombuffer(mmap.mmap(-1, array.nbytes), np.uint8)
    for page in pages:
        copy[page * _PAGE : (page + 1) * _PAGE] = source[page * _PAGE : (page + 1) * _PAGE]
    return copy.view(array.dtype).reshape(array.shape)
