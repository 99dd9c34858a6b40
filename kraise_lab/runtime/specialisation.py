"""A launch on arguments of fixed types and shapes: checked and compiled once, and then looked up."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kraise_lab import analysis, backends, gpu
from kraise_lab.backends import Backend, Runner
from kraise_lab.backends.simulated import backend_despite
from kraise_lab.backends.through_host import is_on_device
from kraise_lab.backends.values import known_integers
from kraise_lab.cache import Recent
from kraise_lab.errors import BackendError, KernelError, KernelWarning
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.runtime import checking, targets
from kraise_lab.runtime.aliasing import Aliasing, Overlaps
from kraise_lab.runtime.allocations import Placements
from kraise_lab.runtime.arguments import Item, Shaped
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.integers import Integers
from kraise_lab.runtime.notices import Notices
from kraise_lab.runtime.scalars import exactly
from kraise_lab.runtime.settings import Settings
from kraise_lab.runtime.template import Template
from kraise_lab.runtime.verdicts import Context, Verdict, Verdicts

if TYPE_CHECKING:
    from kraise_lab.check import Report

_RUNNERS_KEPT = 64


def specialisation_of(
    template: Template,
    settings: Settings,
    key: Hashable,
    items: Sequence[Item],
    needs_ir: bool,
    narrowed: bool = False,
) -> Specialisation:
    """``key`` has the settings and each item's fingerprint."""
    found: Specialisation | None = template.specialisations.get(key)
    if found is None:
        with template.lock:
            found = template.specialisations.get(key)
            if found is None:
                found = Specialisation(template, settings, items, needs_ir, narrowed)
                template.specialisations[key] = found
    return found


