"""Seeded kernels for what only ``as_jax`` does. Each function says what went wrong, or nothing.

A gradient is judged by plain JAX on the active rows alone, and a number's type by Python's own arithmetic.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

import kraise_lab as kl
from kraise_lab.versions.of_jax import enable_x64
from tests.differential import exact
from tests.differential.dialects import DIALECTS, INTEGERS

COLUMNS = 16


def _launch(w, parameters, threads):
    source = w.module([w.function("generated", None, parameters, w.lines)])
    return source, kl.compile(source, "generated", lang=w.language).launch(1, threads)


class _Steps:
    """Each writes statements that change ``v``, and gives the same step on all rows in JAX."""

    def __init__(self, random, w):
        self.random, self.w, self.loops = random, w, 0

    def call(self, name, *args):
        return self.w.math(name, "float32", *args)

    def loop(self, trips, statement):
        self.loops += 1
        with self.w.count(k := f"k{self.loops}", 0, trips):
            self.w.do(statement.format(k=k, x=f"x[t * {COLUMNS} + {k}]"))

    def product(self):
        self.loop(COLUMNS, "v += {x} * w[{k}]")
        return lambda v, x, w: v + jnp.dot(x, w, precision="highest")

    def window(self):
        taps = self.random.choice([3, 7])
        self.loop(taps, f"v += {{x}} * w[{taps} - {{k}}]")
        return lambda v, x, w: v + (x[:, :taps] * w[taps:0:-1]).sum(1)

    def recurrence(self):
        trips = self.random.choice([2, 14])
        self.loop(trips, f"v = {self.call('sin', 'v')} * w[{{k}}] + {{x}}")
        return lambda v, x, w: jax.lax.fori_loop(0, trips, lambda k, v: jnp.sin(v) * w[k] + x[:, k], v)

    def singular(self):
        """Column 0 has zeros, where a slope is infinite."""
        x = f"x[t * {COLUMNS}]"
        text, function = self.random.choice(
            [
                (self.call("exp", self.call("log", x)), lambda x: jnp.exp(jnp.log(x))),
                (self.call("sqrt", f"{x} * {x}"), lambda x: jnp.sqrt(x * x)),
                (f"{x} * {self.call('sqrt', x)}", lambda x: x * jnp.sqrt(x)),
            ]
        )
        self.w.do(f"v += w[1] * {text}")
        return lambda v, x, w: v + w[1] * function(x[:, 0])

    def function(self):
        gamma = "gamma" if self.w.language == "python" else "tgamma"
        text, function = self.random.choice(
            [
                (self.call("tanh", "v"), jnp.tanh),
                (self.call("nextafter", "v", "w[0]"), lambda v: v),
                (
                    self.call(gamma, self.call("exp", self.call("sin", "v"))),
                    lambda v: jnp.exp(gammaln(jnp.exp(jnp.sin(v)))),
                ),
            ]
        )
        self.w.do(f"v = {text}")
        return lambda v, x, w: function(v)

    def branch(self):
        x = f"x[t * {COLUMNS} + 1]"
        with self.w.block("if", f"{x} > w[2]"):
            self.w.do(f"v += {self.call('sqrt', f'{x} - w[2]')}")
        return lambda v, x, w: (
            v + jnp.where(on := x[:, 1] > w[2], jnp.sqrt(jnp.where(on, x[:, 1] - w[2], 1)), 0)
        )


def gradient(random, language):
    w, rng = DIALECTS[language](), np.random.default_rng(random.getrandbits(64))
    threads, steps = random.choice([5, 8, 33]), _Steps(random, w)
    on, cut = (rng.random(threads) < 0.7).astype(np.int32), random.randrange(2, threads)
    tests = {
        "on[t] != 0": on != 0,
        f"t < {cut}": np.arange(threads) < cut,
        "t % 3 != 1": np.arange(threads) % 3 != 1,
    }
    test, active = random.choice(list(tests.items()))
    w.declare("t", "int32", w.builtin("threadIdx.x"))
    w.declare("v", "float32", "w[0]")
    kinds = [
        steps.product,
        steps.product,
        steps.window,
        steps.recurrence,
        steps.singular,
        steps.function,
        steps.branch,
    ]
    with w.block("if", test):
        chain = [random.choice(kinds)() for _ in range(random.randint(1, 3))]
        w.do(random.choice(["y[t] = v", w.atomic("add", "y", "t % 2", "v")]))
    source, launch = _launch(
        w, [*((name, "float32", True) for name in "yxw"), ("on", "int32", True)], threads
    )
    x, weights = (
        rng.uniform(0.2, 1, (threads, COLUMNS)).astype(np.float32),
        rng.uniform(0.2, 0.9, COLUMNS).astype(np.float32),
    )
    x[rng.random(threads) < 0.2, 0] = 0
    x[~active] = random.choice([np.nan, np.inf, 0])

    def ours(x, weights):
        return launch.as_jax("y")(jnp.zeros(threads), x.reshape(-1), weights, on)

    def reference(x, weights):
        v = jnp.full(active.sum(), weights[0])
        for step in chain:
            v = step(v, x[active], weights)
        return v

    if sharded := random.random() < 0.25:
        mesh, rows = jax.make_mesh((1,), ("rows",), (jax.sharding.AxisType.Auto,)), jax.P("rows")
        ours = jax.shard_map(ours, mesh=mesh, in_specs=(rows, jax.P()), out_specs=rows)
    got, wanted = (
        jax.jit(jax.grad(lambda *a, f=f: f(*a).sum(), (0, 1)))(x, weights) for f in (ours, reference)
    )
    for name, a, b in zip("xw", got, wanted, strict=True):
        if not (same := np.isclose(a, b, rtol=2e-3, atol=1e-3, equal_nan=True)).all():
            at = tuple(np.argwhere(~same)[0].tolist())
            what = f"the gradient of {name}{list(at)}{' under shard_map' * sharded}"
            return f"{source}\n{what} is {a[at]}, and JAX has {b[at]}"
    return ""


def without_x64(random, language):
    w = DIALECTS[language]()
    with enable_x64(False):
        return _total(random, w) if language == "python" and random.random() < 0.6 else _scalar(random, w)


def _judged(source, call, answer):
    """``answer`` is None where a number does not fit, so that the call must be refused."""
    try:
        got = np.asarray(call())[0].item()
    except (kl.LaunchError, jax.errors.JaxRuntimeError, ValueError):
        if answer is None:
            return ""
        raise
    return (
        ""
        if got == answer
        else f"{source}\nit gives {got}, and not {'an error' if answer is None else answer}"
    )


def _total(random, w):
    type, threads = random.choice(["int64", "uint64"]), random.randint(2, 9)
    values = [random.choice([5, 10**8, 10**9, 2 * 10**9]) for _ in range(threads)]
    w.do(w.atomic("add", "y", 0, f"x[{w.builtin('threadIdx.x')}]"))
    source, launch = _launch(w, [("y", type, True), ("x", type, True)], threads)
    fits = sum(values) <= exact.limits(type.replace("64", "32"))[1]
    call = random.choice([lambda f: f, jax.jit])(
        lambda: launch.as_jax("y")(np.zeros(1, type), np.array(values, type))
    )
    return _judged(f"{source}\nx = {values}", call, sum(values) if fits else None)


def _scalar(random, w):
    """The kernel takes away what it should have been given."""
    type = "float64" if w.language == "python" else random.choice(["float64"] * 4 + INTEGERS)
    if type == "float64":
        value, answer, traced = random.uniform(-9, 9), 0, False
    else:
        value, traced = (
            random.choice([-70000, -129, -1, 7, 128, 300, 40000, 2**31 - 1]),
            random.random() < 0.7,
        )
        answer = 0 if exact.limits(type)[0] <= value <= exact.limits(type)[1] else None
    w.do(f"y[0] = {w.cast('float64', 'a')} - ({value!r})")
    source, launch = _launch(w, [("y", "float32", True), ("a", type, False)], 1)
    function = jax.jit(launch.as_jax("y")) if traced else launch.as_jax("y")
    return _judged(f"{source}\na = {value}", lambda: function(np.ones(1, np.float32), value), answer)
