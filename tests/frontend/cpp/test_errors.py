"""Ordinary mistakes show clang's message at the user's line, and errors that do not matter are ignored."""

import pytest

import kraise_lab as kl
from tests.frontend.cpp.support import compile_error, floats, kernel, marked_line, run

MISTAKES = {
    "expected ';' after expression": kernel("x[0] = 1 // here"),
    "did you mean 'threadIdx'": kernel("x[threadidx.x] = 1; // here"),
    "unknown type name 'real'": "__global__ void k(real* x) {} // here",
    "unknown type name 'in_a_signature'": kernel(
        "x[0] = f(1);", "__device__ float f(in_a_signature a) { return a; } // here\n"
    ),
    "unknown type name 'in_a_member'": kernel(
        "S s; s.b = 1;", "struct S { in_a_member a; int b; }; // here\n"
    ),
    "unknown type name 'in_an_alias'": kernel("T y = 1.5; x[0] = y;", "typedef in_an_alias T; // here\n"),
    "undeclared identifier 'in_a_constant'": kernel("x[0] = N;", "const int N = in_a_constant; // here\n"),
    "unknown type name 'BEFORE_AN_OVERLOAD'": kernel(
        "x[0] = f(1.0);",
        "__device__ float f(float) { return 1; }\nBEFORE_AN_OVERLOAD __device__ float f(double) { return 2; } // here\n",
    ),
    "undeclared identifier 'in_a_table'": kernel(
        "x[0] = c[0];", "__constant__ int c[2] = {\n1, in_a_table}; // here\n"
    ),
    "expected '}'": kernel("x[0] = c[0];", "__device__ int c[2] = {1 2}; // here\n"),
    "redefinition of 'S'": kernel(
        "x[0] = S().n;", "struct S { int n = 1; };\nstruct S { int n = 2; }; // here\n"
    ),
    "closed too early": "__global__ void k(float* x) {\nif (x[0]) x[1] = 1; }\nx[2] = 2;\n} // here",
    "cudnn.h was not found": "#include <cudnn.h>\n#if CUDNN_MAJOR < 8\n#error old // here\n#endif\n"
    + kernel(""),
    "'table.inc' file not found": kernel(
        "x[0] = c[0];", '__device__ int c[2] = {\n#include "table.inc" // here\n};\n'
    ),
    "unknown type name 'in_an_operator'": kernel(
        "x[0] = V{} + 1;", "struct V {};\n__device__ in_an_operator operator+(V, int) { return 1; } // here\n"
    ),
    "copied as HTML": kernel("if (x[0] &lt; 1) return; // here"),
    "full-width": kernel("x[0] = 1\uff1b // here"),
    "is not C++": "%%writefile k.cu // here\n" + kernel(""),
    "given a `__half`": kernel('printf("%f", half(1)); // here'),
    "not a structure or union": kernel(
        "f(x);", "template <class T> __device__ void f(T* p) { p->y = 1; } // here\n"
    ),
    "mark the function __device__": kernel("x[0] = f(); // here", "float f() { return 1; }\n"),
    "mark the variable __device__": kernel("x[0] = n; // here", "int n = 4;\n"),
    "loop on atomicCAS": kernel("atomicMax(x, 1.f); // here"),
    "extern __shared__": kernel("int n = x[0]; float a[n]; // here"),
    "must have void return type": "__global__ int k(float* x) { return 1; } // here",
    "two underscores": "__global void k(float* x) {} // here",
    "needs sm_200": "#error needs sm_200 // here\n" + kernel(""),
    "too wide": 'static_assert(sizeof(int) == 2, "too wide"); // here\n' + kernel(""),
    "knows nothing of this type": kernel("x[0] = std::numeric_limits<half>::max(); // here"),
    "common.h was not found": kernel("floatX y; // here", '#include "common.h"\n'),
    "curly quote": kernel("printf(\u201chi\u201d); // here"),
    "typographic dash": kernel("x[0] = 1 \u2013 2; // here"),
    "definition is not in this source": kernel("x[0] = f(); // here", "__device__ float f();\n"),
    "constant memory": kernel("c[0] = 1; // here", "__constant__ float c[2];\n"),
    "global or shared memory": kernel("int n = 0; atomicAdd(&n, 1); // here"),
    "given a float for `%d`": kernel('printf("%d", x[0]); // here'),
    "no argument for `%f`": kernel('printf("%d %f", 1); // here'),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_shown_at_its_line(words):
    error = compile_error(MISTAKES[words])
    assert words in f"{error.message} {error.hint}"
    assert error.line == marked_line(MISTAKES[words])


def test_a_mistake_is_raised_before_any_launch():
    with pytest.raises(kl.CompileError, match="undeclared identifier 'y'"):
        kl.compile(kernel("x[0] = y;"))


def test_a_mistake_in_a_template_kernel_is_shown_at_its_line():
    assert compile_error("template <class T>\n" + kernel("x->y = 1;", params="T* x"), "k<float>").line == 3
    assert compile_error("template <class T>\n" + kernel("", params="Real* x"), "k<float>").line == 2


@pytest.mark.parametrize(
    "before",
    [
        "#include <no/such/header.h>\nint main() { undeclared(); return nothing; }\n",
        "__device__ void unused(unknown_t a) { a.oops(); }\n",
        "__global__ void other(float* x) { x[0] = oops; }\n",
        "unknown_t x;\nunknown_t s(int);\n",
        "struct S { float y; void upload() { cudaMalloc(&y, 4); } std::string name(); };\n",
        "TEST(Suite, Name) { EXPECT_EQ(1, 2); }\nusing std::cout;\n",
    ],
)
def test_errors_that_the_kernel_does_not_reach_are_ignored(before):
    before = before if "struct S" in before else before + "struct S { float y; };\n"
    assert run(kernel("S s{3}; x[0] = s.y;", before), floats(), name="k")[0][0] == 3


def test_a_suffix_or_a_macros_parameter_is_no_use_of_a_host_variable():
    before = "#define TWICE(a) (a + a)\nstd::ofstream f;\nstd::vector<int> a;\n"
    assert run(kernel("x[0] = TWICE(1.5f);", before), floats())[0][0] == 3


@pytest.mark.parametrize(
    ("source", "name", "words"),
    [
        ("", None, "defines no kernel"),
        (kernel("") + kernel("").replace(" k(", " other("), None, "several kernels"),
        (kernel("").replace(" k(", " reduce("), "reduec", "did you mean `reduce`"),
        (kernel("", "__device__ void f() {}\n"), "f", "`f` is not a kernel"),
        (kernel(""), "k<float>", "not a template"),
        (kernel(""), "k; int", "not the name of a kernel"),
        ("template <int N> " + kernel(""), "k", "as in k<128>"),
        ("template <int N> " + kernel(""), "k<float>", "`k<float>` names no kernel"),
        ("template <int N> " + kernel(""), "k<WIDTH>", "undeclared identifier 'WIDTH'"),
        ("namespace a {" + kernel("") + "} namespace b {" + kernel("") + "}", "k", "a::k or b::k"),
        (kernel("") + kernel("", params="float* x, int n"), "k", "as in k(float *)"),
    ],
)
def test_a_name_that_picks_no_kernel(source, name, words):
    assert words in str(compile_error(source, name))
