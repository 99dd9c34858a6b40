"""A launch for each kernel in pasted/, and what NumPy says it should compute."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from scipy.signal import correlate2d
from scipy.special import log_softmax

import kraise_lab as kl

FOLDER = Path(__file__).with_name("pasted")
LAUNCHES = {}


@dataclass
class Problem:
    kernel: object
    launch: tuple
    args: tuple
    outputs: list
    """Pairs of an array among the arguments, or a function that gives one, and what it should hold."""
    options: dict = field(default_factory=dict)

    def configured(self, **options):
        return self.kernel.launch(*self.launch, **self.options, **options)

    def assert_solved(self):
        for actual, expected in self.outputs:
            actual = actual() if callable(actual) else actual
            tolerance = 1e-2 if actual.dtype == bfloat16 else 1e-4
            np.testing.assert_allclose(actual.astype(float), expected, rtol=tolerance, atol=tolerance)


def problem(function):
    LAUNCHES[function.__name__] = function
    return function


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def load(file, name, **options):
    return kl.load(FOLDER / file, name=name, **options)


@problem
def matrices_as_structs():
    a, b, c = floats(8, 12), floats(12, 16), np.zeros((8, 16), np.float32)
    args = (12, 8, 12, a), {"width": 16, "height": 12, "stride": 16, "elements": b}, (16, 8, 16, c)
    return Problem(load("textbook.cu", "MatMulKernel"), ((4, 2), (4, 4)), args, [(c, a @ b)])


@problem
def convolution_with_constant_memory():
    kernel, image, weights = load("textbook.cu", "convolution_tiled"), floats(10, 14), floats(3, 3)
    kernel.symbols["F_c"], out = weights, np.zeros_like(image)
    return Problem(
        kernel, ((3, 2), (8, 8)), (image, out, 14, 10), [(out, correlate2d(image, weights, "same"))]
    )


@problem
def julia_set():
    out, axis = np.zeros((16, 16), np.uint8), np.arange(16) / 4 - 2
    z, steps = axis + 1j * axis[:, None], 0
    for _ in range(5):
        z = z * z + (-0.75 + 0.25j)
        steps += abs(z) ** 2 <= 1000
    return Problem(load("textbook.cu", "julia"), ((16, 16), 1), (out,), [(out, steps)])


@problem
def work_efficient_scan():
    x, out = floats(64), np.zeros(64, np.float32)
    return Problem(
        load("textbook.cu", "prescan"), (1, 32), (out, x, 64), [(out, x.cumsum() - x)], {"shared_bytes": 320}
    )


@problem
def sparse_product():
    dense, x, y = floats(20, 9).clip(0), floats(9), np.zeros(20, np.float32)
    starts = np.r_[0, (dense > 0).sum(1).cumsum()].astype(np.uint32)
    matrix = 20, starts, dense.nonzero()[1].astype(np.uint32), dense[dense > 0]
    return Problem(load("textbook.cu", "spmv_csr_kernel"), (1, 32), (matrix, x, y), [(y, dense @ x)])


@problem
def arrays_as_parameters():
    a, c = floats(4, 4), np.zeros((4, 4), np.float32)
    return Problem(load("textbook.cu", "MatAdd"), (1, (4, 4)), (a, 2 * a, c), [(c, 3 * a)])


@problem
def pitched_rows():
    x = floats(3, 8)
    return Problem(load("textbook.cu", "pitched"), (3, 8), (x, 32, 5), [(x, x * np.r_[[2] * 5, [1] * 3])])


def _reduction(type, dtype):
    x, out = (100 * floats(1000)).astype(dtype), np.zeros(2, dtype)
    kernel = load("samples.cu", f"reduce6<{type}, 128, false>")
    return Problem(kernel, (2, 128), (x, out, 1000), [(out.sum, x.sum())], {"shared_bytes": 128 * x.itemsize})


@problem
def reduction_of_ints():
    return _reduction("int", np.int32)


@problem
def reduction_of_doubles():
    return _reduction("double", np.float64)


@problem
def single_pass_reduction():
    x, out = np.arange(192, dtype=np.int32), np.zeros(1, np.int32)
    return Problem(
        load("samples.cu", "reduceSinglePass"), (3, 64), (x, np.zeros(3, np.int32), out), [(out, x.sum())]
    )


@problem
def warp_aggregated_filter():
    x, count = (100 * floats(150)).astype(np.int32), np.zeros(1, np.int32)
    kept = np.zeros((x > 0).sum(), np.int32)
    outputs = [(lambda: np.sort(kept), np.sort(x[x > 0])), (count, kept.size)]
    return Problem(load("samples.cu", "filter_arr"), (2, 32), (kept, count, x, 150), outputs)


@problem
def n_bodies():
    bodies, out = floats(32, 4), np.zeros((32, 3), np.float32)
    r = bodies[None, :, :3] - bodies[:, None, :3]
    expected = (r * (bodies[:, 3] * ((r**2).sum(2) + 0.01) ** -1.5)[..., None]).sum(1)
    return Problem(
        load("samples.cu", "accelerations<float>"),
        (2, 16),
        (out, bodies),
        [(out, expected)],
        {"shared_bytes": 256},
    )


@problem
def bitonic_sort():
    keys = abs(1000 * floats(2, 64)).astype(np.uint32)
    out = np.zeros_like(keys)
    return Problem(load("samples.cu", "bitonicSortShared"), (2, 32), (out, keys, 1), [(out, np.sort(keys))])


def _sgemm(name):
    a, b, c = floats(32, 12), floats(12, 48), floats(32, 48)
    return Problem(
        load("sgemm.cu", name), ((3, 2), 16), (32, 48, 12, 0.5, a, b, 2.0, c), [(c, a @ b / 2 + 2 * c)]
    )


@problem
def vectorised_sgemm():
    return _sgemm("sgemmVectorize<16, 16, 4, 4, 4>")


@problem
def double_buffered_sgemm():
    return _sgemm("sgemmDoubleBuffered")


def _gelu(dtype, **options):
    x, out = floats(512, dtype=dtype), np.zeros(512, dtype)
    v = x.astype(float)
    expected = v / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (v + 0.044715 * v**3)))
    return Problem(
        load("llm/train.cu", "gelu_forward", **options), (x.itemsize, 32), (out, x), [(out, expected)]
    )


@problem
def packed_gelu_in_bfloat16():
    return _gelu(bfloat16)


@problem
def packed_gelu_in_float32():
    return _gelu(np.float32, defines={"ENABLE_FP32": None})


@problem
def layer_norm():
    x, weight, out = floats(3, 160), floats(160), np.zeros((3, 160), np.float32)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight
    args = out, None, x, weight, 3, 160
    return Problem(
        load("llm/train.cu", "layernorm_forward"), (2, 64), args, [(out, expected)], {"shared_bytes": 640}
    )


@problem
def classifier():
    logits, targets = floats(3, 100), np.array([5, 99, 0], np.int32)
    losses, probabilities, logs = np.zeros(3, np.float32), np.zeros_like(logits), log_softmax(logits, 1)
    outputs = [(losses, -logs[range(3), targets]), (probabilities, np.exp(logs))]
    return Problem(
        load("llm/train.cu", "fused_classifier<true>"),
        (3, 64),
        (logits, losses, probabilities, targets, 100),
        outputs,
    )


@problem
def optimiser_with_deduced_types():
    params, grads, moment = floats(50, dtype=bfloat16), floats(50, dtype=np.float16), np.ones(50, np.float32)
    new_moment = 0.1 * grads.astype(float) + 0.9
    outputs = [(moment, new_moment), (params, params.astype(float) - 0.5 * new_moment)]
    return Problem(
        load("llm/train.cu", "adamw"), (2, 32), (params, None, grads, moment, 50, 0.5, 0.9), outputs
    )
