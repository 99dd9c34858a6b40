import copy
import math
import pickle

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda, float32, float64, guvectorize, vectorize, void

rng = np.random.default_rng(0)


def whole_numbers(*shape, dtype=np.float32):
    return rng.integers(-9, 9, shape).astype(dtype)


def made_axpy():
    @vectorize([float32(float32, float32, float32), "float64(float64, float64, float64)"], target="cuda")
    def axpy(a, x, y):
        return a * x + y

    return axpy


def made_matvec():
    @guvectorize([void(float32[:, :], float32[:], float32[:])], "(m, n),(n)->(m)", target="cuda")
    def matvec(a, x, out):
        for i in range(a.shape[0]):
            total = 0
            for j in range(a.shape[1]):
                total += a[i, j] * x[j]
            out[i] = total

    return matvec


axpy, matvec = made_axpy(), made_matvec()


@pytest.mark.parametrize(
    "shapes",
    [
        [(5,), (5,), (5,)],
        [(2, 3), (2, 3), (2, 3)],
        [(3, 1), (4,), ()],
        [(2, 1, 3, 1), (1, 4, 1, 5), (3, 5)],
        [(1,), (1, 1), ()],
        [(), (), ()],
        [(0, 3), (3,), (1, 1)],
    ],
    ids=str,
)
def test_arrays_broadcast_as_in_numpy(shapes):
    a, x, y = (whole_numbers(*shape) for shape in shapes)
    np.testing.assert_array_equal(axpy(a, x, y), np.asarray(a * x + y), strict=True)


def test_views_in_any_order_and_byte_order(each_backend):
    a, x = whole_numbers(4, 6), whole_numbers(3, 4)
    y = whole_numbers(4, 3).astype(">f4")
    assert (axpy(a[::-1, ::2], x.T, y) == a[::-1, ::2] * x.T + y).all()


def test_results_stay_where_the_arguments_are(any_machine):
    axpy, stream = made_axpy(), cuda.stream()
    x, y = whole_numbers(2, 3), whole_numbers(3)
    on_device = axpy(2, cuda.to_device(x), cuda.to_device(y), stream=stream)
    assert cuda.is_cuda_array(on_device) and (on_device.copy_to_host(stream=stream) == 2 * x + y).all()
    out = cuda.device_array((2, 3), np.float32)
    assert axpy(3, x, x, out=out) is out and (out.copy_to_host() == 4 * x).all()
    host = np.zeros((2, 3), np.float32)
    assert axpy(1, out, x, host) is host and (host == 5 * x).all()
    assert type(axpy(1, x, x)) is np.ndarray


def test_numbers_take_the_type_of_the_arrays():
    assert axpy(0.1, whole_numbers(2), 1).dtype == np.float32
    assert axpy(np.float32(2), [1.0, 2.0], 1).tolist() == [3, 5]
    np.testing.assert_array_equal(axpy(2.0, 3.0, 1.0), np.float64([7]), strict=True)


def test_a_float_for_an_integer_is_cut_as_in_numba_and_says_so():
    above = vectorize(["boolean(int16, int16)"], target="cuda")(lambda x, least: x >= least)
    x = np.int16([14, 15, 16])
    assert above(x, 15.0).tolist() == [False, True, True]
    with pytest.warns(kl.KernelWarning, match=r"`least` is 15\.5.*cuts to 15"):
        assert above(x, 15.5).tolist() == [False, True, True]


def test_a_result_has_the_signatures_type_before_it_is_stored(each_backend):
    halve = vectorize(["int32(int32)"], target="cuda")(lambda x: x / 2)
    assert halve(np.int32([3]), out=np.zeros(1)).tolist() == [1]


def test_a_type_that_no_signature_gives_is_inferred():
    @vectorize([(float32, float32)], target="cuda")
    def is_near(i, out):
        return math.fabs(i - out) < 1

    np.testing.assert_array_equal(is_near(np.float32([1, 5]), 1.5), np.array([True, False]), strict=True)
    assert vectorize(target="cuda")(lambda x: x / 2)(np.int8([3])).tolist() == [1.5]


