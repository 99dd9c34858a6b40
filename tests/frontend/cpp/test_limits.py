"""Huge, endless and mangled sources are refused, and the next one compiles."""

import contextlib
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import kraise_lab as kl
from kraise_lab.errors import Source
from kraise_lab.frontend import cpp
from kraise_lab.frontend.cpp import process
from tests.frontend.cpp import judges
from tests.frontend.cpp.support import compile_error, floats, kernel, run
from tests.samples import CASES, case

MACRO_BOMB = "#define A0 x[0]++;\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
CALL_BOMB = (
    "template <int N> __device__ void f(float* x) { if constexpr (N) { f<N - 1>(x); f<N - 1>(x); } }\n"
)

TOO_MUCH = {
    "bracket nesting": kernel("x[0] = " + "(" * 5000 + "1" + ")" * 5000 + ";"),
    "very deep nesting": kernel("x[0] = " + "!" * 200_000 + "x[1];"),
    "nested more than 150 deep": kernel(
        "".join(f"if (x[0] == {n}) return;" for n in range(200)) + "x[0] = 1;"
    ),
    "once its calls are inlined": kernel("f<40>(x);", CALL_BOMB),
    "maximum depth": kernel("f<0>();", "template <int N> __device__ void f() { f<N + 1>(); }\n"),
    "a thread has 524,288": kernel("float big[1 << 28];"),
    "the limit is 1,073,741,824": kernel("x[0] = big[0];", "__device__ float big[1L << 40];\n"),
    "clang gave up": kernel("#pragma clang __debug crash"),
}


@pytest.mark.timeout(60)
@pytest.mark.parametrize("words", TOO_MUCH)
def test_too_much_is_refused(words):
    assert words in str(compile_error(TOO_MUCH[words]))
    assert run(kernel("x[0] = 1;"), floats())[0][0] == 1


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    ("limit", "value", "words"), [("MAX_SECONDS", 0.5, "seconds"), ("MAX_BYTES", 150 << 20, "MiB")]
)
def test_a_macro_that_explodes_is_stopped(monkeypatch, limit, value, words):
    monkeypatch.setattr(process, limit, value)
    assert words in compile_error(kernel("A40", MACRO_BOMB)).message


def test_long_but_real_code_compiles():
    assert run(kernel("x[0] = " + " + ".join(["x[1]"] * 500) + ";"), floats(0, 1))[0][0] == 500
    cases = "".join(f"case {n}: x[1] = {2 * n}; break;" for n in range(200))
    assert run(kernel(f"switch (int(x[0])) {{ {cases} }}"), floats(177, 0))[0][1] == 354


def test_the_worker_is_started_again_if_it_dies():
    compiled = kl.compile("template <class T> " + kernel("x[0] = 2;", params="T* x"))
    process.worker().close()
    assert compiled[1, 1].replay(floats())[0][0] == 2


def test_threads_share_the_worker():
    def value(n):
        return run(kernel(f"x[0] = {n};"), floats())[0][0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(value, range(8))) == list(range(8))


def mutate(source, rng):
    tokens = re.findall(r"\w+|\s+|.", source)
    code = [position for position, token in enumerate(tokens) if token.strip()]
    position, other = rng.choice(code), tokens[rng.choice(code)]
    match rng.randrange(5):
        case 0:
            del tokens[position:]
        case 1:
            del tokens[position]
        case 2:
            tokens.insert(position, f" {other} ")
        case _:
            alike = [tokens[n] for n in code if tokens[n].isidentifier() == tokens[position].isidentifier()]
            tokens[position] = rng.choice(alike)
    return "".join(tokens)


def mutants(seed, count):
    rng = random.Random(seed)
    sources = [case(name).SOURCE for name in CASES if case(name).LANG == "cuda"]
    macros = (judges.FOLDER / "corner.h").read_text()
    for file in judges.ONE_THREAD:
        sources += re.findall(
            r"^namespace \w+ \{\n.*?^\}\n\}|^CORNER.*?^\}",
            (judges.FOLDER / f"{file}.cu").read_text(),
            re.M | re.S,
        )
    for _ in range(count):
        source = rng.choice(sources)
        yield macros * ("CORNER" in source) + mutate(source, rng)


def lower_every_kernel(source):
    """Whether all compiled. It raises nothing but our own errors."""
    with contextlib.suppress(kl.KraiseError):
        unit = cpp.parse(Source("<mutant>", source, "cuda"))
        return all(unit.kernel(name).lower_without_arguments() for name in unit.names)
    return False


def test_mangled_sources_give_only_our_own_errors():
    outcomes = [lower_every_kernel(source) for source in mutants(seed=0, count=80)]
    assert any(outcomes) and not all(outcomes)
