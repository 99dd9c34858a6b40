"""Numba's ways to ask what a kernel was compiled to. Each is a question that a ``Launch`` answers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, NoReturn, TypeAlias

from kraise_lab import ir
from kraise_lab.errors import LaunchError
from kraise_lab.hardware import gpus, occupancy
from kraise_lab.ir.ops import WARP_SIZE
from kraise_lab.language import ArraySpec, NumberType, Signature, parse_signature, void
from kraise_lab.language.signatures import type_of_dtype
from kraise_lab.runtime import omissions
from kraise_lab.runtime.arguments import Item, Shaped
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.settings import Wishes, parse_wishes
from kraise_lab.runtime.template import Template, argument_types

Types: TypeAlias = tuple[NumberType | ArraySpec, ...]

_MADE_UP_LENGTH = 64


class NotCompiled(LaunchError, KeyError):
    pass


class Overload:
    """A kernel for one list of argument types, as it was last launched with them."""

    def __init__(self, launch: Launch, args: Sequence[Item], types: Sequence[ir.ArgumentType]) -> None:
        self._launch, self._args, self._types = launch, args, types
        self.argument_types: Types = tuple(
            ArraySpec(type.dtype, type.ndim) if isinstance(type, ir.ArrayType) else type_of_dtype(type.dtype)
            for type in types
        )
        self.signature = Signature(void, self.argument_types)

    @property
    def _program(self) -> ir.Program:
        return self._launch.kernel.lower(self._types)

    @cached_property
    def _config(self) -> occupancy.LaunchConfig:
        return self._launch.config(*self._args)

    @property
    def regs_per_thread(self) -> int:
        return self._config.registers

    @property
    def shared_mem_per_block(self) -> int:
        return self._config.static_shared_bytes

    @property
    def max_threads_per_block(self) -> int:
        bounds = self._launch.kernel.options.launch_bounds or (gpus.MAX_THREADS_PER_BLOCK,)
        return min(bounds[0], self._config.gpu.warps_that_fit(self.regs_per_thread) * WARP_SIZE)

    @property
    def const_mem_size(self) -> int:
        return gpus.declared_bytes(self._program, ir.Space.CONSTANT)

    @property
    def local_mem_per_thread(self) -> int:
        return gpus.declared_bytes(self._program, ir.Space.LOCAL)

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        config = self._launch.replace(grid=1, block=blockdim, shared_bytes=dynsmemsize).config(*self._args)
        registers = 1 if config.registers_estimated else config.registers
        return occupancy.cooperative_limit(
            config.gpu, config.threads_per_block, config.shared_bytes, registers
        )

    def inspect_asm(self, cc: tuple[int, int] | None = None) -> str:
        return self._launch.code("ptx", *self._args, arch=cc and "sm_{}{}".format(*cc))

    def inspect_llvm(self) -> str:
        return self._launch.code("llvm", *self._args)

    def inspect_types(self, file: IO[str] | None = None) -> None:
        """Each line of the source, under the operations of the kernel IR that it became."""
        program, made = self._program, defaultdict(list)
        for text, lines in ir.listing(program).rows[1:]:
            made[lines[-1] if lines else program.span.line].append(text.strip())
        print(f"{program.name} {self.argument_types}", "-" * 80, sep="\n", file=file)
        for number in range(program.span.line, max(made, default=0) + 1):
            line = program.source.line(number)
            indent = line[: len(line) - len(line.lstrip())]
            print(*(f"{indent}#   {text}" for text in made[number]), line, sep="\n", file=file)
        print("=" * 80, file=file)

    if not TYPE_CHECKING:  # Or mypy would accept any attribute.

        def __getattr__(self, name: str) -> NoReturn:
            raise omissions.missing(
                "kernel" if f"kernel.{name}" in omissions.INSTEAD else "overload", name, dir(self)
            )

    def __repr__(self) -> str:
        return f"<overload {self._launch.kernel.name}{self.argument_types}>"


class Overloads(dict[Types, Overload]):
    """A key may also be a signature, its text, or real Numba's types."""

    def __missing__(self, key: object) -> Overload:
        signature = parse_signature(key)
        if signature.parameters not in self:
            known = (
                f"it has {', '.join(map(str, self))}"
                if self
                else "launch it first, or give cuda.jit a signature"
            )
            raise NotCompiled(f"the kernel has not been compiled for {signature.parameters}", hint=known)
        return self[signature.parameters]


