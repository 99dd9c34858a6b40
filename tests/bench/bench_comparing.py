"""What it costs to compare two kernels, and to use a pair of them in JAX or PyTorch. Times are of the CPU."""

import contextlib
import importlib.util
import statistics
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from IPython.core.interactiveshell import InteractiveShell

import kraise_lab as kl
from tests.testing.kernels import PLAIN, kernel, normal

SIZES = (1 << 10, 1 << 22)
GIVEN = {"backward_args": {"out": "y", "count": "n"}, **PLAIN}


def milliseconds(function):
    function()
    times = []
    while len(times) < 3 or sum(times) < 0.3:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


def cases(n):
    x, dy, y = normal(n), normal(n, seed=1), np.zeros(n, "f4")
    forward, backward = kernel("squash")[n // 256, 256], kernel("squash_backward")[n // 256, 256]
    sized, other = kernel("squash")[lambda n: n // 256, 256], kernel("squash")[n // 128, 128]
    args, expected = (y, x, n), np.tanh(x.astype("f8"))
    yield "a launch", lambda: forward(*args)
    yield "a launch whose grid is a function", lambda: sized(*args)
    args = y * 0, x, n
    yield "inspect", lambda: forward.inspect(*args)
    yield "inspect(expect=)", lambda: forward.inspect(*args, expect={"y": expected})
    yield "inspect(like=)", lambda: forward.inspect(*args, like=(other, args))
    shell = InteractiveShell.instance()
    kl.load_ipython_extension(shell)
    shell.user_ns.update(squash=forward.kernel, other=other, x=x, n=n, expected=expected)
    for flag in ("--expect y=expected", '--like "other(0 * x, x, n)"'):
        yield f"a cell, {flag.split()[0]}", partial(cell, shell, f"squash[n // 256, 256](0 * x, x, n) {flag}")
    yield "assert_clean(expect=)", lambda: kl.testing.assert_clean(forward, *args, expect={"y": expected})
    yield "assert_same", lambda: kl.testing.assert_same((forward, args), (other, args))
    pair = (forward, args), (backward, (y * 0, dy, args[0], n))
    yield "assert_gradient", lambda: kl.testing.assert_gradient(*pair, **PLAIN)
    for name, pairing in (("", {}), (", backward=", {"backward": backward, **GIVEN})):
        yield from under_jax(f"as_jax{name}", forward.as_jax("y", **pairing), jnp.array(x), jnp.array(dy))
        if importlib.util.find_spec("torch"):
            yield from under_torch(f"as_torch{name}", forward.as_torch("y", **pairing), x, dy)


def cell(shell, line):
    with contextlib.redirect_stdout(None):
        shell.run_line_magic("gpukernel", line)


def under_jax(name, f, x, dy):
    def both(x, dy):
        y, pull = jax.vjp(lambda x: f((x.shape, x.dtype), x, x.size), x)
        return y, pull(dy)

    jitted = jax.jit(both)
    yield f"{name}: value", lambda: f((x.shape, x.dtype), x, x.size).block_until_ready()
    yield f"{name}: and gradient", lambda: jax.block_until_ready(both(x, dy))
    yield f"{name}: and gradient, jit", lambda: jax.block_until_ready(jitted(x, dy))


def under_torch(name, f, x, dy):
    import torch

    x, dy = torch.tensor(x, requires_grad=True), torch.tensor(dy)
    yield f"{name}: value", lambda: f((x.shape, x.dtype), x, x.numel())
    yield f"{name}: and gradient", lambda: torch.autograd.grad(f((x.shape, x.dtype), x, x.numel()), x, dy)


def main():
    columns = [{name: milliseconds(function) for name, function in cases(n)} for n in SIZES]
    print(f"{'ms, for tanh of':42}" + "".join(f"{n:>12,}" for n in SIZES))
    for name in columns[0]:
        print(f"{name:42}" + "".join(f"{column[name]:>12.3f}" for column in columns))


if __name__ == "__main__":
    main()
