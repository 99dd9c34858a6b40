"""Runs LLVM in a process of its own, because LLVM answers some input by aborting.

It is a light worker, so that it starts quickly: it imports next to nothing of ours.
"""

import base64
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kraise_lab.versions import of_llvm


def compile_module(job: dict[str, Any]) -> bytes:
    llvm = of_llvm.binding()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(job["triple"])
    machine = target.create_target_machine(
        job["arch"], job["features"], opt=3, reloc="pic", codemodel="small"
    )
    layout = str(machine.target_data)
    module = llvm.parse_assembly(f'target datalayout = "{layout}"\n{job["module"]}')
    module.verify()
    if job["library"]:
        library = llvm.parse_bitcode(Path(job["library"]).read_bytes())
        library.triple, library.data_layout = job["triple"], layout
        # Linking this way takes only the functions that the kernel calls.
        module.link_in(_on_demand(library))
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    output: bytes = machine.emit_object(module) if job["object"] else machine.emit_assembly(module).encode()
    return output


def _on_demand(library: Any) -> Any:
    for function in library.functions:
        if not function.is_declaration:
            function.linkage = "linkonce_odr"
    return library


def _reply(job: dict[str, Any]) -> dict[str, str]:
    try:
        return {"output": base64.b64encode(compile_module(job)).decode()}
    except (ImportError, OSError, RuntimeError) as error:
        return {"failure": str(error)}


def start() -> Callable[[dict[str, Any]], dict[str, str]]:
    return _reply
