"""The IR stays plain enough to raise, and keeps every fault for the checker to find."""

import pytest

import kraise_lab as kl
from kraise_lab.ir import Space, Type, ops
from tests.frontend.cpp.pasted_launches import LAUNCHES
from tests.frontend.cpp.support import floats, kernel, marked_line, run


def program(body, before=""):
    return kl.compile(kernel(body, before), "k")[1, 1].bind(floats()).program


def operations(program, kind):
    return [op for op in program.body.walk() if isinstance(op, kind)]


@pytest.mark.parametrize(
    "body",
    [
        "struct { float a[2]; int n; } s = {{x[0], x[1]}, 0}; for (; s.n < 3; ++s.n) s.a[1] += s.a[0]; x[0] = s.a[1];",
        "float a[3]; int n = 0; a[n++] = x[0]; a[n++] = x[1]; x[0] = a[0] + a[1];",
        "float sine, cosine; sincosf(x[0], &sine, &cosine); x[0] = sine + cosine;",
        "float f = x[0]; *(unsigned*)&f &= 0xffff0000; x[0] = f;",
        "float total = 0; auto add = [&](float y) { total += y; }; for (int i = 0; i < 4; ++i) add(x[i]); x[0] = total;",
        "float* halves[2] = {x, x + 2}; halves[int(x[3])][1] = 1;",
        "float4 a = {x[0]}, b = {x[1]}, larger = a.x > b.x ? a : b; x[0] = larger.x;",
    ],
)
def test_locals_with_constant_indices_need_no_memory(body):
    assert [buffer.name for buffer in program(body).buffers] == ["x"]


def test_an_array_with_a_computed_index_is_local_memory():
    _, array = program("float4 a[2] = {}; a[int(x[0])].y = 1; x[0] = a[1].y;").buffers
    assert (array.name, array.space, array.dtype, array.shape) == ("a", Space.LOCAL, "float32", (2, 4))


def test_a_bumped_pointer_is_an_element_index():
    lowered = program("for (float* p = x + 1; p < x + 4; p += 2) p[threadIdx.x] = 0;")
    (loop,), (store,) = operations(lowered, ops.Loop), operations(lowered, ops.Store)
    assert [(value.type, value.constant) for value in loop.initial] == [(Type.I64, 1)]
    assert (store.address.offset.constant, store.address.unit, store.address.name) == (0, 4, "p")


def test_a_vector_that_only_carries_floats_is_moved_as_floats():
    problem = LAUNCHES["packed_gelu_in_float32"]()
    lowered = problem.configured().bind(*problem.args).program
    assert {op.element for op in operations(lowered, ops.Access)} == {Type.F32}
    assert operations(lowered, ops.Load)[0].count == 4
    assert "bitcast" not in {op.intrinsic for op in operations(lowered, ops.Apply)}


def test_printing_a_float_needs_no_double():
    (printed,) = operations(program('printf("%f", x[0]);'), ops.Print)
    assert [value.type for value in printed.args] == [Type.F32]


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("uninitialized-read", "float sum;\nfor (int i = 0; i < 2; ++i) sum += x[i]; // here\nx[0] = sum;"),
        (
            "uninitialized-read",
            "for (int i = 0; i < 2; ++i) {\nfloat y; if (i == 0) y = 1;\nx[i] = y; // here\n}",
        ),
        ("uninitialized-read", "float2 v; v.x = 1;\nx[0] = v.y; // here"),
        ("uninitialized-read", "float* p;\n*p = 1; // here"),
        ("out-of-bounds", "float a[2] = {1, 2};\nx[0] = a[2]; // here"),
        ("out-of-bounds", "static const int table[2] = {1, 2};\nx[0] = table[2]; // here"),
        ("out-of-bounds", "float* p = x[0] ? x : nullptr;\n*p = 1; // here"),
        ("out-of-bounds", "x[0] = __ldg(x + 4); // here"),
        ("misaligned-access", "*(float2*)(x + 1) = make_float2(1, 2); // here"),
        ("misaligned-access", "char* p = (char*)x; p += 2;\n*(int*)p = 1; // here"),
        ("division-by-zero", "int n = 0;\nx[0] = 1 / n; // here"),
        ("assertion", "__trap(); // here"),
        ("assertion", "void (*f)() = nullptr;\nf(); // here"),
        ("signed-overflow", "int n = INT_MAX;\nx[0] = n + 1; // here"),
    ],
)
def test_a_fault_is_kept_for_the_checker(kind, body):
    report = kl.compile(kernel(body))[1, 1].check(floats())
    (finding,) = (*report.errors, *report.warnings)
    assert finding.kind == kind and marked_line(kernel(body)) in finding.lines


