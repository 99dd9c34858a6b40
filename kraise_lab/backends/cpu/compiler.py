"""From LLVM IR to a function in this process."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from kraise_lab import cache
from kraise_lab.backends.cpu.host import Host
from kraise_lab.backends.llvm.locations import located
from kraise_lab.ir import Listing
from kraise_lab.versions import of_llvm

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)


class Loaded:
    """Its code lives as long as it does."""

    def __init__(self, module: Listing, host: Host, name: str) -> None:
        text = str(module)
        key = cache.key("cpu", llvmlite.__version__, host.triple, host.name, host.features, text)
        code = cache.fetch(key, lambda: _compiled(text, host, llvm.TargetMachine.emit_object))
        self._engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly("", llvm.create_context()), _machine(host)
        )
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.call: Callable[[int, bytes, bytes], int] = _ENTRY(self._engine.get_function_address(name))


def assembly(module: Listing, host: Host) -> Listing:
    return located(module, lambda text: _compiled(text, host, llvm.TargetMachine.emit_assembly))


def _machine(host: Host) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(host.triple).create_target_machine(
        host.name, host.features, opt=2, jit=True
    )


def _compiled(text: str, host: Host, emit: Callable[[Any, Any], Any]) -> Any:
    machine = _machine(host)
    heading = f'target triple = "{host.triple}"\ntarget datalayout = "{machine.target_data}"\n'
    with of_llvm.opaque_context() as context, llvm.parse_assembly(heading + text, context) as module:
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        # The vectors are explicit, and each loop that is worth unrolling says so.
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_interleaving = options.loop_unrolling = False
        with llvm.create_pass_builder(machine, options) as passes, passes.getModulePassManager() as manager:
            manager.run(module, passes)
        return emit(machine, module)
