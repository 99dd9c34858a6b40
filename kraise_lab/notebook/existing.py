"""``%gpukernel``: the launch of a kernel that exists already. It binds no name."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping
from dataclasses import replace
from typing import Any

from kraise_lab.errors import LaunchError
from kraise_lab.notebook.body import Body, short_name
from kraise_lab.notebook.cell import Launching
from kraise_lab.notebook.like import kernel_called
from kraise_lab.notebook.line import Line
from kraise_lab.notebook.screen import Screen
from kraise_lab.runtime.kernel import Kernel


class ExistingKernel(Launching):
    def __init__(
        self,
        line: Line,
        text: str,
        bodies: Mapping[str, Body],
        namespace: MutableMapping[str, Any],
        local_names: Mapping[str, Any],
        screen: Screen,
    ) -> None:
        """``bodies`` are those of earlier cells, by the names of their kernels."""
        if line.kernel is None or line.arguments is None:
            raise LaunchError(
                "%gpukernel needs a launch, as in %gpukernel name[grid, block](args)",
                hint="to define a kernel, begin a cell with %%gpukernel",
            )
        super().__init__(line, text, namespace, screen)
        self._name = line.kernel
        self._locals = {} if local_names is namespace else dict(local_names)
        self._found = ChainMap(self._locals, namespace).get(line.kernel)
        self._bodies = bodies
        body = bodies.get(short_name(line.kernel))
        is_from_body = body and isinstance(self._found, Kernel) and self._found.source.name == body.name
        # A copy, so that a -D here leaves the earlier cell's kernel as it is.
        self._body = (
            replace(body)
            if body and (is_from_body or (self._found is None and body.is_unbound(line.kernel)))
            else None
        )
        self._defines = dict(body.defines) if body and self._body else {}

    def _kernel(self) -> tuple[Kernel, Mapping[str, Any]]:
        names, body = ChainMap(self._locals, self._namespace), self._body
        if body:
            given = self.line.defined(names, body.language)
            module = body.compiled(self._defines | given, self._namespace)
            kernel, own = module.kernel(self._name), {**self._defines, **module.names()}
        else:
            given = self.line.defined(names)
            kernel, own = kernel_called(self._name, names, self._bodies, given), {}
        if self.line.lang not in (None, kernel.language):
            raise LaunchError(f"{kernel.name} is not in that language", hint="remove --lang")
        return kernel, ChainMap(given, names, own)

    def _body_of(self, name: str) -> Body | None:
        body = self._bodies.get(short_name(name))
        return body if body and name not in self._namespace and body.is_unbound(name) else None