class Specialisation:
    """It serves calls in place and under JAX alike. Their aliasing and their scalars still vary."""

    @safely_interrupted
    def __init__(
        self, template: Template, settings: Settings, items: Sequence[Item], needs_ir: bool, narrowed: bool
    ) -> None:
        self.backend = backend = backends.choose(settings.backend)
        if reason := backend.missing():
            raise BackendError(reason)
        backend.get_ready()
        self.binding = binding = Binding(
            template, items, needs_ir=needs_ir or not backend.takes_cpp, narrowed=narrowed
        )
        binding.note_launch(settings, items)
        self.always_checks = settings.check == "always"
        self._notices = Notices(only_warns=settings.check == "warn")
        self.job = replace(
            binding.job(targets.geometry_of(settings, binding)),
            on_strays=self._notices.after_running if settings.check else None,
        )
        self.is_empty = settings.is_empty
        self._chooser = backends.Chooser(settings.backend, self.job, [items[n] for n in binding.arrays])
        self._compiles_integers = (
            backend.compiles_integers or self._chooser.is_open
        ) and binding.compiled is not None
        self._lock = template.lock
        self._aliasing = Aliasing(binding.arrays, items)
        self._traced = frozenset(n for n, item in enumerate(items) if isinstance(item, Shaped))
        self._watched: Recent[Hashable, frozenset[int]] = Recent(_RUNNERS_KEPT)
        self._ready: Recent[Hashable, tuple[Runner, Verdict]] = Recent(_RUNNERS_KEPT)
        self._runners: Recent[Hashable, Runner] = Recent(_RUNNERS_KEPT)

    @cached_property
    def _verdicts(self) -> Verdicts:
        return Verdicts(self.job.program)

    @cached_property
    def _integers(self) -> Integers:
        return Integers(self.job.program, analysis.compiled_in(self.job.program).positions - self._traced)

    @safely_interrupted
    def check_if_new(self, values: Sequence[Any], context: Context, check: Callable[[], Report]) -> Verdict:
        """Raises if the launch is not to run, and gives its warnings."""

        def told() -> Report:
            self._notices.before_running(report := check())
            return report

        if self.is_empty:
            return Verdict()
        with self._lock:
            if self.always_checks:
                return Verdict.of(told())
            return self._verdicts.check_if_new(values, context, told)

    def backend_for(self, verdict: Verdict, chosen: Backend | None = None) -> Backend:
        return backend_despite(verdict.errors, chosen or self.backend)

    def choice(self, values: Sequence[Any]) -> backends.Choice:
        """Where a launch with no errors would run now."""
        with self._lock:
            static = self._integers.would_observe(values) if self._chooser.is_open else frozenset()
        return self._chooser.choose(values, static)

    def static(self, values: Sequence[Any]) -> frozenset[int]:
        """The positions of the integers to compile in for this call."""
        with self._lock:
            return self._integers.observe(values)

    def run(
        self,
        args: Sequence[Any],
        items: Sequence[Item],
        stream: int,
        check: bool,
        placements: Placements,
        report: Report | None,
    ) -> str | None:
        """``report`` is of the caller's own check."""
        binding = self.binding
        values = binding.values(items)
        overlaps = self._aliasing.of(items)
        situation = check, overlaps, placements
        watched = self._watched.get(situation)
        if watched is None:
            self._admit(args, items, overlaps)
            self._watched[situation] = watched = self._scalars_to_watch(check, Context(overlaps, placements))
        key = (situation, *[exactly(values[position]) for position in watched])
        if report:
            verdict = Verdict.of(report)
            runner = self._runner(values, overlaps, verdict._replace(cleared=False))
        elif (ready := self._ready.get(key)) and not (check and self.always_checks):
            runner, verdict = ready
        else:
            verdict = Verdict()
            if check:
                context = Context(overlaps, placements)
                verdict = self.check_if_new(
                    values, context, lambda: self._check(items, values, placements, stream)
                )
                self._watched[situation] = watched = self._scalars_to_watch(check, context)
                key = (situation, *[exactly(values[position]) for position in watched])
            runner = self._runner(values, overlaps, verdict)
            self._ready[key] = runner, verdict.lasting()
        try:
            printed = runner(values, stream)
        except (KernelError, KernelWarning):  # It has run.
            self._finish(args, items, values, placements, verdict)
            raise
        if placements or binding.staged:
            self._finish(args, items, values, placements, verdict)
        return printed

    def _finish(
        self,
        args: Sequence[Any],
        items: Sequence[Item],
        values: Sequence[Any],
        placements: Placements,
        verdict: Verdict,
    ) -> None:
        self.binding.unstage(items, values)
        for position, placement in placements:
            if placement.gaps and position in self.binding.written:
                footprint = verdict.footprints.get(position)
                args[position].allocation.write(items[position], footprint.written if footprint else None)

    def precompile(self, items: Sequence[Item], unknown: frozenset[int]) -> None:
        """Compiles what ``run`` would. The ``unknown`` integers are left as run-time arguments."""
        self.binding.check_writable(items, items)
        with self._lock:
            if self._compiles_integers:
                self._integers.make_dynamic(unknown)
            self._runner(self.binding.values(items), self._aliasing.of(items), Verdict())

    def _admit(self, args: Sequence[Any], items: Sequence[Item], overlaps: Overlaps) -> None:
        self.binding.check_writable(args, items)
        if overlaps:
            self.binding.check_aliasing(items)

    def _scalars_to_watch(self, check: bool, context: Context) -> frozenset[int]:
        """Those whose change may call for a check or for other code. Any other changes at no cost."""
        if check and not self.is_empty:
            with self._lock:
                return self._verdicts.watched(context).positions
        return analysis.compiled_in(self.job.program).positions if self._compiles_integers else frozenset()

    def _check(
        self, items: Sequence[Item], values: Sequence[Any], placements: Placements, stream: int
    ) -> Report:
        if not self._chooser.is_open:
            self.backend.begin(self.job, values)
        if is_on_device([items[position] for position in self.binding.arrays]):
            gpu.Stream(stream).synchronize()  # The checker must see what earlier launches wrote.
        return checking.check_before_running(
            self.binding, self.job.geometry, items, placements, self.always_checks
        )

    @safely_interrupted
    def _runner(self, values: Sequence[Any], overlaps: Overlaps, verdict: Verdict) -> Runner:
        if self.is_empty:
            return lambda values, stream: None
        with self._lock:
            static = self.static(values) if self._compiles_integers else frozenset()
            chosen = self._chooser.choose(values, static).backend if self._chooser.is_open else None
            backend = self.backend_for(verdict, chosen)
            static = static if backend.compiles_integers else frozenset()
            key = backend, overlaps, known_integers(self.job.program, values, static) if static else ()
            cleared = verdict.cleared and backend.guards_accesses
            # Code with guards, if it exists, is better than compiling again.
            runner = self._runners.get((key, False)) or self._runners.get((key, cleared))
            if runner is None:
                job = replace(self.job, cleared=cleared)
                self._runners[key, cleared] = runner = backend.runner(job, values, static)
            return runner
