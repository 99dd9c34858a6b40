"""Random expressions that have one right answer on every back end.

Integers take any value, and wrap: C++ does its arithmetic on them unsigned. Shifts are short and divisors
are neither 0 nor -1. Floats are whole numbers under a bound that their type holds exactly, so fusing and
reassociating change nothing. NaN and infinities join them only where no cast to an integer follows.
Quotients are inexact, but IEEE 754 fixes their last bit, which then reaches an integer, an index or a branch.
"""

import math
from dataclasses import dataclass

import numpy as np

from tests.differential.arguments import INPUT_BOUND, Array, edge_values, layout, random_values
from tests.differential.dialects import C_TYPES, DIALECTS, HALVES, INTEGERS

EXACT_UP_TO = {"bfloat16": 256, "float16": 2048, "float32": 2**24, "float64": 2**24}
EXACT_UP_TO |= {"complex64": 2**24, "complex128": 2**24}
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
USUAL_BOUND = 30
DIVISORS = [3, 7, 10, 41, 49]


@dataclass
class Variable:
    name: str
    type: str
    bound: int = USUAL_BOUND
    special: bool = False
    mutable: bool = False


class Expressions:
    def __init__(self, random, language):
        self.random = random
        self.rng = np.random.default_rng(random.getrandbits(64))
        self.w = DIALECTS[language]()
        self.python = language == "python"
        everything = [*C_TYPES, *(["complex64", "complex128"] if self.python else [])]
        self.types = [random.choice(["int32", "float32"]), *random.sample(everything, random.randint(0, 3))]
        self.bases, self.parameters, self.declarations = [], [], []
        self.inputs, self.variables, self.helpers = [], [], []
        self.counters = []
        """Small integers that are never negative: coordinates and loop counters."""
        self.sizes = []
        """Lengths that suit the launch."""
        self.may_load = True
        self.names = 0

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def scalar(self, stem, type, value):
        name = self.fresh(stem)
        self.parameters.append(value)
        self.declarations.append((name, type, False))
        return name

    def extent(self, array, axis, length):
        if self.python and self.chance(0.5):
            return f"{array}.shape[{axis}]"
        return self.scalar("n", "int32", np.int32(length)) if self.chance(0.6) else str(length)

    def array(self, stem, type, shape, special=False):
        name = self.fresh(stem)
        base_shape, view = layout(self.random, shape, strided=self.python)
        self.bases.append(random_values(self.rng, type, base_shape, special))
        extents = tuple(self.extent(name, axis, length) for axis, length in enumerate(shape))
        return self.bind(Array(name, type, shape, extents, len(self.bases) - 1, view, special))

    def bind(self, array):
        self.parameters.append(array)
        self.declarations.append((array.name, array.type, True))
        return array

    def input(self, type, special):
        known = [a for a in self.inputs if a.type == type and a.special <= special]
        if known and (self.chance(0.8) or len(self.inputs) > 4):
            return self.pick(*known)
        vectors = [a for a in known if len(a.shape) == 1 and a.shape[0] > 1]
        if vectors and self.chance(0.5):
            old = self.pick(*vectors)
            shape = (old.shape[0] - 1,)
            overlapping = Array(
                self.fresh("x"),
                type,
                shape,
                (str(shape[0]),),
                old.base,
                lambda b: old.view(b)[1:],
                old.special,
            )
            self.inputs.append(self.bind(overlapping))
        else:
            shape = (self.pick(*self.sizes), *([self.pick(1, 3, 4, 8, 17)] if self.chance(0.25) else []))
            self.inputs.append(self.array("x", type, shape, special and self.chance(0.5)))
        return self.inputs[-1]

    def affine(self):
        """A small integer, which may be negative."""
        a, b = self.pick(*self.counters, "i"), self.pick(*self.counters)
        small, by = self.pick(1, 1, 2, 3, 4, 8, 16), self.w.quotient
        forms = [a, a, a, f"({a} + {small})", f"({a} - {small})", f"({a} * {small} + {b})", f"({a} + {b})"]
        forms += [f"({a} {by} {small})", f"({a} % {small})", f"({a} ^ {small})", f"({a} & {small})"]
        return self.pick(*forms, f"({self.pick(*self.sizes)} - 1 - {a})", f"({a} >> 1)", f"({a} - {b})")

    def divisor(self, type):
        """From 1 to 49: a constant, an argument, the same element for all threads, or each one's own."""
        value = self.pick(*DIVISORS)
        match self.pick("constant", "argument", "element", "own") if self.may_load else "constant":
            case "argument":
                kind = self.pick("int32", "float32")
                return self.w.cast(type, self.scalar("d", kind, np.dtype(kind).type(value)))
            case "element" if all((array := self.input("int32", False)).shape):
                first = self.w.element(array.name, ["0"] * len(array.shape), array.extents)
                return self.w.cast(type, f"({first} & 23) * 2 + 3")
            case "own":
                return self.w.cast(type, f"({self.affine()} & 23) * 2 + 3")
        return self.w.literal(type, value)

    def quotient(self, depth):
        """An int32 that is never negative, and that shows the low bits of a rounded quotient."""
        type = self.pick("float32", "float32", *(type for type in self.types if "float" in type))
        whole = self.affine() if self.may_load and self.chance(0.5) else self.value("int32", depth)
        value = self.w.cast(type, f"({whole} & 127) + 128")
        for _ in range(self.pick(1, 1, 2)):
            value = f"({value} / {self.divisor(type)})"
        if type == "float64":
            return self.w.cast("int32", f"{self.w.cast('int64', f'{value} * {2.0**53}')} & 1048575")
        return self.w.cast("int32", f"{self.w.cast('float32', value)} * {self.w.literal('float32', 2**22)}")

    def index(self, extent, depth):
        """An index that is always inside an axis, which must not be empty."""
        match self.pick("clamp", "wrap", "wrap", "data" if depth > 0 else "wrap", "first"):
            case "clamp":
                return f"min(max({self.affine()}, 0), {extent} - 1)"
            case "wrap":
                return f"({self.pick(*self.counters)} + {self.pick(0, 1, 5, *self.counters)}) % {extent}"
            case "data" if self.chance(0.3):
                return f"{self.quotient(depth - 1)} % {extent}"
            case "data":
                return f"({self.value('int32', depth - 1)} & 1023) % {extent}"
        return "0"

    def load(self, type, depth, special):
        array = self.input(type, special)
        if all(array.shape) and self.chance(0.5):
            indices = [self.index(extent, depth) for extent in array.extents]
            return self.w.element(array.name, indices, array.extents)
        indices = [self.affine() for _ in array.shape]
        tests = [f"{index} >= 0" for index in indices if "-" in index]
        tests += [f"{index} < {extent}" for index, extent in zip(indices, array.extents, strict=True)]
        element = self.w.element(array.name, indices, array.extents)
        return self.w.select(f" {self.w.both} ".join(tests), element, self.constant(type, INPUT_BOUND))

    def constant(self, type, bound):
        if type in INTEGERS:
            return self.w.literal(type, self.pick(*edge_values(type), *range(10)))
        limit = min(bound, 5)
        return self.w.literal(type, self.pick(0, 1) if type == "bool" else self.random.randint(-limit, limit))

    def value(self, type, depth=2, bound=USUAL_BOUND, special=False):
        """An expression of exactly this type."""
        special = special and "float" in type
        if depth <= 0 or bound < 2 or self.chance(0.2):
            return self.leaf(type, depth, bound, special)
        if self.chance(0.12):
            a, b = (self.value(type, depth - 1, bound, special) for _ in range(2))
            return self.w.select(self.condition(depth - 1), a, b)
        if type == "bool":
            return self.condition(depth)
        if type in INTEGERS and self.chance(0.08):
            return self.w.cast(type, self.quotient(depth - 1))
        if type in INTEGERS:
            return self.w.cast(type, self.integer(type, depth - 1))
        return self.floating(type, depth - 1, min(bound, EXACT_UP_TO[type]), special)

    def leaf(self, type, depth, bound, special):
        exact = type not in EXACT_UP_TO
        usable = [v for v in self.variables if v.type == type and v.special <= special]
        usable = [variable for variable in usable if exact or variable.bound <= bound]
        if usable and self.chance(0.55):
            return self.pick(*usable[-4:]).name
        if self.may_load and (exact or bound >= INPUT_BOUND) and self.chance(0.75):
            return self.load(type, depth, special)
        if type in INTEGERS and self.may_load and self.chance(0.5):
            return self.w.cast(type, self.affine())
        return self.constant(type, bound)

    def integer(self, type, depth):
        others = [other for other in self.types if other in INTEGERS or other == "bool"]
        a = self.value(type, depth)
        b = self.value(self.pick(type, type, *others), depth)
        wide = "uint64" if "64" in type else "uint32"
        unsigned = (lambda e: e) if self.python else (lambda e: self.w.cast(wide, e))
        short = f"({self.value('int32', depth)} & 7)"
        match self.pick("wrap", "wrap", "wrap", "bits", "shift", "divide", "order", "float", "unary", "call"):
            case "wrap":
                return f"{unsigned(a)} {self.pick('+', '+', '-', '*')} {unsigned(b)}"
            case "bits":
                return f"{a} {self.pick('&', '|', '^')} {b}"
            case "shift":
                return self.pick(f"{unsigned(a)} << {short}", f"{a} >> {short}", f"{a} >> 3")
            case "divide":
                divisor = self.pick(f"({short} + 1)", f"(-2 - {short})", "3", "4", "-7")
                return f"{a} {self.pick(self.w.quotient, '%')} {divisor}"
            case "order":
                return f"{self.pick('min', 'max')}({a}, {self.value(type, depth)})"
            case "float":
                return self.w.cast("int32", self.real(depth, special=False))
            case "call" if self.helpers:
                return f"{self.pick(*self.helpers)}({self.w.cast('int32', a)}, {self.w.cast('int32', b)})"
        count = self.w.call(self.pick("popc", "clz", "brev"), self.w.cast("uint32", a))
        return self.pick(f"~{a}", f"-{unsigned(a)}", count, b)

    def real(self, depth, special, bound=USUAL_BOUND):
        """A float32 or a float64, made from any of the kernel's float types."""
        type = self.pick("float32", *(type for type in self.types if type in EXACT_UP_TO))
        value = self.value(type, depth, bound, special)
        if "complex" in type:
            return f"{value}.{self.pick('real', 'imag')}"
        return self.w.cast("float32", value) if type in HALVES else value

    def floating(self, type, depth, bound, special):
        def operand(limit):
            return self.value(type, depth, limit, special)

        match self.pick("add", "add", "multiply", "multiply", "order", "convert", "unary"):
            case "add":
                return f"({operand(bound // 2)} {self.pick('+', '+', '-')} {operand(bound // 2)})"
            case "multiply":
                root = math.isqrt(bound // 2 if "complex" in type else bound)
                return f"({operand(root)} * {operand(root)})"
            case "order" if type in ("float32", "float64"):
                return self.w.math(self.pick("min", "max"), type, operand(bound), operand(bound))
            case "convert" if bound >= 3:
                small = f"{self.value('int32', depth)} & 3"
                return self.w.cast(type, self.pick(small, self.real(depth, special, bound)))
            case "unary" if type in ("float32", "float64"):
                return self.w.math("fabs", type, operand(bound))
        return f"(-{operand(bound)})"

    def condition(self, depth=1):
        if depth > 0 and self.chance(0.3):
            a, b = self.condition(depth - 1), self.condition(depth - 1)
            return self.pick(f"({a} {self.w.both} {b})", f"({a} {self.w.either} {b})", self.w.negate(a))
        if depth > 0 and self.chance(0.1):
            return f"({self.quotient(depth - 1)} % 3 == 0)"
        type, comparison = self.pick(*self.types), self.pick(*COMPARISONS)
        if self.may_load and self.chance(0.5):
            return f"({self.affine()} {comparison} {self.pick(0, 1, 2, 5, 16, *self.sizes, self.affine())})"
        if type == "bool":
            return self.leaf(type, depth - 1, USUAL_BOUND, special=False)
        if type in INTEGERS:
            return f"({self.value(type, depth - 1)} {comparison} {self.value(type, depth - 1)})"
        return f"({self.real(depth - 1, special=True)} {comparison} {self.real(depth - 1, special=True)})"
