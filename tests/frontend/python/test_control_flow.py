"""Python itself is the oracle: each kernel also runs as an ordinary function."""

import random

import numpy as np
import pytest

from tests.frontend.python.harness import error_kinds, execute, outcome, report, run

KERNELS = {
    "range forms": """
def k(out, x, n):
    for i in range(n, -1, -2):
        out[0] = out[0] * 3 + i
    for i in range(2, n):
        out[1] += i
    for i in range(x[0], x[1], x[2]):
        out[2] += i
    for i in range(x[1], x[0], -x[2]):
        out[3] += i
    for i in reversed(range(1, n, 3)):
        out[4] = out[4] * 10 + i
    out[5] = len(range(x[0], x[1], x[2])) + len(range(n, 0))
""",
    "the loop variable outlives the loop and may be assigned": """
def k(out, x, n):
    i = -1
    for i in range(n):
        out[0] += i
        i += 100
        n = 2
    out[1] = i
    for i in range(0):
        pass
    out[2] = i
""",
    "else clauses": """
def k(out, x, n):
    for wanted in range(8):
        for v in x:
            if v == wanted:
                out[wanted] = 1
                break
        else:
            out[wanted] = 2
            if wanted == 6:
                break
    while n > 0:
        n -= 2
    else:
        out[8] = n
""",
    "tuples and lists": """
OFFSETS = [(-1, 0), (1, 0), (0, -1), (0, 1)]
def k(out, x, n):
    for j, (dy, dx) in enumerate(OFFSETS, 1):
        if x[j] == 2:
            continue
        if j > n - 4:
            break
        out[j] = dy * 10 + dx
    for step in [4, 2, 1][::-1]:
        out[0] = out[0] * 10 + step
    for j in range(4):
        dy, dx = OFFSETS[j]
        out[5] = out[5] * 7 + dy - dx + OFFSETS[-1 - j][0]
    first, *middle, last = x[0], x[1], x[2], x[3]
    out[6] = first + middle[1] * last + (x[0], x[1], 5)[n % 3] + sum((1, 2) * 2 + (n,))
""",
    "a long table is not unrolled": """
TABLE = tuple(range(0, 30000, 3))
def k(out, x, n):
    for i, v in enumerate(TABLE):
        if v > 40 * n:
            break
        out[0] += v * i
""",
    "zip and enumerate": """
def k(out, x, n):
    for i, (a, b) in enumerate(zip(x, x[3:])):
        out[i] = a * b
    for w, v in zip((1, 2, 3, 4, 5, 6, 7, 8, 9), x[n - 3:]):
        out[10] += w * v
    for v, j in zip(reversed(x), range(2, n)):
        out[11] = out[11] * 2 + v * j
""",
    "a value from the trip before": """
def k(out, x, n):
    for i in range(n):
        if i > 0:
            out[i] = x[i] - previous
        previous = x[i]
    out[0] = previous
""",
    "shortcuts guard their right side": """
def k(out, x, n):
    i = 0
    while i < len(x) and x[i] != 99:
        i += 1
    out[0] = i
    out[1] = n > 100 and x[n * 100] > 0
    out[2] = n < 100 or 1 // (n - n) > 0
    out[3] = (n - n) or x[1] or 5
    out[4] = x[1] and n
    out[5] = 0 <= i < len(x) < x[i]
    out[6] = x[i] if i < len(x) else -1 if n else -2
    out[7] = not (n and x[0] > 100)
""",
    "assignment expressions": """
def k(out, x, n):
    i, v = 0, 0
    while i < n and (v := x[i]) != 7:
        out[i] = v
        i += 1
    out[9] = v
    if (twice := 2 * n) > 3:
        out[10] = twice
""",
    "membership": """
def k(out, x, n):
    for i in range(n):
        out[i] = (i in (1, 4)) + 2 * (i not in x) + 4 * (i in range(6, 1, -2)) + 8 * (i in {0, n - 1})
    out[9] = ((x[0], n) < (x[0], 9)) + 2 * ((1, n) == (1, 7)) + 4 * ((1, n) >= (1, 7, 0))
""",
    "helpers": """
def find(x, wanted, missing=-1):
    for i in range(len(x)):
        if x[i] == wanted:
            return i
    return missing
def order(a, b):
    if a > b:
        return b, a
    return a, b
def total(*terms, scale=1):
    return scale * sum(terms)
def twice(f, v):
    return f(f(v))
def power(v, e):
    return 1 if e == 0 else v * power(v, e - 1)
def spin(v):
    while True:
        v = v * 3 % 17
        if v < 3:
            return v
def k(out, x, n):
    out[0], out[1] = find(x, 7), find(x, wanted=99, missing=n)
    out[2], out[3] = order(x[1], x[0])
    out[4] = total(*order(n, 1), 3, scale=2)
    out[5] = twice(lambda v: v * n + 1, 2) + twice(abs, -n)
    out[6] = power(n, 3) + spin(n)
""",
    "closures see the variable as it is now": """
def k(out, x, n):
    scale = 1
    def scaled(i, by=n):
        return x[i] * scale + by
    for i in range(n):
        out[i] = scaled(i)
        if i % 2:
            scale += 1
""",
    "swaps": """
def k(out, x, n):
    a, b = 0, 1
    src, dst = x[:6], out[6:]
    for _ in range(n):
        a, b = b, a + b
        for i in range(6):
            dst[i] = src[i] + src[i - 1]
        src, dst = dst, src
    out[0] = out[1] = a
    x[0], x[1] = x[1], x[0]
    out[2] = x[0]
    pair = (0, 0)
    for v in x:
        pair = (pair[1], max(pair[0], v))
    out[3], out[4] = pair
""",
    "generators and reductions": """
def k(out, x, n):
    out[0] = sum(x[i] * x[i + j] for i in range(3) for j in (1, 2) if i != j)
    out[1] = max(x[i] for i in range(4)) - min(x) + sum(x[2:n])
    out[2] = any(x[i] > 8 for i in range(3)) + 2 * all(x) + 4 * any(x[:0])
    out[3] = x.sum() + x[:4].prod() + x.max() + np.argmin(x) + x.argmax() + np.dot(x, x)
""",
    "generators that stop early, filter, or have a length known only at run time": """
def k(out, x, n):
    out[0] = any(x[i] > -99 for i in range(999)) + 2 * all(x[i] < -99 for i in (0, 999))
    out[1] = sum(x[i] for i in range(n)) + sum((v * w for v, w in zip(x, (1, 2, 3)) if v > 2), 100)
    out[2] = max(x[i] - i for i in range(n)) - min(v for v in x if v > 2)
    out[3] = sum(a * b for a in range(n) for b in range(a) if b != 1)
    for n in (1, 2):
        out[4] += sum(n for n in range(x[n] + 9)) + n * any(all(v > w for w in x[:n]) for v in x)
""",
    "values that may be None": """
def hit(v):
    if v > 3:
        return v, 2 * v
def first(pair, default=None):
    return default if pair is None else pair[0]
def k(out, x, n):
    best = None
    for i, v in enumerate(x):
        found = hit(v)
        if found is not None:
            a, b = found
            out[i] = a + b
        out[8] += (first(found) or 100) + (first(found) == 7) + (first(found) == best) + (not found)
        if best is None or v > best:
            best = v
    hit(0)
    best += 1
    out[9] = best
    row = x[2:] if n > 3 else None
    out[10] = -1 if row is None else row[0]
""",
    "text": """
BASES = b"ACGT"
def k(out, x, n):
    out[0] = BASES[n % 4] - ord("A") + len("abc") + (x.dtype == "int64") + (x.dtype == float)
""",
    "a name is reused with another type": """
def k(out, x, n):
    for i in range(n):
        t = x[i:]
        t = t[0]
        if t > 2:
            t = (t, 1)
            out[i] = t[0]
    t = 5
    out[9] = t
""",
    "named tuples, enums and settings": """
import collections, dataclasses, enum
Point = collections.namedtuple("Point", "x y")
ORIGIN = Point(3, 4)
SIZES = {"tile": 5, 2: 8}
MODE = "wrap"
class Cell(enum.IntEnum):
    ALIVE = 2
class Settings:
    width = 6
    def area(self, height):
        return self.width * height
settings = Settings()
def k(out, x, n):
    p = Point(x[0], y=n)
    if n > 2:
        p = Point(p.y, p.x)
    out[0] = p.x * ORIGIN.y - p[1]
    out[1] = SIZES["tile"] + SIZES[2] + (x[2] == Cell.ALIVE) * Cell.ALIVE.value + settings.area(n)
    if MODE == "clamp":
        out[2] = this_is_never_compiled
""",
}


