"""What ``import`` finds inside a Python source: the stand-in for Numba, and the files beside it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType

from kraise_lab.cuda import standin
from kraise_lab.errors import Source
from kraise_lab.loading.text import read_source


class Imports(Mapping[str, ModuleType]):
    """A neighbour is run afresh for each source, so an edit shows at once, and it gets the stand-in too."""

    def __init__(
        self, folders: Sequence[Path], execute: Callable[[Source, Imports], Mapping[str, object]]
    ) -> None:
        self._folders = folders
        self._execute = execute
        self._modules = dict(standin.modules())

    def __contains__(self, name: object) -> bool:
        return name in self._modules or self._find(str(name)) is not None

    def __getitem__(self, name: str) -> ModuleType:
        if name not in self._modules:
            path = self._find(name)
            if path is None:
                raise KeyError(name)
            # It is listed before it runs, so that two files may import each other.
            self._modules[name] = module = ModuleType(name)
            vars(module).update(self._execute(read_source(path, "python"), self), __name__=name)
        return self._modules[name]

    def _find(self, name: str) -> Path | None:
        # A student's numpy.py or random.py must not take the library's place.
        is_library = name in sys.stdlib_module_names or hasattr(sys.modules.get(name), "__path__")
        if is_library or not name.isidentifier():
            return None
        return next((path for folder in self._folders if (path := folder / f"{name}.py").is_file()), None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)