class Inspectable(Template):
    """The methods that take a signature answer for it, and with none for each of ``overloads``."""

    @property
    def overloads(self) -> Overloads:
        kernels: list[Template] = [self, *self.packings.values()]
        found = (
            Overload(Launch(kernel, Wishes(*settings), None), args, types)
            for kernel in kernels
            for types, (settings, args) in (_declared(kernel) | kernel.launched).items()
        )
        return Overloads((overload.argument_types, overload) for overload in found)

    @property
    def signatures(self) -> list[Types]:
        return list(self.overloads)

    @property
    def nopython_signatures(self) -> list[Signature]:
        return [overload.signature for overload in self.overloads.values()]

    @property
    def targetoptions(self) -> dict[str, Any]:
        return {**asdict(self.options), "device": False}

    @property
    def extensions(self) -> tuple[()]:
        """There are none, as ``cuda.jit`` refuses them."""
        return ()

    def mark_launch_config_sensitive(self) -> None:
        """Each launch is compiled for its own grid and block already."""

    def compile(self, sig: Any) -> Overload:
        """Lowers it now, so that it can be inspected with no launch."""
        signature = parse_signature(sig)
        self.lower(types := argument_types(signature))
        self.launched.setdefault(types, _made_up(signature))
        return self.overloads[signature.parameters]

    def recompile(self) -> None:
        """A launch does so by itself, when something that the kernel uses has changed."""
        self.refresh()

    def inspect_asm(self, signature: Any = None) -> Any:
        return self._ask(Overload.inspect_asm, signature)

    def inspect_llvm(self, signature: Any = None) -> Any:
        return self._ask(Overload.inspect_llvm, signature)

    def inspect_types(self, file: IO[str] | None = None) -> None:
        self._ask(lambda overload: overload.inspect_types(file), None)

    def get_regs_per_thread(self, signature: Any = None) -> Any:
        return self._figure("regs_per_thread", signature)

    def get_shared_mem_per_block(self, signature: Any = None) -> Any:
        return self._figure("shared_mem_per_block", signature)

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        return self._figure("max_threads_per_block", signature)

    def get_const_mem_size(self, signature: Any = None) -> Any:
        return self._figure("const_mem_size", signature)

    def get_local_mem_per_thread(self, signature: Any = None) -> Any:
        return self._figure("local_mem_per_thread", signature)

    def _figure(self, name: str, signature: Any) -> Any:
        """As in Numba, a specialised kernel gives the bare number."""
        if signature is None and self.specialized:
            signature = self.signatures[0]
        return self._ask(lambda overload: getattr(overload, name), signature)

    def _ask(self, question: Callable[[Overload], Any], signature: Any) -> Any:
        if signature is not None:
            return question(self.overloads[signature])
        return {types: question(overload) for types, overload in self.overloads.items()}


def _declared(kernel: Template) -> dict[tuple[ir.ArgumentType, ...], tuple[Wishes, list[Item]]]:
    return {argument_types(signature): _made_up(signature) for signature in kernel.declared}


def _made_up(signature: Signature) -> tuple[Wishes, list[Item]]:
    args = [
        Shaped((_MADE_UP_LENGTH,) * getattr(type, "ndim", 0), type.dtype) for type in signature.parameters
    ]
    return any_launch(), args


def any_launch() -> Wishes:
    return parse_wishes(None, None, gpus.MAX_THREADS_PER_BLOCK, 0, whole_blocks=True)
