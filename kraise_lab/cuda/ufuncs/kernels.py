"""The kernels that call a ufunc's function, written as a person would write them."""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType
from typing import NamedTuple

from kraise_lab.cuda.decorator import DeviceFunction
from kraise_lab.errors import Source
from kraise_lab.ir import ArgumentType, DType
from kraise_lab.language import device
from kraise_lab.runtime.kernel import Kernel
from kraise_lab.runtime.wording import unused


class Access(NamedTuple):
    """How a thread finds its part of one argument."""

    axes: tuple[int | None, ...]
    """For each outer axis, the axis of the loop that it follows. With None it is broadcast."""
    as_row: bool
    """Whether its one element is given as an array."""


class Kernels:
    """Those of one function and one signature. ``like`` has the options that they all share."""

    def __init__(self, core: DeviceFunction, names: Sequence[str], returns: bool, like: Kernel) -> None:
        self._core, self._names, self._returns, self._like = core, names, returns, like
        self._callee, self._cuda, self._divide, self._thread = (
            unused(name, names) for name in ("core", "cuda", "divmod", "i")
        )
        self._made: dict[tuple[Access, ...], Kernel] = {}
        self._probe: Kernel | None = None

    def __getitem__(self, accesses: tuple[Access, ...]) -> Kernel:
        if accesses not in self._made:
            self._made[accesses] = self._kernel(self._names, self._body(accesses))
        return self._made[accesses]

    def result_of(self, types: Sequence[ArgumentType]) -> DType:
        """What the function returns, where no signature says."""
        inputs = self._names[:-1]
        value, result = unused("value", inputs), unused("result", inputs)
        self._probe = self._probe or self._kernel(
            inputs,
            [
                f"{value} = {self._callee}({', '.join(inputs)})",
                f"{result} = {self._cuda}.shared.array(1, {value}.dtype)",
                f"{result}[0] = {value}",
            ],
        )
        return self._probe.lower(types).buffers[-1].dtype

    def _body(self, accesses: Sequence[Access]) -> list[str]:
        extents = {
            axis: f"{name}.shape[{position}]"
            for name, access in zip(self._names, accesses, strict=True)
            for position, axis in enumerate(access.axes)
            if axis is not None
        }
        index = {axis: unused(f"i{axis}", self._names) for axis in extents}
        lines = [f"{self._thread} = {self._cuda}.grid(1)"]
        for axis in sorted(extents)[:0:-1]:
            lines.append(f"{self._thread}, {index[axis]} = {self._divide}({self._thread}, {extents[axis]})")
        index |= dict.fromkeys(sorted(extents)[:1], self._thread)
        parts = []
        for name, (axes, as_row) in zip(self._names, accesses, strict=True):
            keys = ["0" if axis is None else index[axis] for axis in axes] + ["None"] * as_row
            parts.append(f"{name}[{', '.join(keys)}]" if keys else name)
        target = f"{parts.pop()} = " if self._returns else ""
        return [*lines, f"{target}{self._callee}({', '.join(parts)})"]

    def _kernel(self, parameters: Sequence[str], body: Sequence[str]) -> Kernel:
        """Its source counts as built in, so findings point past these lines, at the user's."""
        from kraise_lab.frontend.python.module import execute

        like, scope = self._like, {self._callee: self._core, self._cuda: device, self._divide: divmod}
        title = unused(self._core.py_func.__code__.co_name.strip("<>"), [*scope, "lambda"])
        text = "\n    ".join([f"def {title}({', '.join(parameters)}):", *body]) + "\n"
        function = execute(Source(f"<the kernel round {like.name}>", text, builtin=True), scope)[title]
        assert isinstance(function, FunctionType)
        return Kernel(function, options=like.options, default_check=like.default_check)
