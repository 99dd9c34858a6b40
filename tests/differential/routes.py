"""The ways to run a generated kernel, each compared with the simulator."""

import traceback
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random

import numpy as np

import kraise_lab as kl
from kraise_lab import analysis, backends
from tests.differential.cpus import unusual_choices
from tests.differential.sizes import as_if_large
from tests.oracle.interpreter import judge

JUDGES = ("schedule", "oracle", "general", "dynamic", "other_cpu", "other_xla")
"""Beside these, each back end is a route. ``dynamic`` is XLA with no integer argument known in advance,
and ``other_cpu`` and ``other_xla`` are those back ends with choices that they would not make here."""
UNDER_JAX = ("gradient", "without_x64")
"""These make small kernels of their own."""
ROUTES = (*JUDGES, *UNDER_JAX, *backends.TABLE)


def routes_here():
    return [*JUDGES, *UNDER_JAX, *(backend.name for backend in backends.present())]


@dataclass(frozen=True)
class Failure:
    route: str
    problem: str
    """``wrong answer``, ``wrong`` and a probe's kind, the kinds of a false alarm, or an exception's type."""
    detail: str


class Trial:
    def __init__(self, sample):
        self.sample = sample

    @cached_property
    def launch(self):
        return kl.compile(self.sample.source, "generated", lang=self.sample.language).launch(
            **self.sample.launch
        )

    @cached_property
    def reference(self):
        return self.after(lambda args: _assign(args, self.launch.simulate(*args).values))

    def after(self, run):
        """All the memory behind the arguments, so that a write between a view's elements shows too."""
        bases, args = self.sample.arguments()
        run(args)
        return bases

    def failures(self, routes):
        """A kernel that does not compile or pass its check has no right answer, and goes no further."""
        for stage in ("compile", "check", "simulate"):
            if failure := self.attempt(stage):
                return [failure]
        return [failure for route in routes if (failure := self.attempt(route))]

    def attempt(self, route):
        try:
            return self.compare(route)
        except Exception as error:
            return Failure(route, type(error).__name__, "".join(traceback.format_exception(error, limit=-4)))

    def compare(self, route):
        match route:
            case "compile":
                self.launch.bind(*self.sample.arguments()[1])
            case "check":
                report = self.launch.check(*self.sample.arguments()[1])
                if not report.ok:
                    return Failure(route, ", ".join(sorted({e.kind for e in report.errors})), str(report))
            case "simulate":
                return self.misses_known(route, self.reference)
            case _ if route in UNDER_JAX:
                from tests.differential import under_jax

                if detail := getattr(under_jax, route)(Random(self.sample.source), self.sample.language):
                    return Failure(route, "wrong answer", detail)
            case _:
                run = getattr(self, route) if route in JUDGES else partial(self.on_backend, route)
                bases = self.after(run)
                if failure := self.misses_known(route, bases):
                    return failure
                if detail := self.difference(bases, dict(enumerate(self.reference)), "the simulator"):
                    return Failure(route, "wrong answer", detail)
        return None

    def misses_known(self, route, bases):
        for number, wanted in self.sample.known.items():
            if detail := self.difference(bases, {number: wanted}, "exact arithmetic"):
                kind = self.sample.name_of(number).removeprefix("probe_").rstrip("0123456789")
                return Failure(route, f"wrong {kind}", detail)
        return None

    def difference(self, bases, right, judge):
        for number, wanted in right.items():
            got = bases[number]
            if got.dtype.kind not in "biu":
                got, wanted = (
                    x.astype(np.complex128 if x.dtype.kind == "c" else np.float64) for x in (got, wanted)
                )
            same = (got == wanted) | ((got != got) & (wanted != wanted))
            if number in self.sample.approximate:
                tolerance = 1e-5 if bases[number].dtype == np.float32 else 1e-12
                same |= np.isclose(got, wanted, rtol=tolerance, atol=tolerance)
            if not same.all():
                at = tuple(np.argwhere(~same)[0].tolist())
                return (
                    f"{np.count_nonzero(~same)} elements behind {self.sample.name_of(number)} differ: "
                    f"{list(at)} is {got[at]}, and {judge} has {wanted[at]}"
                )
        return ""

    def on_backend(self, name, args):
        self.launch.replace(backend=name, check=False)(*args)

    def schedule(self, args):
        _assign(args, self.launch.replay(*args, schedule=len(self.sample.source)))

    def oracle(self, args):
        bound = self.launch.bind(*args)
        verdict = judge(bound.program, bound.geometry, bound.values)
        assert not verdict.findings, verdict.findings
        _assign(args, verdict.values)

    def general(self, args):
        self._on_xla(args, general=True, specialise=True)

    def dynamic(self, args):
        self._on_xla(args, general=False, specialise=False)

    def other_cpu(self, args):
        # A kernel of its own, or it would find the code of the usual route.
        with unusual_choices(Random(self.sample.source)):
            Trial(self.sample).on_backend("cpu", args)

    def other_xla(self, args):
        with as_if_large():
            Trial(self.sample)._on_xla(args, general=False, specialise=True)

    def _on_xla(self, args, general, specialise):
        from kraise_lab.backends.xla import in_place

        bound = self.launch.bind(*args)
        static = analysis.compiled_in(bound.program).positions if specialise else frozenset()
        in_place.prepare(bound.program, bound.geometry, bound.values, static, general=general)(bound.values)
        _assign(args, bound.values)


def _assign(args, values):
    for arg, value in zip(args, values, strict=False):
        if isinstance(arg, np.ndarray):
            arg[...] = value.reshape(arg.shape)
