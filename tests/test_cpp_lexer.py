"""Comments, literals and directives end where C++ says that they do."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cpp_lexer
from kraise_lab.frontend.cpp.macros import names_used

HIDDEN = {
    "line comment": "// x ' \" /*\n",
    "continued comment": "// x \\\n x\n",
    "continued with CRLF and a space": "// x \\ \r\n x\r\n",
    "block comment": "/* x // \n #define x ' */",
    "string": r'"x \" // /* x"',
    "continued string": '"x \\\r\n x"',
    "raw string": 'R"(x " \n #define x \\)"',
    "raw string with a mark": 'u8R"x(x )" x )x"',
    "quote as a character": "'\"' '\\'' 'x'",
    "digit separators": "1'000 0xA'B'Cu 1'0.0'1e+1'0f",
}


@pytest.mark.parametrize("hidden", HIDDEN.values(), ids=HIDDEN)
def test_what_is_not_code_holds_no_name_and_hides_none(hidden):
    text = f"a {hidden} b 'x' \"x\"\n#c\n"
    assert cpp_lexer.names(text) == ["a", "b", "c"]
    assert [text[start:end] for start, end in cpp_lexer.directives(text)] == ["#c"]
    blank = cpp_lexer.blanked(text, "comment", "literal", "directive")
    assert [word for word in blank.split() if not word[0].isdigit()] == ["a", "b"]
    assert list(map(len, blank.split("\n"))) == list(map(len, text.split("\n")))


@pytest.mark.parametrize(
    "directive",
    [
        '#define A "/*"',
        "#define A \\\n  1'0 /* x \n */ 2",
        "#error don't",
        "#define A 1 // /*",
        '#define A R"(\n)"',
    ],
)
@pytest.mark.parametrize("indent", ["", "\t", "\ufeff", "\xa0", "/* x */ "])
def test_a_directive_ends_with_its_last_line(indent, directive):
    text = f"{indent}{directive}\nint a; /* x */ char b = 'x';\n"
    assert [text[start:end] for start, end in cpp_lexer.directives(text)] == [directive]


def test_names_are_whole():
    assert cpp_lexer.names('ato\\\nmic\xa0größe FOR"(" x ")" a##b') == [
        "atomic",
        "größe",
        "FOR",
        "x",
        "a",
        "b",
    ]


def test_a_name_is_used_through_a_macro_and_not_under_if_0():
    assert names_used("""
        #define USED(x) through(x)
        #define UNUSED never
        #include <never.h>
        #if 0 // old
        never
        #ifdef A
        #else
        never
        #endif
        never
        #else
        USED(a)
        #endif
        #if 0
        never
        #endif
        last""") == {"USED", "through", "_", "a", "last"}


def test_a_repair_sees_past_raw_strings_and_digit_separators():
    kernel = kl.compile("""
    __global__ void total(int* y) {
        const char* note = R"(a " } /* )";
        int step = 1'0; y[0] += step; // it's shared \\
        }
    }""")
    y = np.zeros(1, np.int32)
    assert kl.compile(kernel[1, 4].repairs(y)[0].source)[1, 4].replay(y)[0] == 40


def test_prose_in_a_comment_is_not_taken_for_code():
    kernel = kl.compile("""
    /* Here the
       template parameter is gone. */
    constexpr int WIDTH = 3;
    __global__ void fill(int* y) { y[0] = WIDTH; }""")
    assert "constexpr int WIDTH = 3;" in kernel[1, 1].code("cuda", np.zeros(1, np.int32))
    with pytest.raises(kl.CompileError, match="undeclared identifier 'width'"):
        kl.compile("__global__ void fill(int* y) { /* no asm yet */ y[0] = width; }")
