"""Which tensor holds each buffer, and in what element type."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kraise_lab.analysis.references import referents
from kraise_lab.ir import Buffer, DType, Space, Type, View, ops
from kraise_lab.raising.algebra.tensors import Blank, Input, Table, Tensor
from kraise_lab.raising.algebra.terms import Axis
from kraise_lab.raising.problem import Problem
from kraise_lab.raising.symbolic.threads import Threads


@dataclass(eq=False)
class Plane:
    """Flat memory of one element type, with a leading axis for each block or thread that has its own copy."""

    initial: Tensor
    owners: tuple[Axis, ...] = ()
    space: Space = Space.GLOBAL

    @property
    def type(self) -> Type:
        return self.initial.type

    @property
    def length(self) -> int:
        return self.initial.shape[-1]


def scalar_type(dtype: DType) -> Type | None:
    """The type of the numbers in an element, unless it is a struct."""
    if dtype.names is not None or dtype.subdtype is not None:
        return None
    return Type.of(np.empty(0, dtype).real.dtype)


class Storage:
    def __init__(self, problem: Problem, threads: Threads, carve: bool) -> None:
        """With ``carve``, shared memory that is used under several types has a plane for each."""
        program = problem.program
        self.referents = referents(program)
        self.views: dict[Buffer, View] = dict(
            zip([param.buffer for param in program.array_params], problem.layout.views, strict=True)
        )
        self.numbers = {buffer: number for number, buffer in enumerate(program.buffers)}
        """The value of a ref to each buffer."""
        self.arrays: dict[int, Plane] = {}
        self.carved: list[list[Plane]] = []
        self._planes: dict[tuple[Buffer, Type], Plane] = {}
        self._accesses: dict[Buffer, list[ops.Access]] = defaultdict(list)
        for op in program.body.walk():
            if isinstance(op, ops.Access):
                for buffer in self.referents[op.address.ref]:
                    self._accesses[buffer].append(op)
        for allocation, size in enumerate(problem.layout.sizes):
            self._add_argument(allocation, size)
        for buffer in program.buffers:
            if buffer not in self.views and self._accesses[buffer]:
                size = problem.geometry.shared_bytes if buffer.nbytes is None else buffer.nbytes
                self._add_declared(buffer, size, threads, carve)

    def plane(self, buffer: Buffer, type: Type) -> Plane:
        return self._planes[buffer, type]

    def written_in(self, operations: Iterable[object]) -> list[Plane]:
        writes = (op for op in operations if isinstance(op, ops.Store | ops.Atomic))
        return list(dict.fromkeys(plane for op in writes for plane in self.touched_by(op)))

    def touched_by(self, op: ops.Access) -> list[Plane]:
        return [self.plane(buffer, op.element) for buffer in self.referents[op.address.ref]]

    def _add_argument(self, allocation: int, size: int) -> None:
        members = {buffer: view for buffer, view in self.views.items() if view.allocation == allocation}
        steps = [n for view in members.values() for n in (view.offset, *view.strides)]
        type = self._common_type(members, math.gcd(size, *steps))
        plane = Plane(Input(next(iter(members)).name, type, [size // type.size]))
        self.arrays[allocation] = plane
        self._assign(members, plane)

    def _add_declared(self, buffer: Buffer, size: int, threads: Threads, carve: bool) -> None:
        owners = {Space.SHARED: threads.block_axes, Space.LOCAL: threads.axes}.get(buffer.space, ())

        def plane_of(type: Type) -> Plane:
            if buffer.data is not None:
                values = np.ascontiguousarray(buffer.data).reshape(-1).view(type.dtype)
                return Plane(Table(buffer.name, values), (), buffer.space)
            shape = [*(axis.extent for axis in owners), size // type.size]
            blank = Blank(buffer.name, type, shape)
            blank.is_local = buffer.space is Space.LOCAL
            return Plane(blank, owners, buffer.space)

        types = dict.fromkeys(op.element for op in self._accesses[buffer])
        if carve and len(types) > 1 and buffer.data is None:
            self.carved.append([plane_of(type) for type in types])
            self._planes.update({(buffer, plane.type): plane for plane in self.carved[-1]})
        else:
            self._assign([buffer], plane_of(self._common_type([buffer], 0 if buffer.data is None else size)))

    def _assign(self, buffers: Iterable[Buffer], plane: Plane) -> None:
        self._planes.update(
            {(buffer, op.element): plane for buffer in buffers for op in self._accesses[buffer]}
        )

    def _common_type(self, buffers: Iterable[Buffer], alignment: int) -> Type:
        """A type whose elements tile every access. Accesses of another type reinterpret its bits."""
        accesses = [op for buffer in buffers for op in self._accesses[buffer]]
        types = dict.fromkeys(op.element for op in accesses)
        declared = [type for buffer in buffers if (type := scalar_type(buffer.dtype))]
        size = math.gcd(alignment, *(type.size for type in types or declared or [Type.U8]))
        fitting = [type for type in (*types, *declared) if type.size == size]
        if len(types) <= 1 and fitting:
            return fitting[0]
        # Floats stay differentiable. Half floats and bools would not carry other bits unchanged.
        floats = [type for type in fitting if type in (Type.F32, Type.F64)]
        return (
            floats[0]
            if floats and all(type.size == size for type in types)
            else Type.integer(8 * size, False)
        )
