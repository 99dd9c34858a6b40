"""From LLVM IR to a function in this process."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_int64, c_void_p
from pathlib import Path
from typing import Any

from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.llvm.compiler import Request, begin, compiled, new_worker
from kraise_lab.backends.llvm.locations import located
from kraise_lab.ir import Listing

WORKER = new_worker()
"""It stays, as starting one takes as long as compiling a kernel."""

_POOL = Path(__file__).with_name("pool.ll").read_text()
_LOCKING = ("PyThread_acquire_lock_timed", "PyThread_release_lock")


class Loaded:
    """Its code lives as long as it does. ``pool.ll`` says what all but ``call`` do."""

    def __init__(self, module: Listing, host: Host, name: str) -> None:
        import llvmlite.binding as llvm

        code = compiled(_for_loading(module, host), WORKER)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        for symbol in _LOCKING:
            llvm.add_symbol(symbol, ctypes.cast(ctypes.pythonapi[symbol], c_void_p).value)
        machine = llvm.Target.from_triple(host.triple).create_target_machine(jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.call = self._function(name, c_void_p, c_char_p, c_char_p)
        self.serve = self._function("pool.serve", c_void_p)
        self.start = self._function(
            "pool.start", c_void_p, c_int64, c_int64, c_void_p, c_int64, c_char_p, c_char_p, c_int64
        )
        self.join = self._function("pool.join", c_void_p, c_int64, c_int64)

    def _function(self, name: str, *params: type[Any]) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(ctypes.c_int32, *params)(self._engine.get_function_address(name))


def begin_compiling(module: Listing, host: Host) -> None:
    begin(_for_loading(module, host), WORKER)


def assembly(module: Listing, host: Host) -> Listing:
    return located(
        module, lambda text: compiled(_request(text, host, as_object=False), WORKER).decode(errors="replace")
    )


def _for_loading(module: Listing, host: Host) -> Request:
    return _request(f"{module}\n{_POOL}", host, as_object=True)


def _request(text: str, host: Host, as_object: bool) -> Request:
    text = f'target triple = "{host.triple}"\n{text}'
    return Request(text, host.triple, host.name, host.features, as_object, for_host=True)
