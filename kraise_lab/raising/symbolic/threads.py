"""The axes that blocks and threads range over."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kraise_lab.ir import Geometry, ops
from kraise_lab.raising.algebra.linear import as_digits, linear, quotient, remainder, weighted
from kraise_lab.raising.algebra.logic import both, less
from kraise_lab.raising.algebra.rewrite import substitute
from kraise_lab.raising.algebra.tensors import Tensor
from kraise_lab.raising.algebra.terms import ZERO, Axis, Sum, Term, integer, walk


class Threads:
    """A dimension of length one has no axis."""

    def __init__(self, geometry: Geometry, joined: Collection[int] = ()) -> None:
        """Along a ``joined`` dimension one axis runs through the grid. Threads may then share nothing."""
        self.geometry = geometry
        self._block = _coordinates(geometry.grid, "b")
        self._thread = _coordinates(geometry.block, "t")
        blocks, threads = list(self._block), list(self._thread)
        for dim in sorted(joined):
            blocks[dim] = ZERO
            threads[dim] = place = Axis(geometry.range_dim[dim], "g" + "xyz"[dim])
            self._block[dim] = quotient(place, geometry.block[dim])
            self._thread[dim] = remainder(place, geometry.block[dim])
        self.block_axes = _axes(blocks)
        self.thread_axes = _axes(threads)
        self.axes = self.block_axes + self.thread_axes
        width, height, _ = geometry.block
        self.rank = weighted(zip((1, width, width * height), self._thread, strict=True))
        """A thread's position in its block."""
        self.warps = -(-geometry.threads_per_block // ops.WARP_SIZE)
        self.warp = quotient(self.rank, ops.WARP_SIZE)
        self.lane = remainder(self.rank, ops.WARP_SIZE)
        places = zip(geometry.block, self._block, self._thread, geometry.range_dim, strict=True)
        self.exists = both(*[less(weighted([(n, b), (1, t)]), integer(limit)) for n, b, t, limit in places])

    def coordinate(self, kind: ops.CoordinateKind, axis: int) -> Term:
        if kind in ("thread", "block"):
            return (self._thread if kind == "thread" else self._block)[axis]
        sizes = {
            "block_dim": self.geometry.block,
            "grid_dim": self.geometry.grid,
            "range_dim": self.geometry.range_dim,
        }
        return integer(sizes[kind][axis])

    def in_warp(self, lane: Term) -> Term:
        """The rank of another lane of this thread's warp."""
        return weighted([(1, self.rank), (-1, self.lane), (1, lane)])

    def at_rank(self, term: Term, rank: Term) -> Term:
        """The value of a term in another thread of the block."""
        return substitute(term, as_digits(rank, self.thread_axes))

    def among(self, term: Term) -> frozenset[Axis]:
        return frozenset(axis for axis in self.axes if axis in term.free)

    def joinable(self, tensors: Sequence[Tensor]) -> list[int]:
        """The dimensions along which these tensors need only a thread's place in the grid."""
        terms = list(walk(term for tensor in tensors for term in tensor.terms))
        operands = [*[term.args for term in terms], *[tensor.terms for tensor in tensors]]
        forms = [linear(term)[1] for term in terms if isinstance(term, Sum)]

        def go_together(block: Term, thread: Term, width: int) -> bool:
            return all((block in args) == (thread in args) for args in operands) and all(
                atoms.get(block, 0) == width * atoms.get(thread, 0) for atoms in forms
            )

        places = enumerate(zip(self._block, self._thread, self.geometry.block, strict=True))
        return [dim for dim, place in places if ZERO not in place[:2] and go_together(*place)]


def _coordinates(extents: Sequence[int], prefix: str) -> list[Term]:
    return [
        Axis(extent, prefix + name) if extent > 1 else ZERO
        for extent, name in zip(extents, "xyz", strict=True)
    ]


def _axes(coordinates: Sequence[Term]) -> tuple[Axis, ...]:
    return tuple(term for term in reversed(coordinates) if isinstance(term, Axis))
