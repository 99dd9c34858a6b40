"""What a kernel takes from the Python around it, and whether any of that has changed since."""

from __future__ import annotations

import builtins
import cmath
import enum
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from kraise_lab.errors import Span
from kraise_lab.frontend.moment import RELIVED, Moment
from kraise_lab.frontend.python import arrays
from kraise_lab.frontend.python.emitter import Emitter
from kraise_lab.frontend.python.numbers import literal
from kraise_lab.frontend.python.operators import MAX_TUPLE_ITEMS
from kraise_lab.frontend.python.refusals import error
from kraise_lab.frontend.python.things import Builtin, Complex, Number, Range, Slice, Static, Thing, Tuple
from kraise_lab.ir import DType, Type
from kraise_lab.language.signatures import NUMBER_TYPES, NumberType, is_from_numba
from kraise_lab.language.symbols import Primitive, Symbol, spelled_out

MISSING: Any = object()

_MAX_NESTING = 16
_MODULES = {
    "builtins": "",
    "math": "math",
    "cmath": "cmath",
    "operator": "operator",
    "numpy": "np",
    "numba.cuda": "cuda",
    "numba_cuda_mlir.cuda": "cuda",
    "kraise_lab.cuda": "cuda",
    "numba.cuda.libdevice": "cuda.libdevice",
    "numba.cuda.cg": "cuda.cg",
    "numba.cuda.fp16": "cuda.fp16",
    "numba.cuda.bf16": "cuda.bf16",
}


class Use(NamedTuple):
    contents: object
    span: Span


Uses: TypeAlias = dict[Hashable, Use]
"""The numbers, sequences and arrays that one compilation took from outside."""


class Captures:
    """Each object that compiling looked up, with the way to look it up again."""

    def __init__(self, defines: Mapping[str, object]) -> None:
        self.defines = defines
        self._seen: dict[Hashable, tuple[Callable[[], object], object, object]] = {}
        self._noting: tuple[Emitter, Uses] | None = None

    @contextmanager
    def noting_uses(self, b: Emitter) -> Iterator[Uses]:
        uses: Uses = {}
        self._noting = b, uses
        try:
            yield uses
        finally:
            self._noting = None

    def name(self, function: FunctionType, name: str, overridable: bool = True) -> object:
        """MISSING if the function sees no such name."""
        if overridable and name in self.defines:
            return self.defines[name]
        return self._watch((function, name), lambda: look_up(function, name))

    def attribute(self, owner: object, name: str) -> object:
        return self._watch((id(owner), ".", name), lambda: _attribute(owner, name))

    def entry(self, owner: Mapping[Any, object], key: Hashable) -> object:
        return self._watch((id(owner), "[]", key), lambda: owner.get(key, MISSING))

    def _watch(self, key: Hashable, fetch: Callable[[], object]) -> object:
        past = RELIVED.get()
        found = past[key] if past and key in past else fetch()
        if key not in self._seen:
            self._seen[key] = fetch, found, _contents(found) if _can_change(found) else None
        if self._noting:
            b, uses = self._noting
            if key not in uses:
                contents = _contents(found)
                if not isinstance(contents, Static) or id(found) in b.lifted:
                    uses[key] = Use(contents, b.span)
        return found

    def moment(self) -> Moment:
        seen = dict(self._seen)
        return Moment({key: _frozen(found) for key, (_, found, _) in seen.items()}, seen)

    def changed(self) -> bool:
        past = RELIVED.get()
        for key, (fetch, before, contents) in list(self._seen.items()):
            now = past[key] if past and key in past else fetch()
            if contents is not None:
                if _contents(now) != contents:
                    return True
            elif now is not before and _contents(now) != _contents(before):
                return True
        return False


def look_up(function: FunctionType, name: str) -> object:
    try:
        free = function.__code__.co_freevars
        if name in free and function.__closure__:
            return function.__closure__[free.index(name)].cell_contents
        scope = function.__globals__
        return scope[name] if name in scope else cast(Any, function).__builtins__[name]
    except (KeyError, ValueError):
        return MISSING


def dispatcher_of(callee: object) -> object:
    """Real Numba's ufuncs keep their function in one."""
    return getattr(callee, "_dispatcher", callee) if is_from_numba(type(callee)) else callee


def python_function(callee: object) -> object:
    """What a decorator wrapped."""
    return getattr(dispatcher_of(callee), "py_func", callee)


def _attribute(owner: object, name: str) -> object:
    try:
        return getattr(owner, name)
    except Exception:  # A property, or a module's __getattr__, may raise anything.
        return MISSING


def is_modest(sequence: Sequence[object]) -> bool:
    """Whether it is small enough to walk. A list may even hold itself."""
    level, room = [sequence], MAX_TUPLE_ITEMS
    for _ in range(_MAX_NESTING):
        room -= sum(map(len, level))
        if room < 0 or not level:
            break
        level = [item for inner in level for item in inner if isinstance(item, tuple | list)]
    return not level


def _can_change(found: object) -> bool:
    if isinstance(found, tuple) and is_modest(found):
        return any(map(_can_change, found))
    return isinstance(found, list | np.ndarray)


def _frozen(found: object) -> object:
    if isinstance(found, np.ndarray) and found.nbytes <= arrays.MAX_CONSTANT_BYTES:
        return found.copy()
    if isinstance(found, tuple | list) and _can_change(found) and is_modest(found):
        return getattr(found, "_make", type(found))(map(_frozen, found))
    return found


