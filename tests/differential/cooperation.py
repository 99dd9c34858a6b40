"""Statements in which the threads of a warp, a block or the grid work together."""

from tests.differential.dialects import C_TYPES, INTEGERS, dtype_of
from tests.differential.expressions import USUAL_BOUND
from tests.differential.statements import Statements

FULL_MASK = "0xFFFFFFFF"


class Cooperation(Statements):
    def barrier(self):
        self.w.do(self.w.call("syncthreads"))

    def tile(self, type, bound, special):
        name = self.fresh("tile")
        self.w.array("shared", name, type, self.width + self.pick(0, 0, 1))
        self.w.do(f"{name}[t] = {self.value(type, 2, bound, special)}")
        self.barrier()
        return name

    def exchange(self):
        type, special = self.pick(*self.types), self.chance(0.3)
        name = self.tile(type, USUAL_BOUND, special)
        for _ in range(self.pick(1, 2)):
            index = self.pick(f"{self.present} - 1 - t", self.index(self.present, 1))
            self.define(type, f"{name}[{index}]", special=special)
        self.barrier()

    def doubling(self, stop):
        s = self.fresh("s")
        self.w.declare(s, "int32", "1")
        return s, self.w.block("while", f"{s} < {stop}")

    def tree(self):
        type, combine, special = self.combiner(self.width)
        name = self.tile(type, 9, special)
        if self.chance(0.5):
            s, block = self.doubling(self.width)
            guard, step = f"t % (2 * {s}) == 0", f"{s} *= 2"
        else:
            s = self.fresh("s")
            self.w.declare(s, "int32", (1 << (self.width - 1).bit_length()) // 2)
            block, guard, step = self.w.block("while", f"{s} > 0"), f"t < {s}", f"{s} >>= 1"
        with block:
            with self.w.block("if", f"{guard} {self.w.both} t + {s} < {self.present}"):
                self.w.do(f"{name}[t] = {combine(f'{name}[t]', f'{name}[t + {s}]')}")
            self.barrier()
            self.w.do(step)
        total = self.define(type, f"{name}[0]", 9 * self.width, special)
        self.barrier()
        self.store(total)

    def scan(self):
        type, combine, special = self.combiner(self.width)
        name, new = self.tile(type, 9, special), self.fresh("new")
        s, block = self.doubling(self.width)
        with block:
            self.w.declare(new, type, f"{name}[t]")
            with self.w.block("if", f"t >= {s}"):
                self.w.do(f"{new} = {combine(f'{name}[t - {s}]', new)}")
            self.barrier()
            self.w.do(f"{name}[t] = {new}")
            self.barrier()
            self.w.do(f"{s} *= 2")
        self.store(self.define(type, f"{name}[t]", 9 * self.width, special))

    def shared_bins(self):
        type = self.pick("int32", "uint32", "float32")
        name, kind = self.tile(type, 3, False), self.pick("add", "max", "or") if type in INTEGERS else "add"
        self.w.do(self.w.atomic(kind, name, self.index(self.present, 2), self.value(type, 1, 3)))
        self.barrier()
        self.store(self.define(type, f"{name}[t]", 3 * self.width + 3))

    def barrier_vote(self):
        if not self.whole:
            return self.barrier()
        kind = self.pick("count", "and", "or")
        votes = self.w.call(f"syncthreads_{kind}", self.w.cast("int32", self.condition()))
        return self.define("int32", self.w.cast("int32", votes if kind == "count" else f"{votes} != 0"))

    def warp_operation(self):
        if self.chance(0.25):
            kind = self.pick("ballot", "any", "all")
            votes = self.w.call(f"{kind}_sync", FULL_MASK, self.condition())
            self.define("uint32", self.w.cast("uint32", votes if kind == "ballot" else f"{votes} != 0"))
        elif self.chance(0.4):
            self.warp_fold()
        else:
            type = self.pick("int32", "uint32", "int64", "float32", "float64")
            kind = self.pick("shfl", "shfl_up", "shfl_down", "shfl_xor")
            lane = self.pick(0, 1, 3, 16, 31, "(t * 5) % 32")
            width = [] if self.python else self.pick([], [], [8], [16])
            self.define(type, self.w.call(f"{kind}_sync", FULL_MASK, self.value(type), lane, *width))

    def warp_fold(self):
        type, combine, special = self.combiner(32)
        if type[-2:] not in ("32", "64") or "complex" in type:
            return
        total, other, kind = self.fresh("total"), self.fresh("other"), self.pick("xor", "down")
        self.w.declare(total, type, self.value(type, 2, 9, special))
        s, block = self.doubling(self.pick(32, 32, 8))
        with block:
            self.w.declare(other, type, self.w.call(f"shfl_{kind}_sync", FULL_MASK, total, s))
            self.w.do(f"{total} = {combine(total, other)}")
            self.w.do(f"{s} *= 2")
        self.store(self.define(type, total, 9 * 32, special))

    def through_global_memory(self):
        type = self.pick(*self.types)
        name = self.array("y", type, (self.threads,)).name
        self.w.do(f"{name}[i] = {self.value(type)}")
        self.barrier()
        self.store(self.define(type, f"{name}[b * {self.width} + {self.index(self.present, 1)}]"))
        self.barrier()

    def dynamic_tile(self):
        if "shared_bytes" in self.launch:
            return
        type, name = self.pick(*self.types), self.fresh("pool")
        self.launch["shared_bytes"] = self.width * dtype_of(type).itemsize
        if self.python:
            self.w.array("shared", name, type, 0)
        else:
            self.w.do(f"extern __shared__ {C_TYPES[type]} {name}[]")
        self.w.do(f"{name}[t] = {self.value(type)}")
        self.barrier()
        self.store(self.define(type, f"{name}[{self.index(self.present, 1)}]"))
        self.barrier()

    def transposed_tile(self):
        if not self.whole or self.width % 4:
            return
        type, name, rows, by = self.pick(*self.types), self.fresh("tile"), self.width // 4, self.w.quotient
        shape, at = ("({}, {})", "[{}, {}]") if self.python else ("{}][{}", "[{}][{}]")
        self.w.array("shared", name, type, shape.format(rows, self.pick(4, 5)))
        self.w.do(f"{name}{at.format(f't {by} 4', 't % 4')} = {self.value(type)}")
        self.barrier()
        self.store(self.define(type, name + at.format(f"t % {rows}", f"t {by} {rows}")))
        self.barrier()

    def double_buffer(self):
        """Which array a name refers to is decided at run time."""
        type, k, w = self.pick(*self.types), self.fresh("k"), self.w
        tiles = [self.tile(type, USUAL_BOUND, special=False) for _ in range(2)]
        old, new = self.fresh("old"), self.fresh("new")
        pointer = "" if self.python else f"{C_TYPES[type]}* "
        for name, tile in zip((old, new), tiles, strict=True):
            w.do(f"{pointer}{name} = {tile}")
        with self.scope(w.count(k, 0, self.pick(1, 2, 3, "b + 1")), together=True, counter=k):
            moved = f"{old}[{self.index(self.present, 0)}]"
            w.do(f"{new}[t] = {w.select(self.condition(0), moved, self.value(type, 1))}")
            self.barrier()
            w.do(
                f"{old}, {new} = {new}, {old}"
                if self.python
                else f"auto spare = {old}; {old} = {new}; {new} = spare"
            )
        self.store(self.define(type, f"{old}[t]"))

    def warp_exchange(self):
        type, name = self.pick(*self.types), self.fresh("tile")
        self.w.array("shared", name, type, self.width)
        self.w.do(f"{name}[t] = {self.value(type)}")
        self.w.do(self.w.call("syncwarp"))
        self.store(self.define(type, f"{name}[t ^ {self.pick(1, 5, 31)}]"))
        self.w.do(self.w.call("syncwarp"))

    def part_of_a_warp(self):
        mask, lanes = self.pick(("0x0000FFFF", "t % 32 < 16"), ("0xAAAAAAAA", "t % 2 == 1"))
        with self.scope(self.w.block("if", lanes)):
            value = self.value("int32", 1)
            shuffle = self.w.call("shfl_xor_sync", mask, value, self.pick(2, 6))
            votes = self.w.call("ballot_sync", mask, self.condition(0))
            equal = self.w.call("match_any_sync", mask, self.w.cast("int32", f"{value} & 3"))
            self.store(self.define("uint32", self.w.cast("uint32", self.pick(shuffle, votes, equal))))

    def across_the_grid(self):
        """At the top level only, where every block goes."""
        type = self.pick(*self.types)
        name = self.array("y", type, (self.threads,)).name
        self.w.do(f"{name}[i] = {self.value(type)}")
        self.w.do("cuda.cg.this_grid().sync()")
        self.store(self.define(type, f"{name}[{self.index(self.threads, 1)}]"))

    def last_block(self):
        """At the top level only. Whichever block finishes last reads what all the others wrote."""
        w, k = self.w, self.fresh("k")
        parts, tickets, total = (self.array("y", "int32", (n,)) for n in (self.blocks, 1, 1))
        tickets.view(self.bases[tickets.base])[:] = 0
        with self.scope(w.block("if", "t == 0")):
            w.do(f"{parts.name}[b] = {self.value('int32')}")
            w.do(w.call("threadfence"))
            with w.block("if", f"{w.atomic('add', tickets.name, 0, 1)} == {self.blocks - 1}"):
                w.do(w.call("threadfence"))
                with w.count(k, 0, self.blocks):
                    w.do(f"{total.name}[0] ^= {parts.name}[{k}]")
