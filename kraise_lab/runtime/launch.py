"""A kernel with its grid and block: run it, check it, or ask what it compiles to."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kraise_lab import backends, gpu
from kraise_lab.analysis import compiled_in
from kraise_lab.errors import BackendError, CompileError, KernelError, LaunchError
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.ir import Dim3, Geometry, Listing, Program
from kraise_lab.runtime import checking, defaults, executor, sizing, spreading, stages, targets
from kraise_lab.runtime.arguments import Item, accept, describe
from kraise_lab.runtime.binding import Binding, like
from kraise_lab.runtime.notices import Notices
from kraise_lab.runtime.settings import Settings, Wishes, parse_wishes, seed_of, settled
from kraise_lab.runtime.template import Template

if TYPE_CHECKING:
    from kraise_lab.backends.raised import Raised
    from kraise_lab.check import Report
    from kraise_lab.check.estimating import Estimate
    from kraise_lab.check.profile import Profile
    from kraise_lab.check.provenance import Origin
    from kraise_lab.check.remedies import Relaunch
    from kraise_lab.check.repair import NeedlessBarriers, Repair
    from kraise_lab.check.rounding import Reruns
    from kraise_lab.check.timeline import Timeline
    from kraise_lab.check.trace import Execution
    from kraise_lab.check.watch import Watch
    from kraise_lab.hardware.occupancy import LaunchConfig
    from kraise_lab.runtime.tune import Tuning
    from kraise_lab.simulate import Outcome
    from kraise_lab.view import View

# CUDA reserves the handles 0, 1 and 2. Any other is an address, and no address is as low as these.
_NOT_STREAMS = range(3, 1 << 20)


@dataclass(frozen=True)
class Bound:
    """A launch as the readers of the IR take it. ``values`` are on the host, with the symbols last."""

    program: Program
    geometry: Geometry
    values: list[Any]


class Launch:
    """Calling it runs the kernel, and writes the results into the arguments."""

    def __init__(self, kernel: Template, wishes: Wishes, stream: Any) -> None:
        if wishes.check is None and kernel.default_check is not None:
            wishes = wishes._replace(check=kernel.default_check)
        self.wishes = wishes
        self._settled = defaults.current, settled(wishes, defaults.current)
        if isinstance(stream, int | np.integer) and int(stream) in _NOT_STREAMS:
            raise LaunchError(
                f"{stream} is not a stream",
                hint="for dynamic shared memory write "
                f"{kernel.name}[grid, block, 0, {stream}], or {kernel.name}<<<grid, block, {stream}>>>",
            )
        self.kernel = kernel
        self.stream = stream
        self.tuning: Tuning | None = None
        """On a launch that ``tune`` chose, the table of what was tried."""
        self._stream_handle = gpu.stream_handle(stream)

    @property
    def settings(self) -> Settings:
        """With the defaults as they are now. A size that is a function is None until ``spread``."""
        if self._settled[0] is not defaults.current:
            self._settled = defaults.current, settled(self.wishes, defaults.current)
        return self._settled[1]

    @property
    def checks(self) -> defaults.Check:
        return self.settings.check

    @property
    def grid(self) -> Dim3 | None:
        return self.settings.grid

    @property
    def block(self) -> Dim3 | None:
        return self.settings.block

    @property
    def ndrange(self) -> Dim3 | None:
        return self.settings.ndrange

    @property
    def shared_bytes(self) -> int:
        return self.settings.shared_bytes

    @property
    def backend(self) -> str:
        return self.settings.backend

    @property
    def resolved_backend(self) -> str:
        """Where it usually runs. ``choice`` answers for given arguments."""
        return backends.choose(self.backend).name

    @safely_interrupted
    def choice(self, *args: Any) -> backends.Choice:
        """The back end that a call would run on, and why if ``"auto"`` chose it."""
        launch, args = self.spread(args)
        return executor.choice(launch.kernel, launch.settings, args)

    def replace(self, **changes: Any) -> Launch:
        """A launch that differs in these keywords of ``Kernel.launch``."""
        stream, fields = changes.pop("stream", self.stream), self.wishes.keywords()
        for name in changes.keys() - fields.keys():
            raise LaunchError(f"a launch has no setting called `{name}`")
        for given, displaced in (("grid", "ndrange"), ("ndrange", "grid")):
            if changes.get(given) is not None:
                fields[displaced] = None
        return Launch(self.kernel, parse_wishes(**fields | changes), stream)

    def __call__(self, /, *args: Any, **keywords: Any) -> None:
        args, settings = self.kernel.positional(args, keywords), self.settings
        if self.wishes.functions:
            settings = settled(sizing.fitted(self.wishes, self.kernel, args), defaults.current)
        kernel, args = spreading.spread(self.kernel, args)
        try:
            printed = executor.run(kernel, settings, args, self._stream_handle, bool(settings.check))
        except KernelError as error:
            sys.stdout.write(error.without_printed())
            raise
        except MemoryError:
            raise BackendError(
                f"this machine has too little memory to check and run {self.kernel.name} on arrays so large",
                hint="try it on smaller ones",
            ) from None
        if printed:
            sys.stdout.write(printed)

    def run(self, *args: Any, report: Report | None = None) -> str:
        """Runs it with no check beforehand, whatever the caller's report says. Returns what it printed."""
        launch, args = self.spread(args)
        return executor.run(launch.kernel, launch.settings, args, self._stream_handle, False, report) or ""

    @safely_interrupted
    def check(
        self,
        *args: Any,
        budget: float | None = None,
        sample: bool = False,
        progress: Callable[..., None] | None = None,
    ) -> Report:
        """Checks every block, unless the budget (in seconds) runs out. The arguments stay as they are."""
        if budget is not None and not (isinstance(budget, int | float | np.number) and budget >= 0):
            raise LaunchError(f"the budget is {budget!r}, and must be a number of seconds")
        launch, args = self.spread(args)
        binding, geometry, items = launch._bind(args)
        placements = checking.placements_of(args, items)
        return checking.check(
            binding, geometry, items, placements, budget=budget, sample=sample, progress=progress
        )

    @safely_interrupted
    def as_jax(
        self, outputs: str | Sequence[str] | None = None, max_trips: int | None = None, **pairing: Any
    ) -> Callable[..., Any]:
        """A pure function of the same arguments, which returns the arrays that the kernel may write.

        A hand-written derivative takes ``backward=launch, cotangents={"y": "dy"}, gradients={"x": "dx"}``,
        and ``backward_args`` for any parameter that it does not share with this kernel.
        """
        from kraise_lab.runtime.jax_function import jax_function

        return jax_function(self, outputs, max_trips, pairing)

    @safely_interrupted
    def as_torch(self, *outputs: Any, max_trips: int | None = None, **pairing: Any) -> Callable[..., Any]:
        """As ``as_jax``, but a differentiable function of PyTorch's tensors."""
        from kraise_lab.runtime.torch_function import torch_function

        named = outputs[0] if len(outputs) == 1 else outputs or pairing.pop("outputs", None)
        return torch_function(self, named, max_trips, pairing)

    def code(self, stage: str, *args: Any, arch: str | None = None) -> str:
        """The text of a stage, such as "ir", "tensor" or "ptx". It needs no GPU."""
        return str(self.listing(stage, *args, arch=arch))

    @safely_interrupted
    def listing(self, stage: str, *args: Any, arch: str | None = None) -> Listing:
        """As ``code``, with the source line that each line came from."""
        found = stages.find_stage(stage)
        binding, geometry, items = self._describe(args, needs_ir=False)
        return found.listing(binding.job(geometry), binding.values(items), arch)

    @safely_interrupted
    def raised(self, *args: Any) -> Raised:
        from kraise_lab.backends.raised import raised

        binding, geometry, items = self._describe(args)
        return raised(binding.program, geometry, binding.values(items))

    @safely_interrupted
    def config(self, *args: Any, gpu: str | None = None) -> LaunchConfig:
        """Occupancy on the named GPU: by default this machine's, or else an H100. It works under a trace."""
        launch, items = self._items(args, describe)
        return stages.config(launch.settings, Binding(launch.kernel, items, needs_ir=False), items, gpu)

    @safely_interrupted
    def precompile(self, *args: Any) -> None:
        """Compiles now what a call would. An argument may be only ``(shape, dtype)``, or a scalar's dtype."""
        launch, items = self._items(args, describe)
        stages.precompile(launch.kernel, launch.settings, items)

    @safely_interrupted
    def profile(self, *args: Any) -> Profile:
        from kraise_lab.check.profile import profile

        bound = self.bind(*args)
        return profile(bound.program, bound.geometry, bound.values)

    @safely_interrupted
    def estimate(self, *args: Any, gpu: str | None = "H100") -> Estimate:
        """The time that it would take on the named GPU, and what limits it. It needs no GPU."""
        from kraise_lab.check.estimating import estimate

        config, bound = self.config(*args, gpu=gpu), self.bind(*args)
        geometry = replace(bound.geometry, grid=config.grid, block=config.block)
        return estimate(bound.program, geometry, bound.values, config, self.kernel.options.fastmath)

    @safely_interrupted
    def trace(self, *args: Any, block: int | Dim3 = 0, schedule: int | None = None) -> Timeline:
        """One block's accesses, shuffles and shared memory. With a schedule, as they are in ``replay``."""
        from kraise_lab.check.trace import Execution, trace

        schedule = seed_of(schedule)
        bound = self.bind(*args)
        return trace(Execution.of(bound.program, bound.geometry, bound.values, schedule), block)

    @safely_interrupted
    def origin(self, *args: Any, of: str, index: Any = 0, schedule: int | None = None) -> Origin:
        """Who wrote one final element, on which lines, and from which elements of the inputs."""
        from kraise_lab.check.provenance import origin_of
        from kraise_lab.check.trace import Execution

        schedule = seed_of(schedule)
        binding, geometry, items = self._bind(args)
        return origin_of(Execution(binding.program, geometry, binding.as_given(items), schedule), of, index)

    @safely_interrupted
    def watch(self, *args: Any, thread: Any = 0, block: Any = 0, schedule: int | None = None) -> Watch:
        """One thread's statements, and its variables after each. Both are a linear number or an index."""
        from kraise_lab.check.watch import watch

        return watch(self.recorded(*args, schedule=schedule), thread, block)

    def recorded(self, *args: Any, schedule: int | None = None) -> Execution:
        """For those who follow the source's own variables."""
        launch, args = self.spread(args)
        return checking.recorded(*launch._bind(args), args, schedule)

    @safely_interrupted
    def simulate(self, *args: Any, schedule: int | None = None) -> Outcome:
        """The final values of the arguments, and what was printed, from the reference interpreter."""
        from kraise_lab import simulate

        schedule = seed_of(schedule)
        launch, args = self.spread(args)
        binding, geometry, items = launch._bind(args)
        outcome = simulate.run(binding.program, geometry, binding.host_values(items), schedule=schedule)
        if outcome.stopped:
            raise BackendError(f"the simulation of {self.kernel.name} did not finish: {outcome.stopped}")
        values = tuple(
            like(outcome.values[position], items[position]) if position in binding.arrays else arg
            for position, arg in enumerate(args)
        )
        return replace(outcome, values=values)

    def replay(self, *args: Any, schedule: int = 0) -> tuple[Any, ...]:
        """The arguments' final values under one legal order of threads, which the seed chooses."""
        return tuple(self.simulate(*args, schedule=schedule).values)

    @safely_interrupted
    def repairs(self, *args: Any, report: Report | None = None) -> tuple[Repair, ...]:
        """Edits of the source under which this launch checks clean, best first."""
        from kraise_lab.check.repair import find_repairs

        def recheck(text: str, other: Relaunch | None) -> Report:
            launch = Launch(self.kernel.with_source(text), self.wishes, self.stream)
            return (launch.replace(grid=other.grid, block=other.block) if other else launch).check(*args)

        return find_repairs(self.kernel.source, report or self.check(*args), recheck)

    @safely_interrupted
    def needless_barriers(self, *args: Any) -> NeedlessBarriers:
        from kraise_lab.check.repair import needless_barriers

        bound = self.bind(*args)
        return needless_barriers(bound.program, bound.geometry, bound.values)

    @safely_interrupted
    def tune(self, *args: Any) -> Launch:
        """The fastest equivalent launch on this machine. Its ``tuning`` is the table of what was tried."""
        from kraise_lab.runtime.tune import tune

        binding, geometry, items = self._bind(args)
        if self.checks:
            placements = checking.placements_of(self.spread(args)[1], items)
            report = checking.check_before_running(
                binding, geometry, items, placements, self.checks == "always"
            )
            # Even under "warn": the forms of a kernel with errors are not equivalent.
            Notices(only_warns=False).before_running(report)
        block = self.wishes.keywords()["block"]
        vary_block = block is None and not self.settings.whole_blocks
        job, values = binding.job(geometry), binding.values(items)
        chooser = backends.Chooser(self.backend, job, [items[n] for n in binding.arrays])
        given = chooser.choose(values, compiled_in(job.program).positions).backend
        tuning = tune(job, values, given, vary_block)
        tuned = self.replace(backend=tuning.best.backend, block=block or tuning.best.geometry.block)
        tuned.tuning = tuning
        return tuned

    @safely_interrupted
    def inspect(self, *args: Any, **options: Any) -> View:
        """The view that the magic shows."""
        from kraise_lab import view

        return view.inspect(*self.spread(args), **options)

    def reruns(self, *args: Any) -> Reruns | None:
        """What a comparison needs to tell rounding from a wrong result. None if only NVRTC can read it."""
        from kraise_lab.check.rounding import Reruns

        try:
            binding, geometry, items = self._bind(args)
        except CompileError:
            return None
        return Reruns(binding.program, geometry, binding.host_values(items), items)

    def bind(self, *args: Any) -> Bound:
        binding, geometry, items = self._bind(args)
        return Bound(binding.program, geometry, binding.host_values(items))

    def geometry(self, *args: Any) -> Geometry:
        """The grid and the block, chosen if this is an ``ndrange`` launch."""
        return self._describe(args, needs_ir=False)[1]

    def spread(
        self, args: Sequence[Any], keywords: Mapping[str, Any] | None = None
    ) -> tuple[Launch, tuple[Any, ...]]:
        """The same launch, with one argument for each of its kernel's ``parameter_names``, and sized."""
        args = self.kernel.positional(tuple(args), keywords)
        wishes = sizing.fitted(self.wishes, self.kernel, args)
        kernel, args = spreading.spread(self.kernel, args)
        return (
            self if kernel is self.kernel and wishes is self.wishes else Launch(kernel, wishes, self.stream)
        ), args

    def _items(self, args: Sequence[Any], convert: Callable[[str, Any], Item]) -> tuple[Launch, list[Item]]:
        launch, args = self.spread(args)
        return launch, list(map(convert, launch.kernel.parameter_names, args))

    def _bind(self, args: tuple[Any, ...]) -> tuple[Binding, Geometry, list[Item]]:
        launch, items = self._items(args, accept)
        binding = Binding(launch.kernel, items)
        binding.check_aliasing(items)
        return binding, targets.geometry_of(launch.settings, binding), items

    def _describe(self, args: tuple[Any, ...], needs_ir: bool = True) -> tuple[Binding, Geometry, list[Item]]:
        launch, items = self._items(args, describe)
        binding = Binding(launch.kernel, items, needs_ir=needs_ir)
        return binding, targets.geometry_of(launch.settings, binding), items

    def __reduce__(self) -> tuple[Any, ...]:
        """A stream belongs to its process, so the copy has the default one."""
        return Launch, (self.kernel, self.wishes, None), {"tuning": self.tuning}

    def __deepcopy__(self, memo: object = None) -> Launch:
        return self

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        fields = self.settings._asdict() | dict(self.wishes.functions)
        usual = {"backend": backends.AUTO, "check": True}
        shown = [
            f"{name}={value!r}" for name, value in fields.items() if value != usual.get(name, value and None)
        ]
        return f"<Launch of {self.kernel.name}: {', '.join(shown)}>" + (
            f"\n{self.tuning}" if self.tuning else ""
        )