def _contents(found: object) -> object:
    """Equal for two objects only if they compile alike."""
    if isinstance(found, np.ndarray | np.generic) and found.nbytes <= arrays.MAX_CONSTANT_BYTES:
        return found.dtype, found.shape, found.tobytes()
    if isinstance(found, tuple | list) and is_modest(found):
        return type(found), list(map(_contents, found))
    if isinstance(found, float | complex):
        return type(found), repr(found)
    if isinstance(found, int | str | bytes | range):
        return type(found), found
    return Static(found)


def to_thing(b: Emitter, found: object, name: str) -> Thing:
    """An object from outside, as the kernel sees it."""
    if id(found) in b.lifted:
        return b.lifted[id(found)]
    if isinstance(found, enum.Enum):
        found = found.value
    if isinstance(found, bytes):
        found = np.frombuffer(found, np.uint8)
    if isinstance(found, np.generic | np.ndarray) and not isinstance(found, str):
        return _from_numpy(b, np.asarray(found), name)
    if isinstance(found, int | float):
        return literal(
            found if isinstance(found, bool) else int(found) if isinstance(found, int) else float(found)
        )
    if isinstance(found, complex):
        return Complex(literal(found.real), literal(found.imag))
    if isinstance(found, range):
        return Range(literal(found.start), literal(found.stop), literal(found.step))
    if isinstance(found, slice):
        return Slice(*(to_thing(b, bound, name) for bound in (found.start, found.stop, found.step)))
    if isinstance(found, tuple | list):
        if not is_modest(found):
            raise error(f"`{name}` is too long or too deeply nested", "pass it as a NumPy array")
        items = tuple(to_thing(b, item, name) for item in found)
        return Tuple(items, getattr(found, "_fields", ()), isinstance(found, list))
    if isinstance(found, Symbol):
        return Static(found) if isinstance(found, Primitive) else Builtin(found.name)
    if (dtype := _as_dtype(found)) is not None:
        return Static(dtype)
    if known := _known_name(found):
        return Builtin(known)
    if is_device_array(found) or hasattr(type(found), "__dlpack__"):
        raise error(f"`{name}` is an array that the kernel cannot capture", "pass it as an argument")
    return Static(found)


def is_device_array(found: object) -> bool:
    """PyTorch's and JAX's classes have the interface, but only their arrays on a GPU give it."""
    kind, interface = type(found), "__cuda_array_interface__"
    return hasattr(kind, "copy_to_host") or (
        hasattr(kind, interface) and _attribute(found, interface) is not MISSING
    )


def is_library(found: object) -> bool:
    """Whether the front end knows its meaning, and never looks inside it."""
    return isinstance(found, Symbol) or _known_name(found) is not None


def _from_numpy(b: Emitter, data: np.ndarray[Any, Any], name: str) -> Thing:
    data = data.view(check_dtype(spelled_out(data.dtype)))
    if data.ndim or data.dtype.names:
        return arrays.constant_table(b, name if name.isidentifier() else "table", data)
    if data.dtype.kind == "c":
        return Complex(
            *(Number(b.constant(float(part), Type.of(part.dtype))) for part in (data.real, data.imag))
        )
    return Number(b.constant(data.item(), Type.of(data.dtype)))


def check_dtype(dtype: DType) -> DType:
    if dtype.names is not None:
        for name in dtype.names:
            check_dtype(dtype[name].base)
    elif dtype.kind not in "biufcV" or dtype.name not in NUMBER_TYPES or not dtype.itemsize:
        raise error(f"a kernel cannot compute with the dtype {dtype}", "use a number type, such as float32")
    return dtype


def _as_dtype(found: object) -> DType | None:
    if isinstance(found, np.dtype):
        return found
    if isinstance(found, NumberType):
        return found.dtype
    if isinstance(found, type) and issubclass(found, np.generic):
        try:
            return np.dtype(found)
        except TypeError:
            return None  # np.floating and the other abstract classes.
    if is_from_numba(found) and type(found).__name__ == "Record":
        return np.dtype(getattr(found, "dtype", None))
    if is_from_numba(found) and str(getattr(found, "name", "")) in NUMBER_TYPES:
        return NUMBER_TYPES[getattr(found, "name", "")].dtype
    return None


def _known_name(found: object) -> str | None:
    if isinstance(found, ModuleType):
        return _MODULES.get(found.__name__)
    if id(found) in _library_names():
        return _library_names()[id(found)]
    if is_from_numba(found) and not hasattr(found, "py_func"):
        module, name = found.__module__, getattr(found, "__qualname__", None)
        if name in ("literal_unroll", "literally", "from_dtype", "typeof", "prange"):
            return "range" if name == "prange" else str(name)
        if name and ".cuda" in module:
            return f"cuda.{'libdevice.' * module.endswith('libdevice')}{name}"
    return None


@cache
def _library_names() -> dict[int, str]:
    """For ``from math import sqrt`` and the like."""
    names: dict[int, str] = {}
    for module in (np, operator, cmath, math, builtins):
        prefix = _MODULES[module.__name__]
        for name, member in vars(module).items():
            if (
                callable(member)
                and not name.startswith("_")
                and (module is builtins or not isinstance(member, type) or name.startswith("nd"))
            ):
                names[id(member)] = f"{prefix}.{name}".lstrip(".")
    return names
