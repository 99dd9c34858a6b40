"""Running a launch in place: checked and compiled the first time, and looked up from then on."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from kraise_lab import analysis, gpu
from kraise_lab.backends.cuda import launching
from kraise_lab.backends.cuda.launching import Runner
from kraise_lab.backends.xla import on_device
from kraise_lab.cache import Recent
from kraise_lab.gpu.views import stand_in
from kraise_lab.runtime import checking, targets
from kraise_lab.runtime.arguments import Item, Shaped, accept
from kraise_lab.runtime.arrays import DeviceArray
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.integers import Integers, hashable
from kraise_lab.runtime.scalars import INT64_MAX
from kraise_lab.runtime.settings import Settings

if TYPE_CHECKING:
    from kraise_lab.runtime.kernel import Kernel

_RUNNERS_KEPT = 64
_PLAIN_SCALARS = frozenset({float, np.bool, np.float32, np.float64, np.int32, np.int64})
_BUT_OWNERSHIP = ~0x4
"""Whether an array owns its memory makes no difference to a launch."""


def run(kernel: Kernel, settings: Settings, args: Sequence[Any], stream: int, check: bool) -> str | None:
    """Every launch comes through here, so the common kinds of argument are written out."""
    items = list(args)
    key: list[object] = [settings]
    fresh: tuple[int, ...] = ()
    for position, item in enumerate(args):
        kind = type(item)
        if kind is np.ndarray:
            key.append((item.dtype, item.shape, item.strides, item.flags.num & _BUT_OWNERSHIP))
        elif kind in _PLAIN_SCALARS:
            key.append(kind)
        elif kind is int and -INT64_MAX <= item <= INT64_MAX:
            items[position] = np.int64(item)
            key.append(np.int64)
        else:
            if kind is DeviceArray and item.allocation.fresh:
                fresh += (position,)
            items[position] = item = accept(kernel.parameter_names[position], item)
            key.append(fingerprint(item))
    specialisation = specialisation_of(kernel, settings, tuple(key), items, args, check)
    printed = specialisation.run(items, stream, check, fresh)
    for position in fresh:
        if position in specialisation.binding.written:
            args[position].allocation.fresh = False
    return printed


def precompile(kernel: Kernel, settings: Settings, items: Sequence[Item], unknown: frozenset[int]) -> None:
    """Compiles what a launch on such items would run. ``unknown`` integers are compiled as dynamic."""
    key = (settings, *map(fingerprint, items))
    specialisation = specialisation_of(kernel, settings, key, items, items, check=False)
    with kernel.lock:
        specialisation.precompile(items, unknown)


def fingerprint(item: Item) -> object:
    if isinstance(item, gpu.DeviceView):
        return item.dtype, item.shape, item.strides, "read-only" if item.readonly else "device"
    if isinstance(item, np.ndarray):
        return item.dtype, item.shape, item.strides, item.flags.num & _BUT_OWNERSHIP
    if isinstance(item, Shaped):
        return item
    # Dtypes compare equal whether or not a field is a weak float; their descriptions do not.
    return repr(item.dtype.descr) if isinstance(item, np.void) else type(item)


def specialisation_of(
    kernel: Kernel, settings: Settings, key: Hashable, items: Sequence[Item], args: Sequence[Any], check: bool
) -> Specialisation:
    kernel.refresh()
    found: Specialisation | None = kernel.specialisations.get(key)
    if found is None:
        with kernel.lock:
            found = kernel.specialisations.get(key) or Specialisation(kernel, settings, items, args, check)
            kernel.specialisations[key] = found
    return found


class Specialisation:
    """A launch on arguments of fixed types, shapes and strides. Their aliasing and integers still vary."""

    def __init__(
        self, kernel: Kernel, settings: Settings, items: Sequence[Item], args: Sequence[Any], check: bool
    ) -> None:
        self.settings = settings
        self.native = targets.resolve_backend(settings) == "cuda"
        if self.native:
            targets.require_gpu()
        self.binding = binding = Binding(kernel, items, native_only=self.native and not check)
        binding.check_writable(args, items)
        self.geometry = targets.geometry_of(settings, binding)
        self._integers = Integers(
            analysis.static_integers(binding.compiled) if binding.compiled else frozenset()
        )
        self._on_host = [n for n in binding.arrays if isinstance(items[n], np.ndarray) and items[n].size]
        self._on_device = [n for n in binding.arrays if isinstance(items[n], gpu.DeviceView)]
        self._reach = {n: _reach(items[n]) for n in binding.arrays}
        self._ready: Recent[Hashable, Runner] = Recent(_RUNNERS_KEPT)
        self._compiled: Recent[Hashable, Runner] = Recent(_RUNNERS_KEPT)

    def run(self, items: Sequence[Item], stream: int, check: bool, fresh: tuple[int, ...]) -> str | None:
        binding = self.binding
        values = binding.values(items)
        aliasing = self._aliasing(items)
        key = (check, aliasing, fresh, *[hashable(values[position]) for position in self._integers.positions])
        runner = self._ready.get(key)
        if runner is None:
            self._ready[key] = runner = self._prepare(items, values, aliasing, stream, check, fresh)
        printed = runner(values, stream)
        if binding.staged:
            binding.unstage(items, values)
        return printed

    def _prepare(
        self,
        items: Sequence[Item],
        values: Sequence[Any],
        aliasing: Hashable,
        stream: int,
        check: bool,
        fresh: tuple[int, ...],
    ) -> Runner:
        with self.binding.kernel.lock:
            if aliasing:
                self.binding.check_aliasing(items)
            static = self._integers.observe(values)
            if check and not self.settings.is_empty:
                # What passes on undefined contents passes once they are written.
                contexts = [(aliasing, fresh), (aliasing, ())]
                self._integers.check_if_new(values, contexts, lambda: self._check(items, fresh, stream))
            return self._runner(values, aliasing, static)

    def precompile(self, items: Sequence[Item], unknown: frozenset[int]) -> None:
        self._integers.make_dynamic(unknown)
        values = self.binding.values(items)
        self._runner(values, self._aliasing(items), self._integers.observe(values))

    def _check(self, items: Sequence[Item], fresh: tuple[int, ...], stream: int) -> None:
        if self._on_device:
            gpu.Stream(stream).synchronize()  # The checker must see what earlier launches wrote.
        checking.check_before_running(self.binding, self.geometry, items, fresh)

    def _runner(self, values: Sequence[Any], aliasing: Hashable, static: frozenset[int]) -> Runner:
        key = aliasing if self.native else (aliasing, *[(n, hashable(values[n])) for n in sorted(static)])
        runner = self._compiled.get(key)
        if runner is None:
            self._compiled[key] = runner = self._compile(values, static)
        return runner

    def _compile(self, values: Sequence[Any], static: frozenset[int]) -> Runner:
        binding, geometry = self.binding, self.geometry
        if self.settings.is_empty:
            return lambda values, stream: None
        if self.native:
            return launching.prepare(
                binding.compiled, geometry, values, binding.native, binding.kernel.options
            )
        if self._on_device:
            return on_device.prepare_raised(binding.program, geometry, values, static)
        from kraise_lab.backends.xla import in_place

        run_on_xla = in_place.prepare(binding.program, geometry, values, static)
        return lambda values, stream: run_on_xla(values)

    def _aliasing(self, items: Sequence[Item]) -> tuple[tuple[int, int, int], ...]:
        """Each pair of arrays whose bytes may overlap, with the distance between their first elements."""
        overlaps = self._overlaps([(n, items[n].pointer) for n in self._on_device]) if self._on_device else ()
        # Asking NumPy for an address is slow, and arrays with different owners cannot overlap.
        owners = set()
        for position in self._on_host:
            array = items[position]
            owner = array if array.base is None else array.base
            if type(owner) is not np.ndarray or not owner.flags.owndata or id(owner) in owners:
                return overlaps + self._overlaps([(n, items[n].ctypes.data) for n in self._on_host])
            owners.add(id(owner))
        return overlaps

    def _overlaps(self, addresses: list[tuple[int, int]]) -> tuple[tuple[int, int, int], ...]:
        found = []
        for (a, a_address), (b, b_address) in itertools.combinations(addresses, 2):
            (a_low, a_high), (b_low, b_high) = self._reach[a], self._reach[b]
            if a_low - b_high < b_address - a_address < a_high - b_low:
                found.append((a, b, b_address - a_address))
        return tuple(found)


def _reach(item: Item) -> tuple[int, int]:
    """The bytes that an array spans, counted from its first element."""
    array = stand_in(item)
    low, high = byte_bounds(array)
    return low - array.ctypes.data, high - array.ctypes.data
