"""The vendors' assemblers, as judges of what LLVM prints."""

import functools
import re
import shutil
import subprocess
from pathlib import Path

import llvmlite.binding as binding
import pytest

from kraise_lab.backends.cuda.llvm import compiler, find_target


def assemble_ptx(arch, *modules):
    """The cubin that NVIDIA's assembler and linker make of them."""
    nvjitlink = pytest.importorskip("cuda.bindings.nvjitlink")
    linker = nvjitlink.create(1, [f"-arch={arch}"])
    try:
        for number, module in enumerate(modules):
            text = str(module).encode()
            nvjitlink.add_data(linker, nvjitlink.InputType.PTX, text, len(text), f"module{number}")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        return bytes(cubin)
    except nvjitlink.nvJitLinkError:
        log = bytearray(nvjitlink.get_error_log_size(linker))
        nvjitlink.get_error_log(linker, log)
        pytest.fail(log.decode(), pytrace=False)
    finally:
        nvjitlink.destroy(linker)


def libdevice():
    return compiler.find_libdevice() or pytest.skip("needs libdevice")


def libdevice_as_ptx(path, caller, arch):
    """The functions that some PTX leaves undefined, as a module of their own."""
    wanted, target = set(re.findall(r"__nv_\w+", str(caller))), find_target("ptx", arch)
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(target.triple).create_target_machine(target.arch, target.features)
    library = binding.parse_bitcode(Path(path).read_bytes(), binding.create_context())
    library.triple, library.data_layout = target.triple, str(machine.target_data)
    for function in library.functions:
        if not function.is_declaration:
            function.linkage = "external" if function.name in wanted else "internal"
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(library, passes)
    return machine.emit_assembly(library)


@functools.cache
def _amd_assembler():
    """An older one does not know the directives that llvmlite's LLVM prints."""
    needed = binding.llvm_version_info[0]
    for name in f"llvm-mc-{needed}", "llvm-mc":
        if path := shutil.which(name):
            version = subprocess.run([path, "--version"], capture_output=True, text=True, check=True).stdout
            if int(re.search(r"version (\d+)", version)[1]) >= needed:
                return path
    return None


def assemble_gcn(arch, text):
    assembler = _amd_assembler() or pytest.skip(f"needs llvm-mc {binding.llvm_version_info[0]} or later")
    command = [assembler, "-triple=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-filetype=obj"]
    done = subprocess.run(command, input=str(text).encode(), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    return done.stdout
