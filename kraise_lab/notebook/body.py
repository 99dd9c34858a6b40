"""The source under a ``%%gpukernel`` line, and what it compiles to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kraise_lab import loading
from kraise_lab.errors import Language
from kraise_lab.runtime.kernel import Kernel


@dataclass
class Body:
    text: str
    name: str
    lang: Language | None
    defines: dict[str, Any] = field(default_factory=dict)
    module: loading.Module | None = None

    @property
    def language(self) -> Language:
        return self.lang or loading.detect_language(self.text)

    @property
    def kernel_names(self) -> list[str]:
        return [short_name(name) for name in self.module.kernel_names] if self.module else []

    def is_unbound(self, kernel: str) -> bool:
        """Whether running the cell gave the notebook no such name, as for a template."""
        return self.module is not None and kernel not in self.module.bindings()

    def compiled(self, defines: dict[str, Any], namespace: Mapping[str, Any]) -> loading.Module:
        """Compiled again only if the value of a ``-D``, or of a captured constant, has changed."""
        if self.module is None or repr(self.defines) != repr(defines) or _is_stale(self.module):
            self.module = loading.compile_module(
                self.text, filename=self.name, lang=self.language, defines=defines, namespace=namespace
            )
            self.defines = defines
        return self.module


def _is_stale(module: loading.Module) -> bool:
    """A kernel that outlived such a change would warn of it, which running the cell afresh would not."""
    bound = module.bindings().values() if module.source.language == "python" else ()
    return any(isinstance(item, Kernel) and item.definition.is_stale() for item in bound)


def short_name(kernel: str) -> str:
    """With no namespace and no template arguments."""
    return kernel.partition("<")[0].rpartition("::")[2].strip()


def lines_above(cell: str) -> int:
    """Of the body, as an editor counts them: the magic's own line, and the blank ones that IPython drops."""
    return 1 + cell[: len(cell) - len(cell.lstrip())].count("\n")
