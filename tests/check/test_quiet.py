"""The warnings `non-finite` and `index-overflow`."""

import itertools
import json
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.check.quiet import marks
from kraise_lab.ir import Type, Value, ops
from kraise_lab.ir.intrinsics import INTRINSICS
from kraise_lab.simulate import arithmetic
from tests import samples
from tests.check.marked import assert_marked, check, marked_if, zeros

DATA = np.array([0, 1, -1, 100, 300, 3e38, -3e38, 1e20, np.inf, np.nan, -np.inf, 2], np.float32)
NAMES = "zero = x[0], one = x[1], minus = x[2], big = x[3], bigger = x[4], top = x[5], low = x[6], e20 = x[7]"


def floats_kernel(body):
    head = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n__global__ void k(float* y, const float* x) {"
    return f"{head}\n__shared__ float s[32]; int t = threadIdx.x; float {NAMES};\n{body}\n}}"


def warning_of(body, block=1):
    return assert_marked(floats_kernel(body), (1, block), zeros(32, dtype=np.float32), DATA).findings[0]


@pytest.mark.parametrize(
    ("statement", "words", "hint"),
    [
        ("v = zero / zero;", "computes 0.0 / 0.0, which gives NaN. That reaches `y[0]`", "divisor"),
        ("v = minus / zero;", "-1.0 / 0.0, which gives minus infinity", "divisor"),
        ("v = sqrtf(minus);", "sqrt(-1.0)", "no root"),
        ("v = logf(zero);", "log(0.0)", "positive"),
        ("v = expf(big); v = v / (v + one);", "exp(100.0), which gives infinity", "subtract the largest"),
        ("v = tgammaf(minus);", "tgamma(-1.0)", ""),
        ("v = e20 * e20;", "1e+20 * 1e+20", "compute in `double`"),
        ("v = one / (top + top);", "`y[0]` is computed from it", "at most 3.4028e+38"),
        ("v = rsqrtf(e20 * e20 + one * one);", "wrong though it is finite", ""),
        ("v = one / float(half(bigger) * half(bigger));", "300.0 * 300.0", "`half` holds at most 65504"),
        ("half h = bigger; v = powf(float(h * h + h), -0.5f);", "wrong though it is finite", ""),
        ("v = rsqrtf(powf(e20, 2 * one) + one * one);", "1e+20 ** 2.0", "compute in `double`"),
        ("v = logbf(zero);", "logb(0.0)", "no finite value there"),
        ("v = half(e20);", "converts 1e+20 to `half`", "wider type"),
        ("v = __nv_bfloat16(top * 1.134f);", "to `__nv_bfloat16`", ""),
        ("half h = half(e20); v = fmaxf(h - h, zero);", "wrong though it is finite", ""),
        ("s[0] = top; atomicAdd(s, top); v = one / s[0];", "3e+38 + 3e+38", ""),
        ("v = __int_as_float(__float_as_int(one / zero) ^ 1 << 31);", "That reaches", ""),
    ],
)
def test_the_operation_that_made_it_is_named(statement, words, hint):
    finding = warning_of(f"float v; {statement}  // <- non-finite\nv = v * 2 - 1;\ny[0] = v;")
    assert words in finding.message and hint in finding.hint
    assert finding.lines == (5,) and finding.labels[1].span.line == 7


@pytest.mark.parametrize(
    "body",
    [
        "y[0] = 1 / (1 + expf(big));",
        "y[0] = 1 / (expf(big) + expf(one));",
        "y[0] = half(1) / (half(1) + hexp(half(big)));",
        "y[0] = half(1) / (half(1) + half(expf(big / 2)));",
        "y[0] = half(1) / half(1 + expf(big / 2));",
        "y[0] = half(1) / (half(1) + hexp(half(bigger) * half(bigger)));",
        "half e = hexp(half(big / 10)); y[0] = half(2) / (e * e + half(1));",
        "float e = expf(big / 2); y[0] = 2 / fmaf(e, e, 1);",
        "y[0] = 1 / (one + powf(10, big)) + powf(2, low + low) + copysignf(one, top + top);",
        "y[0] = 1 / (1 + e20 * e20);",
        "y[0] = expf(-INFINITY - one); y[1] = -INFINITY;",
        "y[0] = expf(low + low);",
        "y[0] = hexp(half(-65504.f) - half(big));",
        "y[0] = expf(logf(zero));",
        "y[0] = fminf(top + top, one);",
        "y[0] = top + top < one ? zero : one;",
        "y[0] = tanhf(half(bigger) * half(bigger));",
        "y[0] = x[8] + one; y[1] = x[9] * 2; y[2] = x[8] + x[10];",
        "float r = sqrtf(minus); y[0] = minus < 0 ? zero : r; y[1] = x[9];",
        "float r = one / (top + top); y[0] = isinf(top + top) ? one : r;",
        "y[0] = zero / zero; if (zero == 0) y[0] = 0;",
        "s[0] = zero / zero; s[1] = one; y[0] = s[(int)one];",
        "y[0] = fminf(one / zero, big);",
        "atomicMin((int*)y, __float_as_int(one / zero));",
        "float v = 0; for (int i = 0; i < 2 * one; i++) v = one / i; y[0] = v;",
    ],
)
def test_one_that_does_no_harm_gives_no_warning(body):
    assert assert_marked(floats_kernel(body), (1, 1), zeros(32, dtype=np.float32), DATA).findings == ()


@pytest.mark.parametrize(
    "way",
    [
        "s[t] = v; __syncthreads(); if (t == 9) y[0] = s[7];",
        "v = __shfl_xor_sync(~0u, v, 2); if (t == 5) y[0] = v;",
        "if (t > 5) atomicAdd(y, v);",
        "float a[4] = {}; a[t % 4] = v; if (t == 7) y[0] = a[3];",
        "for (int i = 0; i < t; i++) if (i & 1) v += one; if (t == 7) y[0] = v;",
    ],
)
def test_the_thread_is_the_one_whose_value_arrived(way):
    finding = warning_of(f"float v = t / (float)(t % 4 - 3);  // <- non-finite\n{way}", 32)
    assert "thread 7 of block 0 computes 7.0 / 0.0" in finding.message and "`y[0]`" in finding.message
    assert (finding.witness.site.thread.rank, finding.witness.operands) == (7, (7.0, 0.0))


def test_a_total_that_overflows_over_many_blocks_is_named():
    source = "__global__ void k(half* y) {\n  atomicAdd(y, half(400.f));  // <- non-finite\n}"
    report = assert_marked(f"#include <cuda_fp16.h>\n{source}", (200, 1), zeros(1, dtype=np.float16))
    assert report.scope == "any-input" and report.ok
    assert json.loads(report.to_json())["warnings"][0]["witness"]["operands"][1] == 400


def test_in_python_the_trip_is_named_and_each_thread_counts_once(monkeypatch):
    monkeypatch.setattr(marks, "_MOST_BIRTHS", 40)
    source = """
    def k(y, x, n):
        t, total = cuda.grid(1), 0.0
        for i in range(n):
            total += 1 / (1 + math.exp(x[3] * 10.0)) + math.log(abs(i - 2 - t))  # <- non-finite
        y[t] = total
    """
    (finding,) = assert_marked(source, (2, 4), zeros(8, dtype=np.float32), DATA, 30, orders=[{}]).findings
    assert finding.message.startswith("in iteration 3 (i = 2), thread 0 of block 0 computes log(0.0)")
    assert finding.count == 8


def test_it_is_left_out_where_values_mean_nothing():
    args = zeros(32, dtype=np.float32), DATA
    assert check(floats_kernel("y[0] = one / zero;"), (1, 1), *args, unknown=[1]).findings == ()
    faulty = check(floats_kernel("y[0] = one / x[99];"), (1, 1), *args)
    assert [finding.kind for finding in faulty.findings] == ["out-of-bounds"]


def test_a_launch_warns_and_runs():
    y = zeros(32, dtype=np.float32)
    with pytest.warns(kl.KernelWarning, match="non-finite"):
        kl.compile(floats_kernel("y[0] = one / zero;"))[1, 1](y, DATA)
    assert y[0] == np.inf


@pytest.mark.parametrize("type", [Type.F16, Type.BF16, Type.F32, Type.F64])
def test_the_simulator_notices_whatever_makes_a_nan_or_an_infinity(type):
    top = float(ml_dtypes.finfo(type.dtype).max)
    with np.errstate(all="ignore"):
        points = np.array([0, 1, -1, -2.5, 800, top, -top, top / 400]).astype(type.dtype)
    noticed = []
    machine = SimpleNamespace(observers=[1], overflow=lambda *_: noticed.append(1))
    for name, intrinsic in INTRINSICS.items():
        if type not in intrinsic.accepts or intrinsic.predicate or name in ("select", "bitcast"):
            continue
        for result in [Type.F16, Type.BF16, Type.F32] if name == "cast" else [type]:
            args = tuple(Value(type) for _ in range(intrinsic.arity))
            op = ops.Apply(name, args, span=None, results=(Value(result),))
            instruction = arithmetic.instruction(op, False)
            for numbers in itertools.product(points[:: 1 + len(args) // 3], repeat=len(args)):
                group = SimpleNamespace(values=dict(zip(args, numbers, strict=True)))
                noticed.clear()
                with np.errstate(all="call", under="ignore", call=machine.overflow):
                    instruction(machine, group)
                assert noticed or np.isfinite(group.values[op.result]), (name, numbers)


@pytest.mark.parametrize(
    ("statement", "warns"),
    [
        ("at = t * huge * 2 + t;", True),
        ("at = huge + huge + t;", True),
        ("at = (huge << 1) + t;", True),
        ("at = (size_t)(t * huge * 2) + 1;", True),
        ("at = (int)(t * step * step);", True),
        ("s[t] = t * huge * 2; __syncthreads(); at = s[3 - t];", True),
        ("at = __shfl_sync(15, t * huge * 2, 1);", True),
        ("unsigned u = t; for (int i = 0; i < step / 32768; i++) u += huge; at = u;", True),
        ("at = t * huge * 2 | t;", True),
        ("at = t * huge * 2 + t & 3;", False),
        ("unsigned h = (t + 9) * 2654435761u; at = h - h / 7 * 7;", False),
        ("unsigned h = (t + 9) * 2654435761u; at = h - (h >> 3 << 3);", False),
        ("unsigned tail = ~0u / (huge >> 31), head = tail + t; at = head - ~0u / (step >> 16);", False),
        ("at = t + 1 + ((int)(t * 1073741824) >> 31);", False),
        ("at = t + 64 + (signed char)(t * 64 & 192 | 192);", False),
        ("at = (t + 9) * 2654435761u % 4;", False),
        ("at = (t + 9) * 2654435761u >> 30;", False),
        ("at = (t + 9) * 2654435761u / 1073741824u;", False),
        ("at = (unsigned char)(t * huge * 2);", False),
        ("at = t + back + 1;", False),
        ("at = t + -1 + 1;", False),
        ("at = 3 + t * back;", False),
        ("at = (t - 1) * 2 + 2;", False),
        ("at = t + 1 + table[0];", False),
        ("for (int d = -1; d < back + 1; d++) at = t + 1 + d;", False),
        ("at = (t * huge * 2 + t) - step * t * step;", False),
        ("unsigned u = t * huge * 2; at = t ? 1 : u;", False),
    ],
)
def test_an_offset_that_wrapped_is_named_unless_that_is_meant(statement, warns):
    source = f"""
    __global__ void k(int* y, const int* x, const int* table, unsigned huge, int step, int back) {{
        __shared__ unsigned s[4]; unsigned t = threadIdx.x; size_t at = 0;
        {statement}  // <- index-overflow
        y[t] = x[at];
    }}"""
    args = zeros(4), zeros(8), zeros(1) - 1, 2**31, 65536, -1
    assert assert_marked(marked_if(warns, source), (1, 4), *args).ok


def test_a_large_factor_is_quoted_as_it_was_written():
    source = "__global__ void k(int* y) { y[threadIdx.x * 4 * 3221225472u + threadIdx.x] = 1; }"
    (finding,) = check(source, (1, 2), zeros(2)).findings
    assert "4 * 3221225472 in unsigned 32 bits, where 12,884,901,888 wraps to 0" in finding.message


@pytest.mark.parametrize("name", ["row_offset_wraps_unsigned", "row_offset_wraps_unsigned_fixed"])
def test_rows_past_four_gigabytes(name):
    case = samples.case(f"huge.{name}")
    report = assert_marked(case.SOURCE.replace("<- ", "<- index-"), case.LAUNCH, *case.args(), orders=[{}])
    for finding in report.findings:
        assert "thread 0 of block 64 computes 64 * 67108864" in finding.message
        assert "4,294,967,296 wraps to 0. So it reads `rows[0]` instead" in finding.message
        assert finding.count == 64
