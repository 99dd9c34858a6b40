"""What the runtime, the view and the command line ask of a back end."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from kraise_lab.backends.guards import Prepare, doubts_after_ranges, guarded_runner
from kraise_lab.backends.job import Job, Runner
from kraise_lab.backends.listings import Stage
from kraise_lab.backends.through_host import is_on_device, through_the_host
from kraise_lab.hardware.gpus import Gpu
from kraise_lab.hardware.occupancy import Resources
from kraise_lab.transforms.bounds import Doubts

if TYPE_CHECKING:
    import jax


@dataclass(frozen=True)
class Tool:
    """A compiler that works without its back end, so that ``doctor`` gives it a row of its own."""

    title: str
    stage: str
    """The one that shows whether it works."""
    describe: Callable[[], str]
    missing: Callable[[], str | None] = lambda: None


class Backend(ABC):
    """Only ``name`` and ``prepare`` must be given. A back end imports its libraries when it first needs
    them, as every process loads the table."""

    name: str
    stages: tuple[Stage, ...] = ()
    tools: tuple[Tool, ...] = ()
    preference = 0
    """``"auto"`` takes the highest that is present. The CPU always is, so at 0 a back end must be named."""
    compiles_integers = False
    """Whether its code gains by knowing the integers that steer a kernel. If not, ``static`` is empty."""
    takes_cpp = False
    """Whether it compiles CUDA C++ itself, and so can run, unchecked, a kernel that has no IR."""
    guards_accesses = False
    """Whether ``prepare`` is to get a program that cannot leave its arrays."""
    _derivatives: Backend | None = None

    def with_derivatives_of(self, other: Backend) -> Self:
        """Under JAX, so that they keep to the other's guards. The plain raised form has none."""
        self._derivatives = other
        return self

    @property
    def title(self) -> str:
        """Of its row in ``doctor``."""
        return self.name

    @property
    def form(self) -> str:
        """Of its rows in ``tune``'s table."""
        return self.name

    def place(self) -> str:
        """Completes "ran on"."""
        return self.title

    def describe(self) -> str:
        """Its versions and devices."""
        return ""

    def missing(self) -> str | None:
        """What keeps it from running here, and the remedy."""
        return None

    def get_ready(self) -> None:  # noqa: B027
        """Starts whatever can start while a new launch is lowered and checked. It does not wait."""

    def begin(self, job: Job, values: Sequence[Any]) -> None:  # noqa: B027
        """Starts compiling what ``prepare`` will need if the check passes. It does not wait."""

    def takes_device_arrays(self) -> bool:
        """Whether ``prepare`` takes arrays in an NVIDIA GPU's memory. If not, they go through the host."""
        return False

    def target(self) -> Gpu | None:
        """The GPU whose limits a launch must keep. With none, a launch must fit some GPU."""
        return None

    @abstractmethod
    def prepare(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Runner:
        """Compiles for values with the types, shapes, strides, aliasing and places of these.

        The integers at the ``static`` positions will be the same in every call.
        """

    def runner(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Runner:
        """As ``prepare``, wherever the arrays are, and with guards if it needs them."""
        static = static if self.compiles_integers else frozenset()

        def prepare(job: Job, values: Sequence[Any]) -> Runner:
            if is_on_device(values) and not self.takes_device_arrays():
                return through_the_host(self.prepare, job, values, static)
            return self.prepare(job, values, static)

        doubts = self.doubts(job, values, static) if self.guards_accesses and not job.cleared else {}
        return self.guarded(prepare, job, values, doubts) if doubts else prepare(job, values)

    def guarded(self, prepare: Prepare, job: Job, values: Sequence[Any], doubts: Doubts) -> Runner:
        return guarded_runner(prepare, job, values, doubts)

    def doubts(self, job: Job, values: Sequence[Any], static: frozenset[int]) -> Doubts:
        """The bounds that it cannot prove for values like these."""
        return doubts_after_ranges(job, values, static)

    def precompile(self, job: Job, values: Sequence[Any]) -> bool:
        """Fills the disk cache from shapes and dtypes alone. If it cannot, ``prepare`` is given zeros."""
        return False

    def resources(self, job: Job, values: Sequence[Any], target: Gpu) -> Resources | None:
        """What its compiler says that the kernel needs on that GPU, if it can say."""
        return None

    def apply(
        self, job: Job, values: Sequence[Any], static: frozenset[int], max_trips: int | None
    ) -> dict[int, jax.Array]:
        """Under JAX: the new contents of each array that the kernel may write, by position.

        XLA calls back into the runner, and derivatives come from the raised form. A back end that cannot
        be called so raises a BackendError that says why.
        """
        from kraise_lab.backends import callback

        def raised(values: Sequence[Any]) -> dict[int, jax.Array]:
            if self._derivatives:
                return self._derivatives.apply(job, values, static, max_trips)
            from kraise_lab.backends.raised import apply

            return apply(job.program, job.geometry, values, static, max_trips)

        return callback.apply(self, job, values, static, raised)
