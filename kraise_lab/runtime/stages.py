"""What a launch compiles to. Nothing here runs it, so types and shapes can stand for its arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from kraise_lab import ir
from kraise_lab.backends.cuda import compiling
from kraise_lab.errors import BackendError, CompileError, LaunchError
from kraise_lab.gpu import nvrtc
from kraise_lab.hardware import gpus, occupancy
from kraise_lab.ir import Geometry, Listing
from kraise_lab.runtime import executor, targets
from kraise_lab.runtime.arguments import Item, Shaped
from kraise_lab.runtime.arrays import host_zeros
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.settings import Settings
from kraise_lab.runtime.wording import kind_of

if TYPE_CHECKING:
    from kraise_lab.backends.raised import Raised
    from kraise_lab.runtime.kernel import Kernel

STAGES = ("ir", "tensor", "stablehlo", "cuda", "llvm", "ptx", "gcn")


def check_stage(stage: object) -> None:
    if not isinstance(stage, str) or stage not in STAGES:
        what = repr(stage) if isinstance(stage, str) else kind_of(stage)
        raise LaunchError(f"the stage comes first, and must be one of {', '.join(STAGES)}, not {what}")


def listing(
    stage: str, binding: Binding, geometry: Geometry, items: Sequence[Item], arch: str | None
) -> Listing:
    if stage == "ir":
        return ir.listing(binding.program)
    if stage == "tensor":
        return raised(binding, geometry, items).tensor
    if stage == "stablehlo":
        return raised(binding, geometry, items).stablehlo_listing
    values = binding.values(items)
    if stage == "cuda":
        return compiling.listing(binding.compiled, geometry, values, binding.native)
    if stage == "ptx" and (target := _nvrtc_architecture(arch)):
        return compiling.ptx(
            binding.compiled, geometry, values, binding.native, binding.kernel.options, target
        )
    from kraise_lab.backends.cuda import llvm

    return llvm.listing(
        binding.program, cast("llvm.Stage", stage), arch, ndrange=geometry.ndrange is not None
    )


def raised(binding: Binding, geometry: Geometry, items: Sequence[Item]) -> Raised:
    from kraise_lab.backends.raised import raised

    return raised(binding.program, geometry, binding.values(items))


def config(
    settings: Settings, binding: Binding, items: Sequence[Item], name: str | None
) -> occupancy.LaunchConfig:
    target = (name is None and targets.local_gpu()) or gpus.find_gpu(name)
    geometry = targets.geometry_of(settings, binding, target)
    resources = None
    if arch := _nvrtc_architecture(target.arch):
        try:
            values = binding.values(items)
            binary = compiling.precompile(
                binding.compiled, geometry, values, binding.native, binding.kernel.options, arch
            )
            resources = occupancy.Resources(binary.registers, binary.shared_bytes)
        except (BackendError, CompileError):
            if binding.compiled is None:
                raise
    return occupancy.launch_config(geometry, resources or occupancy.resources_of(binding.program), target)


def precompile(kernel: Kernel, settings: Settings, items: Sequence[Item]) -> None:
    if targets.resolve_backend(settings) == "cuda":
        # NVRTC alone is enough, so a machine with no GPU can fill the cache, and no GPU memory is taken.
        binding = Binding(kernel, items, native_only=True)
        geometry = targets.geometry_of(settings, binding)
        compiling.precompile(
            binding.compiled, geometry, binding.values(items), binding.native, kernel.options
        )
    else:
        unknown = frozenset(position for position, item in enumerate(items) if isinstance(item, Shaped))
        executor.precompile(kernel, settings, [_made_up(item) for item in items], unknown)


def _made_up(item: Item) -> Any:
    if not isinstance(item, Shaped):
        return item
    zeros = host_zeros(item.shape, item.dtype)
    return zeros if item.shape else zeros[()]


def _nvrtc_architecture(arch: str | None) -> str | None:
    """The target's name for NVRTC, if NVRTC is installed and still knows that target."""
    if not nvrtc.available():
        return None
    try:
        target = (arch is None and targets.local_gpu()) or gpus.find_gpu(arch)
    except LaunchError:
        return None
    return target.arch if int(target.arch.removeprefix("sm_")) in nvrtc.architectures() else None
