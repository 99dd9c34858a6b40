"""``vectorize`` and ``guvectorize`` against Numba's: on a GPU its CUDA target, else the better CPU target."""

import math
import statistics
from importlib import import_module

import numba
import numpy as np

import kraise_lab as kl
from kraise_lab import gpu
from tests.bench.bench_raising import interleaved

SIZES = (1 << 10, 1 << 24)
ROUNDS = 15


def add(a, b):
    return a + b


def gaussian(x, mean, sigma):
    return math.exp(np.float32(-0.5) * ((x - mean) / sigma) ** 2) / (sigma * np.float32(2.5066283))


def escape_time(re, im):
    x = y = np.float32(0)
    for step in range(20):
        x, y = x * x - y * y + re, (x + x) * y + im
        if x * x + y * y > 4:
            return step
    return 20


def length(row, out):
    total = np.float32(0)
    for value in row:
        total += value * value
    out[0] = math.sqrt(total)


def product(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = np.float32(0)
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total


def cases(n):
    """Each has a function, its decorator's arguments and the shapes of its inputs. None is a number."""
    side = math.isqrt(n)
    return {
        "add": (add, ["f4(f4, f4)"], [(n,), (n,)]),
        "add, broadcast": (add, ["f4(f4, f4)"], [(side, side), (side,)]),
        "gaussian": (gaussian, ["f4(f4, f4, f4)"], [(n,), None, None]),
        "escape time": (escape_time, ["i4(f4, f4)"], [(side, 1), (side,)]),
        "row lengths": (length, ["(f4[:], f4[:])", "(n)->()"], [(n // 16, 16)]),
        "small products": (
            product,
            ["(f4[:,:], f4[:,:], f4[:,:])", "(m,n),(n,p)->(m,p)"],
            [(n // 16, 4, 4)] * 2,
        ),
    }


def call(library, target, function, declaration, args):
    signature, *layout = declaration
    ufunc = (library.guvectorize if layout else library.vectorize)([signature], *layout, target=target)(
        function
    )
    if target != "cuda":
        return lambda: ufunc(*args)
    cuda = import_module(f"{library.__name__}.cuda")
    placed = [cuda.to_device(arg) if arg.ndim else arg for arg in args]
    return lambda: (ufunc(*placed), cuda.synchronize())[0]


def on_host(result):
    return result if isinstance(result, np.ndarray) else result.copy_to_host()


def main():
    if gpu.available():
        from tests.bench.bench_gpu import numba_cuda

        numba_cuda()
    rng, targets = np.random.default_rng(0), ["cuda"] if gpu.available() else ["cpu", "parallel"]
    print(f"{'':16}{'elements':>10}{'ours, ms':>10}  over Numba's {' or '.join(targets)}")
    for n in SIZES:
        ratios = []
        for name, (function, declaration, shapes) in cases(n).items():
            args = [rng.random(shape, np.float32) if shape else np.float32(0.5) for shape in shapes]
            calls = [call(kl, "cuda", function, declaration, args)]
            calls += [call(numba, target, function, declaration, args) for target in targets]
            expected = call(numba, "cpu", function, declaration, args)()
            # An escape time hangs on rounding.
            ours, *theirs = (np.isclose(on_host(f()), expected, rtol=1e-4).mean() > 0.999 for f in calls)
            assert ours
            # With no result for JAX to look through.
            own, *peers = interleaved([lambda f=f: f() is None for f in calls], ROUNDS)
            ratios += [own / min(peers)] * all(theirs)
            verdict = f"{ratios[-1]:.2f}x" if all(theirs) else "its result is wrong"
            print(f"{name:16}{n:>10}{1000 * own:>10.3f}  {verdict}", flush=True)
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {max(ratios):.2f}x\n")


if __name__ == "__main__":
    main()