@pytest.mark.parametrize(
    "body",
    [
        "float y; bool set = x[0] > 1; if (set) y = 1; x[0] = set && y > 0;",
        "float4 v; v.x = 1; float4 copy = v; x[0] = copy.x;",
        "int n = INT_MAX + int(x[0]); x[0] = n < INT_MAX && n + 1 > 0;",
        "float* end = x + 400; float& unused = x[99]; x[0] = end - x;",
        "struct { unsigned a : 4, b : 4; } s; s.a = 3; x[0] = s.a;",
    ],
)
def test_what_is_never_used_is_no_fault(body):
    report = kl.compile(kernel(body))[1, 1].check(floats())
    assert report.ok and not report.warnings, report


VECTOR = "struct V { float a, b; __device__ constexpr V(float a = 1, float b = 3) : a(a), b(b) {} };\n"


@pytest.mark.parametrize(
    ("before", "body"),
    [
        (VECTOR + "struct Ray { V from, to; };\n", "Ray r; x[0] = r.from.a + r.to.b;"),
        (VECTOR, "V some[3] = {V(0, 0)}; x[0] = some[1].a + some[2].b;"),
        (VECTOR + "__device__ V many[5000];\n", "x[0] = many[4999].a + many[0].b;"),
        (
            VECTOR + "struct S { int n; V v{2, 2}; };\n#define START {1}\n",
            "S s = START; x[0] = s.v.a + s.v.b;",
        ),
        ("struct S { float low = -INFINITY, n = 4; };\n", "S s; x[0] = fmaxf(s.low, s.n);"),
        (
            "template <class T> struct S { T n; __device__ S(T n = 4) : n(n) {} };\nstruct O { S<int> s; };\n",
            "x[0] = O().s.n;",
        ),
        (
            "template <class T> struct B { T n = 4; };\ntemplate <class T> struct D : B<T> { T m; };\n",
            "D<int> d; x[0] = d.n;",
        ),
        ("struct S { int a, b, c; };\n", "S s = {.a = 1, .c = 3}; x[0] = s.a + s.b + s.c;"),
        ("__device__ __noinline__ float f(float2 v) { return v.x + v.y; }\n", "x[0] = f((float2){1, 3});"),
    ],
)
def test_implied_initialisation(before, body):
    assert run(kernel(body, before), floats())[0][0] == 4


@pytest.mark.parametrize(
    ("declaration", "element"),
    [("float a[2]", "a[i]"), ("float2 a[2][2]", "a[1][i].y"), ("Row a", "a.at[i]")],
)
def test_a_local_array_does_not_outlive_its_trip(declaration, element):
    body = f"""int i = x[1];
    for (int trip = 0; trip < 2; ++trip) {{
        {declaration};
        if (trip == 0) {element} = 1;
        x[0] += {element}; // here
    }}"""
    source = kernel(body, "struct Row { float at[2]; };\n")
    (error,) = kl.compile(source)[1, 1].check(floats()).errors
    assert (error.kind, error.lines) == ("uninitialized-read", (marked_line(source),))
    assert run(source.replace("if (trip == 0)", ""), floats())[0][0] == 2
