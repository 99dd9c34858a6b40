"""Runs the LLVM IR that is made for AMD on the CPU, with the GPU's intrinsics modelled in Python.

It tests what we emit, the two warps in a 64-lane wave included. It says nothing of LLVM's GCN.
"""

import ctypes
import itertools
import re
import threading
from unittest import mock

import llvmlite.binding as binding
import numpy as np

from kraise_lab.backends.cuda import llvm
from kraise_lab.backends.cuda.llvm.amdgpu import WAVE_SIZES
from kraise_lab.ir import Type
from kraise_lab.ir.intrinsics import evaluate
from kraise_lab.versions import of_llvm
from tests.backends.cuda.llvm.launching import Arguments

C_TYPES = {"void": None, "i1": ctypes.c_uint8, "float": ctypes.c_float, "double": ctypes.c_double}
C_TYPES |= {"i32": ctypes.c_int32, "i64": ctypes.c_int64, "ptr": ctypes.c_void_p}
MODELLED = r"@(llvm\.amdgcn\.|__ocml_|__ockl_)([\w.]+)\("
MEETINGS = ("ballot.i32", "ballot.i64", "ds.bpermute", "wave.barrier", "s.barrier")


def _for_the_host(text):
    """Drop what only a GPU has, and give each call of a modelled function its position in the text."""
    text = re.sub(r',? addrspace\(\d\)|syncscope\("\w+"\) |amdgpu_kernel |target triple.*', "", text)
    text = text.replace("= addrspacecast", "= bitcast").replace("external global [0", "global [262144")
    text = text.replace("[262144 x i8]", "[262144 x i8] undef")
    sites = itertools.count()
    text = re.sub(f"(call .*){MODELLED}", lambda m: f"{m[1]}@model.{m[3]}(i32 {next(sites)}, ", text)
    return re.sub(MODELLED, r"@model.\2(i32, ", text).replace(", )", ")")


class Lane:
    """Only one lane runs at a time. It is a thread so that it can stop in the middle of the kernel."""

    def __init__(self, block, number, index):
        self.block, self.number, self.index = block, number, index
        self.waits_at = self.answer = None
        self.turn = threading.Lock()
        self.turn.acquire()


class Machine:
    def __init__(self, geometry, wave_size):
        self.geometry, self.wave_size = geometry, wave_size
        self.hidden = np.zeros(256, np.uint8)
        self.hidden[:12].view("u4")[:] = geometry.grid
        self.hidden[12:18].view("u2")[:] = geometry.block
        self.hidden[120:124].view("u4")[:] = geometry.shared_bytes
        self.messages = []
        self.stopped = threading.Lock()
        self.stopped.acquire()

    def call(self, name, site, *args):
        lane = self.lane
        if name in MEETINGS:
            lane.waits_at = name == "s.barrier", site, name, args
            self.stopped.release()
            lane.turn.acquire()
            return lane.answer
        if name.startswith(("workitem", "workgroup")):
            return (lane.index if "item" in name else lane.block)["xyz".index(name[-1])]
        if name.startswith("mbcnt"):
            own = lane.number % self.wave_size
            return args[1] + (min(own, 32) if name == "mbcnt.lo" else max(own - 32, 0))
        if name == "implicitarg.ptr":
            return self.hidden.ctypes.data
        if name.startswith("printf"):
            if name == "printf_begin":
                self.messages.append([])
            else:
                self.messages[-1].append(ctypes.string_at(args[1], args[2]) if "string" in name else args[2])
            return 0
        function, bits = name.replace("fmod", "rem").split("_f")
        # Arrays, because NumPy takes a power of a lone 0.5 for a square root, which differs at -inf.
        operands = [np.full(2, arg, f"float{bits}") for arg in args]
        with np.errstate(all="ignore"):
            return float(evaluate(function, operands, Type.of(operands[0].dtype))[0])

    def run_block(self, block, kernel):
        def live(lane):
            lane.turn.acquire()
            kernel()
            lane.waits_at = None
            self.stopped.release()

        lanes = [Lane(block, number, index) for number, index in enumerate(_indices(self.geometry.block))]
        for lane in lanes:
            threading.Thread(target=live, args=(lane,), daemon=True).start()
        ready = lanes
        while ready:
            for self.lane in ready:
                self.lane.turn.release()
                self.stopped.acquire()
            # Those furthest behind go first, as in a wave that reconverges; a barrier waits for all.
            waiting = [lane for lane in lanes if lane.waits_at]
            earliest = min((lane.waits_at[:2] for lane in waiting), default=None)
            ready = [lane for lane in waiting if lane.waits_at[:2] == earliest]
            for _, wave in itertools.groupby(ready, lambda lane: lane.number // self.wave_size):
                self._answer({lane.number % self.wave_size: lane for lane in wave})

    def _answer(self, wave):
        name = next(iter(wave.values())).waits_at[2]
        given = {number: lane.waits_at[3] for number, lane in wave.items()}
        ballot = sum((args[0] & 1) << number for number, args in given.items()) if "ballot" in name else None
        for number, lane in wave.items():
            lane.answer = ballot
            if name == "ds.bpermute":
                lane.answer = given.get(given[number][0] // 4 % self.wave_size, (0, 0))[1]


def _indices(sizes):
    return [index[::-1] for index in np.ndindex(sizes[::-1])]


def run_on_model(program, geometry, args, arch="gfx942"):
    """Writes the arguments in place, and gives the parts of each printed message."""
    module = llvm.emit(program, llvm.find_target("llvm", arch), geometry.ndrange is not None)
    text = _for_the_host(of_llvm.respelled(str(module.listing), "amdgcn"))
    machine = Machine(geometry, WAVE_SIZES[arch])
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    # For llvmlite 0.44, and for this context alone, as Numba may be at work in this process.
    with mock.patch.object(binding.context, "opaque_pointers_enabled", True, create=True):
        parsed = binding.parse_assembly(text, binding.create_context())
    parsed.verify()
    host = binding.Target.from_default_triple().create_target_machine(opt=0, jit=True)
    callbacks = []
    with binding.create_mcjit_compiler(parsed, host) as engine:
        for result, name, types in re.findall(r"declare (\w+) @model\.(.*)\((.*)\)", text):
            prototype = ctypes.CFUNCTYPE(C_TYPES[result], *(C_TYPES[type] for type in types.split(", ")))
            callbacks.append(prototype(lambda *args, name=name: machine.call(name, *args)))
            address = ctypes.cast(callbacks[-1], ctypes.c_void_p).value
            engine.add_global_mapping(parsed.get_function(f"model.{name}"), address)
        engine.finalize_object()
        arguments = Arguments(program, geometry, args)
        scalars = arguments.values([memory.ctypes.data for memory in arguments.memories])
        values = [np.ctypeslib.as_ctypes_type(scalar.dtype)(scalar.item()) for scalar in scalars]
        kernel = ctypes.CFUNCTYPE(None, *map(type, values))(engine.get_function_address(module.name))
        for block in _indices(geometry.grid):
            machine.run_block(block, lambda: kernel(*values))
    arguments.write_back()
    return machine.messages
