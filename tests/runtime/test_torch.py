"""``as_torch``. ``make test-torch`` installs PyTorch for these."""

import numpy as np
import pytest

import kraise_lab as kl
from tests.testing.kernels import PLAIN, SCALE, covering, kernel, normal

torch = pytest.importorskip("torch", reason="needs PyTorch: run make test-torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def tensor(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a build of PyTorch for CUDA")
    return lambda values, dtype=torch.float32: torch.tensor(
        values, dtype=dtype, device=request.param, requires_grad=dtype.is_floating_point
    )


@pytest.fixture(params=["raised", "hand-written"])
def paired(request):
    def function(name, array, mappings, *outputs, **more):
        pairing = {"backward": covering(f"{name}_backward", array), **mappings, **more}
        return covering(name, "x").as_torch(*outputs, **pairing if request.param != "raised" else {})

    return function


def test_derivatives_of_first_and_second_order_pass_gradcheck(tensor, paired):
    f = paired("scale", "x", SCALE, "y")
    inputs = tensor(normal(5), torch.float64), tensor(1.5, torch.float64)
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(lambda x, w: f((x.shape, x.dtype), x, w), inputs, nondet_tol=1e-12)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_tensors_may_be_strided_and_of_any_float(tensor, paired, dtype):
    x, weights = tensor(normal(6, 4), dtype), tensor(normal(4, 6, seed=1), dtype).detach()
    out = torch.zeros_like(weights)
    y = paired("softmax", "y", PLAIN, "y")(out, x.T)
    (y * weights).sum().backward()
    (expected,) = torch.autograd.grad((x.T.float().softmax(1) * weights).sum(), x)
    assert y.dtype == x.grad.dtype == dtype and y.device == x.device and not out.any()
    assert torch.allclose(x.grad, expected, atol=4 * torch.finfo(dtype).eps)


def test_several_outputs_may_include_integers(tensor, paired):
    x = tensor([[1.0, 3, 2], [5, 0, 4]])
    y, where = paired("largest", "y", PLAIN)((2, torch.float32), (2, np.int64), x)
    assert where.tolist() == [1, 0] and where.dtype == torch.int64 and not where.requires_grad
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [[0, 1, 0], [1, 0, 0]]


def test_an_output_keeps_its_gradient_where_it_is_not_written(tensor, paired):
    x = tensor([1.0, 2, 3])
    y, _ = paired("inner", "dx", PLAIN, "y", "z")(x, (3, "f4"), x)
    y.sum().backward()
    assert y.tolist() == [1, 4, 6] and x.tolist() == [1, 2, 3] and x.grad.tolist() == [1, 2, 2]


def test_cpp_takes_integers_and_any_shape(tensor):
    forward, backward = kernel("squash")[lambda n: -(-n // 8), 8], kernel("squash_backward")[4, 8]
    pairing = {"backward": backward, "backward_args": {"out": "y", "count": "n"}, **PLAIN}
    for f in (forward.as_torch("y"), forward.as_torch("y", **pairing)):
        for rows in (2, 5):
            x = tensor(normal(rows, 6))
            f(torch.empty_like(x), x, x.numel()).sum().backward()
            assert torch.allclose(x.grad, 1 - x.tanh() ** 2, atol=1e-6)


def test_a_loop_from_data_takes_max_trips(tensor):
    x = tensor([2.0, 3])
    covering("power", "x").as_torch("y", max_trips=4)((2, "f4"), x, np.array([1, 2])).sum().backward()
    assert x.grad.tolist() == [4, 27]


def test_the_derivative_follows_a_variable_that_changes(tensor):
    times = kl.compile("__constant__ float c; __global__ void k(float* y, const float* x) { *y = c * *x; }")
    for c in (2, 3):
        times.symbols["c"], x = c, tensor([1.0])
        times[1, 1].as_torch("y")((1, "f4"), x).backward()
        assert x.grad.item() == c


def test_what_would_be_a_wrong_gradient_is_an_error(tensor):
    x = tensor(normal(4))
    f = covering("inner", "x").as_torch("z", backward=covering("inner_backward", "dx"), **PLAIN)
    with pytest.raises(kl.LaunchError, match="takes no cotangent"):
        f((4, "f4"), (4, "f4"), x).sum().backward()
    y = covering("scale", "x").as_torch("y")((4, "f4"), changed := x * 1, 2.0)
    changed += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_torch_func_is_refused_by_name():
    f = kernel("scale")[1, 2].as_torch("y")
    with pytest.raises(kl.LaunchError, match=r"torch\.func"):
        torch.func.vmap(lambda x: f((2, "f4"), x, 2.0))(torch.ones(3, 2))


def test_too_small_a_grid_is_heard_of(tensor):
    with pytest.warns(kl.KernelWarning, match="only 8 of the 12 elements"):
        kernel("scale")[1, 8].as_torch("y")((12, "f4"), tensor(normal(12)), 2.0)


def test_a_launch_takes_tensors_that_require_gradients_inside_a_function(tensor):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            covering("scale", "x")(y := torch.empty_like(x), x, 1.0)
            return y

        @staticmethod
        def backward(ctx, dy):
            (x,) = ctx.saved_tensors
            covering("scale_backward", "x")(dx := torch.zeros_like(x), x.new_zeros(1), dy, x, 1.0)
            return dx

    x = tensor([1.0, 2])
    Scale.apply(x).sum().backward()
    assert x.grad.tolist() == [2, 4]
    with pytest.raises(kl.LaunchError, match="as_torch"):
        covering("scale", "x")(torch.empty_like(x), x, 1.0)
