"""Each way to run a workload, verified against its tensor form before it can be timed."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

import kraise_lab as kl
from tests.bench import opencl_source
from tests.bench.opencl_workloads import OpenCLRun
from tests.samples import assert_expected


class Contender(NamedTuple):
    run: Callable
    restore: Callable = lambda: None
    """Puts back what `run` overwrote: a second sort or search would otherwise have less to do."""


class NotApplicable(Exception):
    pass


def jitted(function, args):
    """On arrays that are already in JAX, with the integers static."""
    static = [n for n, arg in enumerate(args) if isinstance(arg, np.integer)]
    placed = [arg.item() if n in static else jax.device_put(arg) for n, arg in enumerate(args)]
    compiled = jax.jit(function, static_argnums=static)
    return lambda: compiled(*placed)


def verified_jit(sample, launch, args, expected):
    raised = jitted(launch.as_jax([launch.kernel.parameter_names[n] for n in expected]), args)
    assert_expected(sample, dict(zip(expected, raised(), strict=True)), expected)
    return raised


class Problem:
    def __init__(self, sample, size):
        self.sample = sample
        self.settings, self.args = sample.problem(sample.SIZES[size])
        # Or JAX would be timed on half the bytes.
        jax.config.update("jax_enable_x64", any(arg.dtype == np.float64 for arg in self.args if arg.ndim))

    @cached_property
    def reference(self):
        return jitted(self.sample.tensor, self.args)

    @cached_property
    def expected(self):
        return jax.tree.map(np.array, self.reference())

    def copies(self):
        return [arg.copy() for arg in self.args]

    def verify(self, results):
        assert_expected(self.sample, results, self.expected)

    def launch(self, language, **choices):
        kernel = kl.compile(getattr(self.sample, language), self.sample.KERNEL)
        return kernel.launch(**self.settings, **choices)

    def by_jax(self):
        jax.block_until_ready(self.reference())
        return Contender(lambda: jax.block_until_ready(self.reference()))

    def by_jit(self, language):
        launch = self.launch(language, backend="xla", check=False)
        raised = verified_jit(self.sample, launch, self.args, self.expected)
        return Contender(lambda: jax.block_until_ready(raised()))

    def by_launch(self, language, **choices):
        return self._in_place(self.launch(language, **choices))

    def by_numba(self):
        from tests.bench import numba_later, numba_workloads

        twins = vars(numba_workloads) | vars(numba_later)
        if self.sample.KERNEL not in twins:
            raise NotApplicable
        return self._in_place(twins[self.sample.KERNEL])

    def by_pocl(self, group_per_warp=False):
        if group_per_warp and not opencl_source.warps_are_independent(
            self.sample.CUDA, self.settings["block"]
        ):
            raise NotApplicable
        run = OpenCLRun(self.sample, self.settings, self.args, group_per_warp=group_per_warp)
        run()
        results = run.results()
        self.verify(results)
        changed = self._changed(results.items())
        return Contender(run, lambda: run.restore(changed))

    def _in_place(self, function):
        args = self.copies()
        function(*args)
        changed = self._changed(enumerate(args))

        def restore():
            for position in changed:
                args[position][...] = self.args[position]

        # A repeated launch takes another path than the first, and is the one that is timed.
        restore()
        function(*args)
        self.verify(args)
        return Contender(lambda: function(*args), restore)

    def _changed(self, results):
        return [position for position, result in results if not np.array_equal(result, self.args[position])]
