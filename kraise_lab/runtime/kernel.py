"""A kernel in either language, and the ways to launch it."""

from __future__ import annotations

import pickle
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from kraise_lab.errors import LaunchError
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.runtime import omissions, spreading
from kraise_lab.runtime.arguments import describe
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.defaults import Check
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.overloads import Inspectable, any_launch
from kraise_lab.runtime.settings import parse_wishes

if TYPE_CHECKING:
    from kraise_lab.check import Report


class Kernel(Inspectable):
    """Made by ``kl.compile``, ``kl.load`` and ``cuda.jit``. ``kernel[grid, block]`` is a Launch."""

    def launch(
        self,
        grid: Any = None,
        block: Any = None,
        ndrange: Any = None,
        shared_bytes: int = 0,
        backend: str | None = None,
        check: Check | None = None,
        stream: Any = None,
    ) -> Launch:
        """Give a grid and a block, or the number of items as ``ndrange`` with or without a block.

        ``backend`` and ``check`` are "auto" and True, unless ``kl.configure`` says otherwise.
        """
        return Launch(self, parse_wishes(grid, block, ndrange, shared_bytes, backend, check=check), stream)

    def __getitem__(self, configuration: Any) -> Launch:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise LaunchError(
                f"a launch is written {self.name}[grid, block], "
                f"or {self.name}[grid, block, stream, shared_bytes]"
            )
        grid, block, stream, shared_bytes = (*configuration, 0, 0)[:4]
        return Launch(self, parse_wishes(grid, block, None, shared_bytes), stream)

    def configure(self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0) -> Launch:
        return self[griddim, blockdim, stream, sharedmem]

    def forall(self, ntasks: Any, tpb: Any = 0, stream: Any = 0, sharedmem: int = 0) -> Launch:
        """As in Numba: enough whole blocks for the tasks, so the kernel needs its guard."""
        block = None if type(tpb) is int and not tpb else tpb
        return Launch(self, parse_wishes(None, block, ntasks, sharedmem, whole_blocks=True), stream)

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise LaunchError(
            f"{self.name} is a kernel, and needs a grid and a block to run",
            hint=f"write {self.name}[blocks, threads](...), or {self.name}.launch(ndrange=n)(...)",
        )

    @safely_interrupted
    def check(self) -> Report:
        """What can be said with no arguments."""
        from kraise_lab.check.static import check_without_arguments

        program = self.program_without_arguments()
        if program is None:
            raise LaunchError(
                f"the types of {self.name}'s arguments cannot be guessed",
                hint=f"give it arguments, as in {self.name}[blocks, threads].check(...)",
            )
        return check_without_arguments(program)

    def __deepcopy__(self, memo: object = None) -> Kernel:
        """As for a function, so that a model that holds a kernel can be copied."""
        return self

    __copy__ = __deepcopy__

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy is compiled afresh."""
        if self.made_by:
            return self.made_by, ()
        from kraise_lab.runtime import pickling

        parts = self.py_func, self.defines, self.declared, self.options, self.default_check, self._packing
        return _unpickled, (pickling.dumps(self.name, parts),)

    def specialize(self, *args: Any) -> Kernel:
        """The same kernel, whose inspection methods answer for these arguments. It launches no faster."""
        if not self.py_func:
            return self
        kernel, flat = spreading.spread(self, self.positional(args))
        items = list(map(describe, kernel.parameter_names, flat))
        types = Binding(kernel, items).signature
        if types not in self._specialized_for:
            self._specialized_for[types] = special = self._like(self.py_func, self.defines)
            kernel, _ = spreading.spread(special, special.positional(args))
            Binding(kernel, items).note_launch(any_launch(), items)
            special.specialized = True
        return self._specialized_for[types]

    @cached_property
    def _specialized_for(self) -> dict[object, Kernel]:
        return {}

    if not TYPE_CHECKING:  # Or mypy would accept any attribute.

        def __getattr__(self, name: str) -> NoReturn:
            raise omissions.missing("kernel", name, dir(self))

    def __repr__(self) -> str:
        language = "Python" if self.py_func else "CUDA C++"
        return f"<{language} kernel {self.name}({', '.join(self.own_names)})>"


def _unpickled(data: bytes) -> Kernel:
    function, defines, signatures, options, check, packing = pickle.loads(data)
    return Kernel(
        function,
        defines=defines,
        signatures=signatures,
        options=options,
        default_check=check,
        packing=packing,
    )