def test_an_output_may_overlap_an_input_from_the_host_and_races_with_one_on_the_device():
    x = np.float32([1, 2, 3, 4])
    axpy(1, x[:-1], x[1:], out=x[1:])
    assert x.tolist() == [1, 3, 5, 7]
    x = cuda.to_device(x)
    assert axpy(2, x, x, out=x).copy_to_host().tolist() == [3, 9, 15, 21]
    with pytest.raises(kl.KernelError, match="race"):
        axpy(1, x[:-1], x[1:], out=x[1:])


def test_a_kernel_can_call_one():
    @cuda.jit
    def twice_plus_one(x):
        x[0] = axpy(2, x[0], 1)

    assert twice_plus_one[1, 1].replay(np.float64([0.1]))[0][0] == 1.2


def test_reduce(any_machine):
    largest = vectorize(["int64(int64, int64)"], target="cuda")(lambda a, b: max(a, b))
    assert largest.reduce(cuda.to_device(np.int64([-7, -2, -5]))) == -2
    assert largest.reduce([-3]) == -3


@pytest.mark.parametrize("outer", [[(), ()], [(5,), ()], [(2, 1), (3,)]], ids=str)
def test_the_outer_axes_of_a_generalised_one_broadcast(outer, each_backend):
    a, x = whole_numbers(*outer[0], 3, 4), whole_numbers(*outer[1], 4)
    np.testing.assert_array_equal(matvec(a, x), np.einsum("...mn,...n->...m", a, x), strict=True)


def test_a_generalised_one_takes_numbers_and_fills_several_outputs(any_machine):
    @guvectorize(["(f8[:], f8, i8[:], f8[:], i8[:])"], "(n),(),()->(),()", target="cuda")
    def above(row, least, step, total, count):
        total[0], count[0] = 0, 0
        for value in row:
            if value > least:
                total[0] += value
                count[0] += step[0]

    rows = np.float64([[1, 2, 3], [4, 0, 6]])
    total, count = above(rows, 1, 1)
    assert (total.tolist(), count.tolist()) == ([5, 10], [2, 2])
    count = cuda.device_array(2, np.int64)
    total, same = above(cuda.to_device(rows.astype(np.float32)), [2, 5], np.int8(10), None, count)
    assert same is count and (total.copy_to_host().tolist(), count.copy_to_host().tolist()) == (
        [3, 6],
        [10, 10],
    )
    assert [result.tolist() for result in above(rows[0], 0, [1])] == [6, 3]


def test_a_generalised_one_converts_arrays_and_leaves_those_of_the_host_alone():
    @guvectorize(["(int32[:], int32[:])", "(float32[:], float32[:])"], "(n)->()", target="cuda")
    def squared_length(x, out):
        for i in range(x.size):
            x[i] *= x[i]
        out[0] = x.sum()

    x = np.float32([[3, 4]])
    assert squared_length(x).tolist() == [25] and x.tolist() == [[3, 4]]
    np.testing.assert_array_equal(squared_length([[0.5, 1.0]]), np.float32([1.25]), strict=True)
    with pytest.raises(kl.LaunchError, match="4294967296, which does not fit"):
        squared_length([[2**32]])


def test_they_are_checked_at_the_users_line():
    @guvectorize(["(f4[:], f4[:])"], "(n)->()", target="cuda")
    def total(row, out):
        for value in row:
            out[0] += value

    @guvectorize(["(f4[:], f4[:])"], "(n)->(n)", target="cuda")
    def steps(row, out):
        for i in range(row.size):
            out[i] = row[i + 1] - row[i]

    with pytest.raises(kl.KernelError, match=r"uninitialized-read(.|\n)*out\[0\] \+= value"):
        total(whole_numbers(2, 3))
    with pytest.raises(kl.KernelError, match=r"out-of-bounds(.|\n)*row\[i \+ 1\]"):
        steps(whole_numbers(2, 3))


def test_a_cpu_target_of_the_stand_in_behaves_as_numpys_ufuncs_do():
    add = vectorize([float64(float64, float64)])(lambda a, b: a + b)
    assert add(np.int32([1, 2]), 0.5).tolist() == [1.5, 2.5]
    assert type(add(1, 2)) is np.float64

    @guvectorize("(n),()->(n)")
    def shifted(x, by, out):
        for i in range(x.size):
            out[i] = x[i] + by

    assert shifted(np.arange(2), 5, np.zeros(2, np.int64)).tolist() == [5, 6]


