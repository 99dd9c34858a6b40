"""Sources as people save and paste them give the same result, on the same lines."""

import codecs
import textwrap

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.loading import detect_language
from kraise_lab.loading.text import MAX_SOURCE

SOURCES = {
    "py": "# Größe, café\n\ndef größe(y):\n    i = cuda.threadIdx.x\n    y[i + 1] = i\n",
    "cu": "// Größe, café\n\n__global__ void k(int* y) {\n    int i = threadIdx.x;\n    y[i + 1] = i; }\n",
}
SAVED = {
    "utf-8": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "latin-1": lambda text: text.encode("latin-1"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "indented": lambda text: textwrap.indent(text, "    ").encode(),
    "non-breaking spaces": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode(),
}


def assert_same_kernel(kernel):
    assert kernel[1, 3].replay(np.zeros(4, np.int32))[0].tolist() == [0, 0, 1, 2]
    (finding,) = kernel[1, 4].check(np.zeros(4, np.int32)).errors
    assert (finding.kind, finding.lines) == ("out-of-bounds", (5,))


@pytest.mark.parametrize("extension", SOURCES)
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_however_it_is_saved(tmp_path, extension, save):
    path = tmp_path / "Übung 1" / f"ядро.{extension.upper()}"
    path.parent.mkdir()
    path.write_bytes(save(SOURCES[extension]))
    assert_same_kernel(kl.load(path))
    assert_same_kernel(kl.compile(path.read_bytes()))


def test_a_coding_line_is_obeyed():
    kernel = kl.compile("# coding: koi8-r\ndef ядро(y):\n    y[0] = 1\n".encode("koi8-r"))
    assert kernel.name == "ядро"


@pytest.mark.parametrize(
    "source",
    ["def k():\n    print(“hi”)\n", "__global__ void k() {\n    printf(“hi”);\n}\n"],
    ids=["py", "cu"],
)
def test_curly_quotes_are_named(source):
    with pytest.raises(kl.CompileError, match="curly") as caught:
        kl.compile(source)[1, 1].check()
    assert caught.value.line == 2


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("# like __global__ void k() {\ndef k(y): pass", "python"),
        ('"""Ported from\n__global__ void k(int* y) {\n"""\n@cuda.jit\ndef k(y): pass', "python"),
        ("/* Ported from\ndef k(y):\n*/\n__global__ void k(int* y) {}", "cuda"),
        ("/** Adds.\n @param y out\n @return\n */\n__global__ void k(int* y) {}", "cuda"),
        ("// def k(y):\nKERNEL void k(int* y) {\n}", "cuda"),
        ("def k(y)\n    y[0] = 1;", "python"),
        ("", "python"),
    ],
)
def test_the_language_is_detected(text, language):
    assert detect_language(text) == language


@pytest.mark.parametrize(
    "text",
    ["x" * (MAX_SOURCE + 1), "\0", "def k(y):\n    y[0] = \ud800\n", "/*" * 100_000, " " * 900_000],
    ids=len,
)
def test_what_is_no_source_is_refused(text):
    with pytest.raises(kl.CompileError):
        kl.compile(text)
