"""From LLVM IR to a function in this process."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.llvm.compiler import Request, compiled, new_worker
from kraise_lab.backends.llvm.locations import located
from kraise_lab.ir import Listing

WORKER = new_worker()
"""It stays, as starting one takes as long as compiling a kernel."""

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)


class Loaded:
    """Its code lives as long as it does."""

    def __init__(self, module: Listing, host: Host, name: str) -> None:
        import llvmlite.binding as llvm

        code = _compiled(str(module), host, as_object=True)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_triple(host.triple).create_target_machine(jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.call: Callable[[int, bytes, bytes], int] = _ENTRY(self._engine.get_function_address(name))


def assembly(module: Listing, host: Host) -> Listing:
    return located(module, lambda text: _compiled(text, host, as_object=False).decode(errors="replace"))


def _compiled(text: str, host: Host, as_object: bool) -> bytes:
    text = f'target triple = "{host.triple}"\n{text}'
    return compiled(Request(text, host.triple, host.name, host.features, as_object, for_host=True), WORKER)
