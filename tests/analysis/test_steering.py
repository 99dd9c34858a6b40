"""Which scalars a launch must be checked again for, and which are compiled in."""

from types import SimpleNamespace

import numpy as np
import pytest

from kraise_lab.analysis import checked_again, compiled_in
from kraise_lab.check import check_launch
from tests.check.marked import bind, zeros

KERNEL = """
__global__ void k(float* y, float* x, int* at, int n, float a) {{
    int t = threadIdx.x;
    __shared__ int s[32];
    {}
}}"""
Y, X, AT, N, A = range(5)


def steering_of(body, **launch):
    arrays = zeros(32, dtype=np.float32), zeros(32, dtype=np.float32), zeros(32)
    program, geometry, values = bind(KERNEL.format(body), (1, 32), *arrays, 0, 0.0)
    luck = check_launch(program, geometry, values, budget=0.2, undefined=launch.pop("unwritten", None)).luck
    checked = checked_again(program, luck=luck, **launch)
    return SimpleNamespace(checked=checked.positions, compiled=compiled_in(program).positions)


@pytest.mark.parametrize(
    "body",
    [
        "y[t + n] = 1;",
        "if (t < n) y[t] = a;",
        "for (int i = 0; i < n; ++i) y[t] += a;",
        "at[t] /= n;",
        "y[t] = __shfl_sync(~0u, x[t], n);",
        "y[t] = t < n ? 1 : 2;",
    ],
)
def test_an_integer_that_leads_straight_to_an_address_or_a_branch_is_compiled_in(body):
    found = steering_of(body)
    assert (found.checked, found.compiled) == ({N}, {N})


@pytest.mark.parametrize(
    "body",
    [
        "y[t + (int)ceilf(n / 2.0f)] = 1;",
        "y[t + __float_as_int(-__int_as_float(n))] = 1;",
        "s[t] = n; __syncthreads(); y[t + s[31 - t]] = 1;",
        "int own[4]; for (int i = 0; i < 4; ++i) own[i] = n; y[t + own[t % 4]] = 1;",
        "at[t] = n; y[t + at[t]] = 1;",
        "y[t + __shfl_xor_sync(~0u, n, 1)] = 1;",
        "y[t + __reduce_add_sync(~0u, n)] = 1;",
        "y[t + __popc(__ballot_sync(~0u, t < n))] = 1;",
        "y[t + __popc(__match_any_sync(~0u, t & n))] = 1;",
        "y[t + __syncthreads_count(t < n)] = 1;",
        "y[atomicAdd(at, n)] = 1;",
        "atomicMax(at, n); __syncthreads(); y[t + at[0]] = 1;",
        "for (int i = 0; i < 2; ++i) { y[t + at[t]] = 1; at[t] = n; }",
        "if (t) { __syncwarp(); y[t + s[0]] = 1; } else { s[0] = n; __syncwarp(); }",
        "if (t) { while (!atomicOr(at, 0)); __threadfence(); y[at[1]] = 1; } "
        "else { at[1] = n; __threadfence(); atomicOr(at, 1); }",
        "at[t] = n; at[t] = 7 / at[t];",
        "assert(n < 5);",
        "at[0] = t * n;",
        "if (t == 0) { at[0] = n; at[0] = 0; } if (t == 1) at[0] = 0;",
        "if (t == 0) at[0] = n; if (t == 1) at[0] = 0;",
        "for (int i = 0; i < 2; ++i) at[0] = i * n;",
        "if (t) __shfl_sync(~0u, n, 1); else y[__shfl_sync(~0u, 0, 1)] = 1;",
        "if (t) __any_sync(~0u, n); else y[__any_sync(~0u, 0)] = 1;",
        "__threadfence(); atomicCAS(at, n, 1);",
        "at[t] = s[t] & n;",
    ],
)
def test_an_integer_that_gets_there_by_any_other_way_is_checked(body):
    found = steering_of(body)
    assert (found.checked, found.compiled) == ({N}, set())


@pytest.mark.parametrize(
    "body",
    [
        "y[t + (int)a] = 1;",
        "if (a > 0) y[t + 1] = 1;",
        "if (x[t] < a) __syncthreads();",
        "for (float f = 0; f < a; f += 1) y[t] += 1;",
        "int i = t; if (a > 0) i += 1; y[i] = 1;",
        "float v; if (a > 0) v = 1; y[t] = v;",
        "int v = s[t]; y[t] = a > 0 ? v : 0;",
        "x[t] *= a; if (x[t] > 1) y[t + 1] = 0;",
    ],
)
def test_a_float_is_checked_and_never_compiled_in(body):
    found = steering_of(body)
    assert (found.checked, found.compiled) == ({A}, set())


@pytest.mark.parametrize(
    "body",
    [
        "y[t] = a * x[t] + n;",
        "y[t + at[t]] = x[t] / a + n;",
        "s[t] = n; __syncthreads(); y[t] = a * s[31 - t];",
        "atomicAdd(y + at[t], a); atomicAdd(x, n);",
        "y[t] = __shfl_down_sync(~0u, a * n, 1);",
        "if (y[t] > 0) y[t] *= a + n;",
        "int i = at[t]; y[i] = 1; at[t] = n;",
        "float v = a * x[t]; if (v < 0) v = 0; y[t] = v;",
        "y[t] = __float2int_rn(a * x[t]);",
        'printf("%d %f", n, a);',
        "y[0] = a + n;",
        "for (int i = 0; i < 3; ++i) y[i] = 2 * a;",
        "s[t] = t; __syncthreads(); float v = a * s[0]; y[t] = v > 0 ? v : 0; at[t] = s[1] & n;",
        "if (t < 32) y[t] = __shfl_sync(~0u, a, 0); y[__shfl_sync(~0u, t, t)] += 1;",
    ],
)
def test_a_scalar_that_only_goes_into_results_costs_nothing(body):
    assert steering_of(body).checked == set()


def test_a_scalar_stored_in_one_array_steers_through_another_only_if_they_overlap():
    body = "y[t] = a; __syncthreads(); at[(int)x[t]] = 1;"
    assert steering_of(body).checked == steering_of(body, aliases=[(Y, AT)]).checked == set()
    assert steering_of(body, aliases=[(Y, X)]).checked == {A}
    assert steering_of(body, aliases=[(X, AT), (Y, AT)]).checked == {A}


def test_a_choice_between_elements_matters_only_where_one_was_unwritten():
    body = "float old = y[t]; y[t] = a != 0 ? old : 0;"
    assert steering_of(body).checked == steering_of(body, unwritten={X: True}).checked == set()
    assert steering_of(body, unwritten={Y: True}).checked == {A}


def test_only_the_members_of_a_struct_that_steer_are_named():
    source = "struct P { int n; float a; }; __global__ void k(float* y, P p) { y[p.n] = p.a; }"
    program, _, _ = bind(source, (1, 1), zeros(1, dtype=np.float32), (0, 1.0))
    assert [field.name for field in compiled_in(program).fields] == ["p.n"]