def forgetful(x):
    x + 1


@pytest.mark.parametrize(
    ("attempt", "kind", "words"),
    [
        (lambda: axpy(1, np.int64([1]), 1), TypeError, r"`x` holds int64(.|\n)*astype"),
        (lambda: axpy(1, np.float32([1]), np.float64([1])), TypeError, "no signature of axpy matches"),
        (lambda: axpy(1, np.ones(2), np.ones(3)), ValueError, r"`x` \(2,\), `y` \(3,\)"),
        (lambda: axpy(1, np.ones(2), 1, out=np.ones(1)), ValueError, r"the result has \(2,\)"),
        (lambda: axpy(1, np.ones(2), 1, out=np.int32([0, 0])), TypeError, "holds int32"),
        (lambda: axpy(1, np.ones(2), 1, out=[0, 0]), TypeError, "must be an array"),
        (lambda: axpy(1, 2), TypeError, "takes 3 inputs"),
        (lambda: axpy(1, 2, 3, where=True), TypeError, "no keyword `where`"),
        (lambda: axpy(1, "2", 3), kl.LaunchError, "argument `x`"),
        (lambda: axpy(1, [[1], [1, 2]], 3), ValueError, "`x` is not an array"),
        (lambda: axpy.reduce(np.ones(2)), kl.LaunchError, "two numbers"),
        (lambda: axpy.outer, AttributeError, "broadcast the arguments"),
        (lambda: matvec(np.ones((2, 3)), np.ones(4)), ValueError, "`n` is 3 long in `a`, and 4 in `x`"),
        (lambda: matvec(np.ones(3), np.ones(3)), ValueError, r"at least the axes \(m, n\)"),
        (lambda: vectorize("f8(f8)")(forgetful)([1.0]), kl.CompileError, r"must return(.|\n)*def forgetful"),
        (lambda: vectorize(forgetful)([1.0]), kl.CompileError, "must return one number"),
        (lambda: vectorize("f8(f8, f8)")(forgetful), kl.CompileError, "one type for each"),
        (lambda: vectorize("f8(f8[:])")(forgetful), kl.CompileError, "declare `x` as float64"),
        (lambda: vectorize("void(f8)")(forgetful), kl.CompileError, "returns a number"),
        (lambda: vectorize("f8(f8)", target="gpu"), kl.CompileError, "no target 'gpu'"),
        (lambda: guvectorize("(f8[:],)", "(n)->()")(forgetful), kl.CompileError, "outputs included"),
        (lambda: guvectorize("(f8[:],)", "n->")(forgetful), kl.CompileError, "not a layout"),
        (
            lambda: guvectorize("(f8[:], f8[:])", "(n)->(m)")(lambda x, y: 0),
            kl.CompileError,
            "how long `m` is",
        ),
        (
            lambda: guvectorize("(f8[:], f8)", "(n)->()")(lambda x, y: 0),
            kl.CompileError,
            r"`y` as float64\[:\]",
        ),
    ],
)
def test_a_mistake_is_named(attempt, kind, words):
    with pytest.raises(kind, match=words) as raised:
        attempt()
    assert isinstance(raised.value, kl.KraiseError)


def test_an_array_that_is_changed_in_place_is_never_converted():
    @guvectorize(["(float64[:], float64[:])"], "(n),()", target="cuda")
    def start(row, value):
        row[0] = value[0]

    rows = np.zeros((2, 2))
    start(rows, np.float32([1, 2]))
    assert rows.tolist() == [[1, 0], [2, 0]]
    with pytest.raises(TypeError, match="writes `row` as float64, and it holds float32"):
        start(np.float32(rows), 1)


def test_it_can_be_pickled_and_copied():
    assert copy.deepcopy(axpy) is axpy
    assert pickle.loads(pickle.dumps(axpy))(np.float32([2]), 3, 4).tolist() == [10]
    assert pickle.loads(pickle.dumps(matvec))(np.eye(2), [1, 2]).dtype == np.float32
