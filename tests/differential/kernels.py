"""Seeded, well-formed kernels with no race and one right answer.

Each thread owns its elements of an output, atomics on one array commute, and shared memory is written and
read in turns between barriers, which stand only where the whole block goes.
"""

import math
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from random import Random

import numpy as np

from tests.differential.arguments import INPUT_BOUND, Sample
from tests.differential.dialects import INTEGERS
from tests.differential.expressions import EXACT_UP_TO, USUAL_BOUND, Expressions, Variable

BLOCKS = [
    (1,),
    (7,),
    (16,),
    (32,),
    (32,),
    (33,),
    (48,),
    (64,),
    (64,),
    (96,),
    (8, 4),
    (5, 3),
    (16, 4),
    (4, 2, 4),
]
FULL_MASK = "0xFFFFFFFF"


def generate(seed, language=None):
    """Even seeds give Python and odd ones CUDA C++, unless the language is named."""
    return Generator(Random(seed), language or ("python", "cuda")[seed % 2]).sample()


class Generator(Expressions):
    def __init__(self, random, language):
        super().__init__(random, language)
        self.block = self.pick(*BLOCKS)
        self.grid = tuple(random.randint(1, 4 if len(self.block) == 1 else 2) for _ in self.block)
        self.width, self.blocks = math.prod(self.block), math.prod(self.grid)
        self.threads = self.width * self.blocks
        self.launch = {"grid": self.grid, "block": self.block}
        self.present = str(self.width)
        """How many threads of this block exist."""
        if len(self.block) == 1 and self.width > 1 and self.chance(0.2):
            self.threads -= random.randrange(1, self.width)
            self.launch = {"ndrange": self.threads, "block": self.block}
            self.present = f"min({self.width}, {self.threads} - b * {self.width})"
        self.whole = "grid" in self.launch
        n = self.threads
        self.sizes = [n, n, n, n, max(n - 3, 0), n + 5, 2 * n + 1, self.width, n // 2, self.pick(0, 1, 13)]
        self.outputs, self.functions, self.approximate = [], [], set()
        self.together = True
        """Whether every thread of the block comes here, and in the same iteration."""
        self.may_jump = False
        """Whether this is inside a loop that holds no barrier."""

    def sample(self):
        if self.chance(0.25):
            self.helper()
        self.coordinates()
        for _ in range(self.random.randint(0, 2)):
            self.scalar_argument()
        self.statements(self.random.randint(1, 4), depth=2)
        if self.chance(0.25):
            with self.w.block("if", self.condition()):
                self.w.do("return")
            self.together = False
            self.statements(1, depth=1)
        for variable in self.variables[-3:]:
            self.store(variable)
        if not self.outputs:
            self.store()
        self.functions.append(self.w.function("generated", None, self.declarations, self.w.lines))
        source = self.w.module(self.functions)
        return Sample(
            self.w.language, source, self.launch, self.bases, self.parameters, frozenset(self.approximate)
        )

    def helper(self):
        name, self.may_load = self.fresh("helper"), False
        self.variables = [Variable("p", "int32"), Variable("q", "int32")]
        with self.w.block("if", self.condition()):
            self.w.do(f"return {self.value('int32')}")
        self.w.do(f"return {self.value('int32')}")
        parameters = [("p", "int32", False), ("q", "int32", False)]
        self.functions.append(self.w.function(name, "int32", parameters, self.w.lines))
        self.w.lines, self.variables, self.may_load, self.helpers = [], [], True, [name]

    def coordinates(self):
        def linear(index, extent):
            axes = "xyz"[: len(self.block)]
            text = self.w.builtin(f"{index}.{axes[-1]}")
            for axis in reversed(axes[:-1]):
                text = (
                    f"({text}) * {self.w.builtin(f'{extent}.{axis}')} + {self.w.builtin(f'{index}.{axis}')}"
                )
            return text

        self.w.declare("t", "int32", linear("threadIdx", "blockDim"))
        self.w.declare("b", "int32", linear("blockIdx", "gridDim"))
        one_axis = self.python and len(self.block) == 1
        self.w.declare("i", "int32", "cuda.grid(1)" if one_axis else f"b * {self.width} + t")
        self.counters = ["t", "b", "i"]
        if len(self.block) == 2:
            for name, axis in (("col", "x"), ("row", "y")):
                block, extent, thread = (
                    self.w.builtin(f"{v}.{axis}") for v in ("blockIdx", "blockDim", "threadIdx")
                )
                self.w.declare(name, "int32", f"{block} * {extent} + {thread}")
                self.counters.append(name)

    def scalar_argument(self):
        type = self.pick("int32", "int64", "uint32", "float32", "float64", "bool")
        value = np.dtype(type).type(self.random.randint(0 if type[0] in "ub" else -3, 3))
        self.variables.append(Variable(self.scalar("a", type, value), type, INPUT_BOUND))

    @contextmanager
    def scope(self, block, together=False, counter=None):
        saved = list(self.variables), list(self.counters), self.together, self.may_jump
        self.together &= together
        self.counters += [counter] if counter else []
        with block:
            yield
        self.variables, self.counters, self.together, self.may_jump = saved

    def define(self, type, value, bound=USUAL_BOUND, special=False, mutable=False):
        variable = Variable(self.fresh("v"), type, bound, special and "float" in type, mutable)
        self.w.declare(variable.name, type, value)
        self.variables.append(variable)
        return variable

    def statements(self, count, depth):
        for _ in range(count):
            options = [self.declaration, self.assignment, self.assignment, self.store, self.atomic]
            options += [self.accumulation, self.pick(self.local_array, self.grid_stride, self.math_function)]
            if self.together:
                options += [
                    self.exchange,
                    self.pick(self.tree, self.scan, self.shared_bins, self.barrier_vote),
                ]
                options += [self.warp_operation] * 2 * (self.whole and self.width % 32 == 0)
            nested = [self.branch, self.loop] * 2 * (depth > 0)
            choice = self.pick(*options, *nested)
            choice(depth - 1) if choice in nested else choice()

    def declaration(self):
        type, special = self.pick(*self.types), self.chance(0.4)
        self.define(type, self.value(type, 3, special=special), special=special, mutable=True)

    def assignment(self):
        mutable = [variable for variable in self.variables if variable.mutable]
        if not mutable:
            return self.declaration()
        v = self.pick(*mutable)
        return self.w.do(f"{v.name} = {self.value(v.type, 2, v.bound, v.special)}")

    def branch(self, depth):
        uniform = self.chance(0.3)
        condition = self.pick("b % 2 == 0", "b > 0", "b != 1") if uniform else self.condition()
        for header in [("if", condition), ("else",)][: self.pick(1, 2)]:
            with self.scope(self.w.block(*header), together=uniform):
                self.statements(self.pick(1, 2), depth)
                if self.may_jump and self.chance(0.4):
                    self.w.do(self.pick("break", "continue"))

    def loop(self, depth):
        k, uniform = self.fresh("k"), self.chance(0.5)
        if uniform:
            trips = self.pick("0", "1", "3", "b + 1", self.scalar("n", "int32", np.int32(self.pick(0, 2, 5))))
        else:
            trips = self.pick("t % 4", "(i & 3) + 1", f"({self.value('int32', 1)} & 3)")
            trips = self.define("int32", trips).name
        style = self.pick("up", "up", "down", "while")
        if style == "while":
            self.w.declare(k, "int32", "0")
        block = self.w.block("while", f"{k} < {trips}") if style == "while" else None
        block = block or self.w.count(
            k, *((0, trips, self.pick(1, 1, 2)) if style == "up" else (trips, 0, -1))
        )
        with self.scope(block, together=uniform, counter=k):
            self.may_jump = not self.together
            if style == "while":
                self.w.do(f"{k} += 1")
            self.statements(self.pick(1, 2, 3), depth)

    def output(self, type):
        """An array, and the element of it that this thread owns."""
        known = [output for output in self.outputs if output[0].type == type]
        if known and self.chance(0.4):
            array, indices = self.pick(*known)
            if self.chance(0.3):
                array = self.bind(replace(array, name=self.fresh("alias")))
            return array, indices
        n, by = self.threads, self.w.quotient
        forms = [((n,), ["i"])] * 3 + [((self.pick(*self.sizes),), ["i"]), ((n,), [f"{n - 1} - i"])]
        forms += [((2 * n,), ["2 * i + 1"]), ((n + 2,), ["i + 2"]), ((n,), [f"(i + 3) % {n}"])]
        forms += [((self.blocks, self.width), ["b", "t"]), ((self.width, self.blocks), ["t", "b"])]
        forms += [((n // 3 + 1, 3), [f"i {by} 3", "i % 3"]), ((self.blocks, 1), ["b", "t"])]
        if len(self.block) == 2:
            columns, rows = (
                max(g * b - self.pick(0, 1, 3), 0) for g, b in zip(self.grid, self.block, strict=True)
            )
            forms += [((rows, columns), ["row", "col"]), ((columns, rows), ["col", "row"])] * 3
        if self.chance(0.08):
            order = self.array("order", "int32", (n,))
            order.view(self.bases[order.base])[:] = self.rng.permutation(n)
            forms = [((n,), [f"{order.name}[i]"])]
        shape, indices = self.pick(*forms)
        self.outputs.append((self.array("y", type, shape), indices))
        return self.outputs[-1]

    @contextmanager
    def owned(self, array, indices):
        tests = (f"{index} < {extent}" for index, extent in zip(indices, array.extents, strict=True))
        with self.w.block("if", f" {self.w.both} ".join(tests)):
            yield self.w.element(array.name, indices, array.extents)

    def store(self, variable=None):
        type = variable.type if variable else self.pick(*self.types)
        with self.owned(*self.output(type)) as element:
            value = variable.name if variable else self.value(type, 3, special=True)
            if type in INTEGERS and self.chance(0.4):
                self.w.do(f"{element} ^= {value}")
            elif type in ("float32", "float64", "complex64") and self.chance(0.3):
                self.w.do(f"{element} += {self.value(type, 1)}")
            else:
                self.w.do(f"{element} = {value}")

    def math_function(self):
        type = self.pick("float32", "float64")
        x = f"{self.value(type, 2, special=self.chance(0.3))} / {self.w.literal(type, 7)}"
        name = self.pick("exp", "sqrt", "sin", "cos", "tanh", "log", "atan", "erf", "log1p")
        x = f"{self.w.math('fabs', type, x)}" if name == "log1p" else x
        array = self.array("z", type, (self.threads,))
        self.approximate.add(array.base)
        self.w.do(f"{array.name}[i] = {self.w.math(name, type, x)}")

    def grid_stride(self):
        type, k = self.pick(*self.types), self.fresh("k")
        array = self.array("y", type, (self.pick(*self.sizes, 3 * self.threads + 2),))
        with self.scope(self.w.count(k, "i", array.extents[0], self.threads), counter=k):
            self.w.do(f"{array.name}[{k}] = {self.value(type, 2, special=True)}")

    def combiner(self, terms):
        """A type and an operation on it that are exact on so many terms, and whether to feed it NaN."""
        type = self.pick(
            *(t for t in self.types if t != "bool" and EXACT_UP_TO.get(t, math.inf) >= 9 * terms)
        )
        if type in INTEGERS:
            wide = "uint64" if self.python or "64" in type else "uint32"
            a, b = ("{0}", "{1}") if self.python else (self.w.cast(wide, "{0}"), self.w.cast(wide, "{1}"))
            forms = [
                self.w.cast(type, form) for form in (f"{a} + {b}", f"{a} + {b}", "{0} ^ {1}", "{0} | {1}")
            ]
        else:
            forms = ["{0} + {1}"] * 3
        if type in ("float32", "float64"):
            forms.append(self.w.math(self.pick("min", "max"), type, "{0}", "{1}"))
        if type in INTEGERS or type in ("float32", "float64"):
            forms.append(self.w.select("{0} > {1}", "{0}", "{1}"))
        special = self.chance(0.25)
        return type, self.pick(*forms).format, special

    def accumulation(self):
        trips, k = self.pick(0, 1, 4, 7, 16, 25), self.fresh("k")
        type, combine, special = self.combiner(trips + 1)
        total = self.fresh("total")
        self.w.declare(total, type, self.constant(type, 3))
        stop = self.pick(trips, trips, self.scalar("n", "int32", np.int32(trips)), f"min(t, {trips})")
        with self.scope(self.w.count(k, 0, stop), counter=k), ExitStack() as guard:
            if self.chance(0.3):
                guard.enter_context(self.w.block("if", self.condition()))
            term = self.define(type, self.value(type, 2, 9, special), 9, special)
            self.w.do(f"{total} = {combine(total, term.name)}")
        self.store(self.define(type, total, 9 * (trips + 1), special))

    def atomic(self):
        type = self.pick("int32", "int32", "uint32", "uint64", "float32", "float64")
        kinds = ["add", "add", "min", "max", "and", "or", "xor"] if type in INTEGERS else ["add"]
        array = self.array("bins", type, (self.pick(1, 1, 5, 16),))
        if type == "int32" and self.chance(0.15):
            # Whichever thread draws a ticket, the same value lands in the same place.
            array.view(self.bases[array.base])[:] = 0
            ticket, drawn = self.fresh("ticket"), self.array("drawn", type, (self.threads,))
            self.w.declare(ticket, type, self.w.atomic("add", array.name, 0, 1))
            with self.owned(drawn, [ticket]) as element:
                self.w.do(f"{element} = {ticket} * 3")
        else:
            index = self.index(array.extents[0], 2)
            self.w.do(self.w.atomic(self.pick(*kinds), array.name, index, self.value(type, 2, 9)))

    def local_array(self):
        type, name, size, k = self.pick(*self.types), self.fresh("mine"), self.pick(1, 3, 4), self.fresh("k")
        self.w.array("local", name, type, size)
        with self.scope(self.w.count(k, 0, size), counter=k):
            self.w.do(f"{name}[{k}] = {self.value(type, 1)}")
        if self.chance(0.5):
            self.w.do(f"{name}[{self.index(size, 1)}] = {self.value(type, 1)}")
        self.define(type, f"{name}[{self.index(size, 1)}]")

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