def _arguments(n=7):
    return np.zeros(12, np.int64), np.array([3, 11, 2, 0, 7, 5, 1, 4], np.int64), n


@pytest.mark.parametrize("name", KERNELS)
def test_agrees_with_python(name):
    expected = _arguments()
    execute(KERNELS[name])["k"](*expected)
    assert expected[0].any()
    np.testing.assert_array_equal(run(KERNELS[name], *_arguments()), expected[0])


class RandomKernel:
    """Nests every kind of jump in every kind of loop."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def value(self, depth=2):
        if depth == 0 or self.random.random() < 0.3:
            return self.random.choice(
                ["a", "b", "c", "n", "1", "2", "5", "x[a % 8]", "row[b % 2]", "p[0]", "p[1]"]
            )
        left, right = self.value(depth - 1), self.value(depth - 1)
        forms = [f"{left} {op} {right}" for op in ("+", "-", "^", "or", "and")]
        return f"({self.random.choice([*forms, f'{left} if {self.test(0)} else {right}'])})"

    def test(self, depth=1):
        simple = (
            f"{self.value(depth)} % {self.random.choice('234')} {self.random.choice(['==', '!=', '<'])} 1"
        )
        return (
            f"{simple} {self.random.choice(['and', 'or'])} {self.test(0)}"
            if depth and self.random.random() < 0.4
            else simple
        )

    def block(self, depth, in_loop, calls):
        lines = [
            line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop, calls)
        ]
        if self.random.random() < 0.3:
            lines.append(self.random.choice(["break", "continue"] * 2 * in_loop + [f"return {self.value()}"]))
        return [f"    {line}" for line in lines]

    def statement(self, depth, in_loop, calls):
        choose, name = self.random.choice, self.random.choice("abc")
        if depth == 0 or self.random.random() < 0.4:
            simple = [
                f"{name} = {self.value()} % 101",
                f"{name} += {choose('123')}",
                "a, b, c = b, c, a",
                f"p = (p[1], {self.value()} % 101)",
                f"row = x[{name} % 6:]",
                f"log[0] = (log[0] * 31 + {self.value()}) % 1000003",
            ]
            return [choose(simple + [f"{name} = helper(log, x, {name}) % 101"] * calls)]
        self.loops += 1
        fuel = f"fuel{self.loops}"
        head = choose(
            [
                *[[f"if {self.test()}:"]] * 4,
                [f"for {name} in range({self.value(1)} % 4):"],
                [f"for {name} in (3, {self.value(1)}):"],
                [f"for {name} in row[:2]:"],
                [f"{fuel} = 3", f"while {fuel} and ({self.test()}):", f"    {fuel} -= 1"],
                [f"{fuel} = 3", "while True:", f"    {fuel} -= 1", f"    if not {fuel}: break"],
            ]
        )
        lines = head + self.block(depth - 1, in_loop or not head[0].startswith("if"), calls)
        return lines + ["else:", *self.block(depth - 1, in_loop, calls)] * (self.random.random() < 0.4)

    def function(self, name, depth, calls):
        body = [f"    {line}" for _ in range(3) for line in self.statement(depth, False, calls)]
        start = [f"def {name}(log, x, n):", "    a, b, c, p, row = n, 1, x[1], (2, n), x"]
        return "\n".join([*start, *body, "    return a + 3 * b + 7 * c + p[0] + row[0]\n"])

    def source(self):
        return (
            self.function("helper", 1, False)
            + self.function("main", 3, True)
            + "def k(out, x):\n    t = cuda.grid(1)\n    out[t, 1] = main(out[t], x, t)\n"
        )


@pytest.mark.parametrize("seed", range(60))
def test_random_control_flow_agrees_with_python(seed):
    text, x = RandomKernel(seed).source(), _arguments()[1]
    main, expected = execute(text)["main"], np.zeros((8, 2), np.int64)
    for thread, row in enumerate(expected):
        row[1] = main(row, x, thread)
    np.testing.assert_array_equal(run(text, np.zeros_like(expected), x, block=8), expected, err_msg=text)


def test_an_unassigned_variable_is_reported_where_it_is_read():
    text = "def k(out, n):\n    if n > 0:\n        v = 1\n    out[0] = v\n"
    assert run(text, np.zeros(1), 1) == 1
    (finding,) = report(text, np.zeros(1), 0).errors
    assert (finding.kind, 4 in finding.lines) == ("uninitialized-read", True)


def test_a_helpers_variable_does_not_survive_between_calls():
    text = """
