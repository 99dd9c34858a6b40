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
    for_host = job["for_host"]
    level, placement = (2, {"jit": True}) if for_host else (3, {"reloc": "pic", "codemodel": "small"})
    machine = target.create_target_machine(job["arch"], job["features"], opt=level, **placement)
    layout = str(machine.target_data)
    context = llvm.create_context()
    module = llvm.parse_assembly(f'target datalayout = "{layout}"\n{job["module"]}', context)
    module.verify()
    if job["library"]:
        library = llvm.parse_bitcode(Path(job["library"]).read_bytes(), context)
        library.triple, library.data_layout = job["triple"], layout
        # Linking this way takes only the functions that the kernel calls.
        module.link_in(_on_demand(library))
        for function in module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=level)
    if for_host:
        # Only a lone lane has scalar loops to vectorise. Each loop that is worth unrolling says so.
        options.loop_vectorization = True
        options.slp_vectorization = options.loop_interleaving = options.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    output: bytes = machine.emit_object(module) if job["object"] else machine.emit_assembly(module).encode()
    module.close()  # Before its context.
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
    of_llvm.binding()
    return _reply
