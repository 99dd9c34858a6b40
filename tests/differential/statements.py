"""Statements in which each thread works alone."""

import math
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from tests.differential.arguments import Array
from tests.differential.dialects import INTEGERS
from tests.differential.expressions import EXACT_UP_TO, USUAL_BOUND, Expressions, Variable


class Statements(Expressions):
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
        kinds = (
            ["add", "add", "min", "max", "and", "or", "xor", *["sub"] * ("32" in type)]
            if type in INTEGERS
            else ["add"]
        )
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

    def read_back(self):
        """Between two writes of its own element, a thread must see the first."""
        type = self.pick(*self.types)
        array = self.array("y", type, (self.threads,))
        alias = self.bind(replace(array, name=self.fresh("alias"))) if self.chance(0.5) else array
        with self.w.block("if", self.condition()):
            self.w.do(f"{array.name}[i] = {self.value(type)}")
        seen = self.define(type, f"{alias.name}[i]")
        self.w.do(f"{array.name}[i] = {self.value(type)}")
        self.store(seen)

    def overlapping_views(self):
        """Two arguments, one an element ahead of the other. A thread owns a pair of elements."""
        type, n = self.pick(*self.types), 2 * self.threads
        array = self.array("y", type, (n,))
        ahead = self.bind(
            Array(self.fresh("ahead"), type, (n - 1,), (), array.base, lambda b: array.view(b)[1:])
        )
        self.w.do(f"{ahead.name}[2 * i] = {self.value(type)}")
        self.w.do(f"{array.name}[2 * i] = {array.name}[2 * i + 1]")

    def recurrence(self):
        """Values that a loop hands on, one of them a trip late."""
        k = self.fresh("k")
        before, now = (self.define("int32", self.value("int32", 1), mutable=True).name for _ in range(2))
        with self.scope(self.w.count(k, 0, self.pick(1, 5, 20, "t % 5")), counter=k):
            following = self.define(
                "int32", self.pick(self.value("int32"), self.w.cast("int32", f"{before} ^ {k}"))
            )
            self.w.do(f"{before} = {now}")
            self.w.do(f"{now} = {following.name}")
        self.store(self.define("int32", before))

    def search(self):
        k, found = self.fresh("k"), self.define("int32", self.w.literal("int32", -1))
        with (
            self.scope(self.w.count(k, 0, self.pick(3, 12)), counter=k),
            self.w.block("if", self.condition()),
        ):
            self.w.do(f"{found.name} = {self.w.cast('int32', k)}")
            self.w.do("break")
        self.store(found)

    def retry_loop(self):
        """An atomic maximum, made of compare-and-swap."""
        array, w = self.array("bins", "int32", (self.pick(1, 7),)), self.w
        slot, mine = (
            self.define("int32", self.index(array.extents[0], 0)),
            self.define("int32", self.value("int32")),
        )
        seen, found = self.fresh("seen"), self.fresh("found")
        w.declare(seen, "int32", w.atomic("add", array.name, slot.name, 0))
        with w.block("while", f"{seen} < {mine.name}"):
            w.declare(found, "int32", w.atomic("cas", array.name, slot.name, seen, mine.name))
            w.do(f"{seen} = {w.select(f'{found} == {seen}', mine.name, found)}")
