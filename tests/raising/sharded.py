"""Run as a program, since the number of devices is fixed when JAX starts.

With no argument it uses four CPU devices. With a port and a rank it is one of two processes.
"""

import re
import sys

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding

import kraise_lab as kl
from tests.samples import workload

COLLECTIVES = r"all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter"
SIZES = {"square": 1000, "heat": 48, "matmul": 40, "self_dot": 1000}


def check(name, language, axis_type):
    sample = workload(name)
    settings, (*arrays, n) = sample.problem(SIZES[name])
    raised = kl.compile(getattr(sample, language)).launch(**settings).as_jax()
    mesh = jax.make_mesh((4,), ("rows",), axis_types=(axis_type,))
    placed = [
        jax.make_array_from_callback(
            a.shape, NamedSharding(mesh, jax.P("rows" if len(a) > 1 else None)), a.__getitem__
        )
        for a in arrays
    ]
    function = jax.jit(lambda *arrays: raised(*arrays, n)[0])
    result, expected = function(*placed), np.asarray(sample.tensor(*arrays, n)[0])
    for shard in result.addressable_shards:
        np.testing.assert_allclose(shard.data, expected[shard.index], rtol=1e-4)
    if name == "square":
        assert not re.search(COLLECTIVES, function.lower(*placed).compile().as_text())
    if name != "self_dot":
        assert not result.is_fully_replicated


def check_a_derivative_through_doubles():
    source = "__global__ void k(float* y, float* x) { y[threadIdx.x] = exp(x[threadIdx.x] / 3.0) * 0.1; }"
    raised = kl.compile(source)[1, 2].as_jax("y")
    mesh, rows = jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows")
    mapped = jax.shard_map(lambda x: raised(np.zeros(2, "f4"), x), mesh=mesh, in_specs=rows, out_specs=rows)
    x = np.arange(8, dtype="f4")
    np.testing.assert_allclose(jax.grad(lambda x: mapped(x).sum())(x), np.exp(x / 3) / 30, rtol=1e-6)


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2 if sys.argv[1:] else 4)
    if sys.argv[1:]:
        address = f"127.0.0.1:{sys.argv[1]}"
        jax.distributed.initialize(
            address,
            2,
            int(sys.argv[2]),
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )
    for name in SIZES:
        check(name, "PYTHON", AxisType.Auto)
        if not sys.argv[1:]:
            check(name, "CUDA", AxisType.Explicit)
    if not sys.argv[1:]:
        check_a_derivative_through_doubles()
    print("all right")
