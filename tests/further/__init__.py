"""More kernels in the spellings that courses and real code use, each with its hand-written JAX.

A sample has ``source``, ``problem(n)`` and ``tensor(*args)`` as the workloads do, and a size for the tests
and one for the benchmark. ``general`` names the StableHLO operations that it may keep.
"""

from tests.further import neighbours, products, reductions, rows, scatters

SAMPLES = {
    sample.name: sample
    for module in (reductions, products, rows, neighbours, scatters)
    for sample in module.SAMPLES
}