def last_positive(v):
    for _ in range(2):
        if v > 0:
            found = v
    return found
def k(out, x):
    for i in range(2):
        out[i] = last_positive(x[i])
"""
    assert error_kinds(text, np.zeros(2), np.array([1.0, -1.0])) == {"uninitialized-read"}


def test_a_missing_return_matters_only_when_it_is_reached():
    text = "def f(v):\n    if v > 0:\n        return v\ndef k(out, v):\n    out[0] = f(v)\n"
    assert run(text, np.zeros(1), 3) == 3
    assert error_kinds(text, np.zeros(1), -3) == {"assertion"}


def test_a_shortcut_discards_an_undefined_value():
    text = """
def k(out, n):
    spare = cuda.local.array(1, int32)
    v = spare[0]
    if n > 0 and v > 0:
        out[0] = 1
    if n == 0 or v > 0:
        out[0] = 2
"""
    assert run(text, np.zeros(1), 0) == 2


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("assert n > 0", "n > 0"),
        ("assert n > 0, 'n must be positive'", "n must be positive"),
        ("if n == 0: raise ValueError('empty')", "ValueError: empty"),
        ("out[0] = max(i for i in range(n))", "has no items"),
        ("for i in range(0, 4, n): pass", "step of the range is zero"),
        ("out[0] = (n, n)[n + 2 - 3 * n]", "index is outside"),
    ],
)
def test_assertions(statement, message):
    text = f"def k(out, n):\n    {statement}\n"
    assert report(text, np.zeros(1), 1).ok
    (finding,) = report(text, np.zeros(1), 0).errors
    assert finding.kind == "assertion"
    assert message in str(finding)


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ('"i is", i, v, i > 0', "i is -3 2.500000 False\n"),
        ('"100%", uint64(2**64 - 1), sep="|", end=""', "100%|18446744073709551615"),
        ("(i, 1), 1 - 2j, None", "(-3, 1) (1.000000-2.000000j) None\n"),
        ('f"{i:4d}|{v:.2f}|{i:<4}|{255:04x}|{i:.1e}|{i}%"', "  -3|2.50|-3  |00ff|-3.0e+00|-3%\n"),
        ("cuda.blockDim", "(1, 1, 1)\n"),
        ("", "\n"),
    ],
)
def test_print(arguments, printed):
    assert outcome(f"def k(i, v):\n    print({arguments})\n", -3, np.float32(2.5)).printed == printed
