"""A driver whose GPU is this process: g++ compiles the kernels, and its memory is the host's.

Work is put off until something waits for its stream, so a missing wait shows as a wrong result.
"""

import ctypes
import functools
import hashlib
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import pytest

from kraise_lab.gpu import driver, faults, vendor
from kraise_lab.gpu.nvrtc import Binary

HERE = Path(__file__).parent
GARBAGE = 0xCD
ON_BOTH = pytest.mark.parametrize(
    "any_gpu", ["host", pytest.param("real", marks=pytest.mark.gpu)], indirect=True
)


@pytest.fixture
def host_gpu(monkeypatch):
    if not shutil.which("g++") or sys.platform != "linux":
        pytest.skip("the stand-in for a GPU needs g++ on Linux")
    gpu = HostDriver()
    monkeypatch.setattr(driver, "_found", gpu)
    return gpu


@pytest.fixture
def any_gpu(request):
    """With ON_BOTH, a test runs on the stand-in, and again on a real GPU if there is one."""
    return request.getfixturevalue("host_gpu") if request.param == "host" else driver.current()


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


def _build(text, *flags):
    path = Path(_folder().name) / f"{hashlib.sha256(text.encode()).hexdigest()}.so"
    if not path.exists():
        command = ["g++", "-std=c++17", "-w", "-shared", "-fPIC", "-xc++", "-", "-o", path, *flags]
        done = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
        assert not done.returncode, f"{done.stderr[:2000]}\n{text[:2000]}"
    return path


@functools.cache
def _scheduler():
    library = ctypes.CDLL(_build((HERE / "scheduler.cpp").read_text(), "-O1", "-pthread"), ctypes.RTLD_GLOBAL)
    library.host_launch.restype = ctypes.c_char_p
    return library


def _for_host(request):
    text = re.sub(r"#include <cuda_\w+16.h>", "", request.text)
    dynamic = r"extern __shared__ (?:__align__\(\d+\) )?(.+?) (\w+)\[\];"
    text = re.sub(dynamic, r"\1* \2 = (\1*)host_place()->shared;", text)
    text = re.sub(r"asm\(.*dynamic_smem_size.*\);", "bytes = host_place()->shared_bytes;", text)
    symbols = "".join(f"(size_t)&{name}, sizeof({name}), " for name in request.symbols)
    return f"""{text}
        extern "C" void entry(char** table) {{ host_call({request.name_expression}, table); }}
        extern "C" int sizes(size_t* sizes) {{ return host_sizes({request.name_expression}, sizes); }}
        extern "C" {{ size_t symbols[] = {{{symbols}0}}; }}"""


class HostDriver:
    device = vendor.Device("Stand-in", (9, 0), 2, 1 << 30, 0, (13, 0))

    def __init__(self):
        self.memory = {}
        self.requests = []
        self._queues = defaultdict(deque)
        self._events = {}
        self._handles = itertools.count(1 << 24)
        self._lock = threading.RLock()

    def compile(self, request):
        self.requests.append(request)
        # Users' own C++ may overflow as it likes. Ours may not.
        checks = ["-fwrapv"] if request.source else ["-fsanitize=signed-integer-overflow"]
        path = _build(_for_host(request), "-include", HERE / "device.h", *checks, "-Wl,--as-needed")
        return Binary(bytes(path), "", "entry", request.symbols, 32, 0, 0)

    def load(self, binary):
        _scheduler()
        return HostFunction(self, ctypes.CDLL(binary.image.decode()))

    def property_of_device(self, name):
        return None

    def allocate(self, nbytes):
        if nbytes > self.memory_info()[0]:
            raise faults.describe("CUDA_ERROR_OUT_OF_MEMORY", "allocate", None)
        block = np.full(nbytes + 255, GARBAGE, np.uint8)
        pointer = -(-block.ctypes.data // 256) * 256
        self.memory[pointer] = block
        return pointer

    def free(self, pointer):
        self.synchronize(None)
        self.memory.pop(pointer)[:] = GARBAGE

    def can_reach(self, pointer):
        return any(0 <= pointer - start < block.size for start, block in list(self.memory.items()))

    def memory_info(self):
        total = self.device.total_memory
        return total - sum(block.size for block in list(self.memory.values())), total

    def enqueue(self, stream, work):
        with self._lock:
            self._queues[stream].append(work)

    def copy(self, target, source, nbytes, stream):
        self.enqueue(stream, lambda: ctypes.memmove(target, source, nbytes))

    def create_stream(self):
        return next(self._handles)

    def create_event(self, timing):
        return next(self._handles)

    def destroy_stream(self, stream):
        self.synchronize(stream)

    def destroy_event(self, event):
        self._events.pop(event, None)

    def is_idle(self, stream):
        return not self._queues[stream]

    def _advance(self, stream, is_far_enough=lambda: False):
        with self._lock:
            while self._queues[stream] and not is_far_enough():
                self._queues[stream].popleft()()

    def synchronize(self, stream):
        for each in list(self._queues) if stream is None else [stream]:
            self._advance(each)

    def record(self, event, stream):
        moment = []
        self._events[event] = stream, moment
        self.enqueue(stream, lambda: moment.append(time.perf_counter()))

    def has_happened(self, event):
        stream, moment = self._events.get(event, (0, [0]))
        self._advance(stream, lambda: moment)
        return True

    def wait(self, stream, event):
        other, moment = self._events.get(event, (0, [0]))
        self.enqueue(stream, lambda: self._advance(other, lambda: moment))

    def profile(self, collect):
        self.is_profiled = collect

    def milliseconds(self, start, end):
        return 1000 * (self._events[end][1][0] - self._events[start][1][0])


class HostFunction:
    def __init__(self, gpu, library):
        self.gpu, self.library = gpu, library
        sizes = (ctypes.c_size_t * 4096)()
        self.sizes = sizes[: library.sizes(sizes)]

    def symbol(self, index):
        return tuple((ctypes.c_size_t * (2 * index + 2)).in_dll(self.library, "symbols")[-2:])

    def launcher(self, name, geometry, cooperative):
        shape = (ctypes.c_uint * 7)(*geometry.grid, *geometry.block, geometry.shared_bytes)

        def run(values):
            table = (ctypes.c_char_p * len(values))(*values)
            if fault := _scheduler().host_launch(self.library.entry, table, shape, cooperative):
                assert fault.startswith(b"CUDA_ERROR"), f"{fault.decode()} in {name}"
                raise faults.describe(fault.decode(), "launch", name)

        def launch(parameters, stream):
            addresses = (ctypes.c_size_t * len(self.sizes)).from_address(parameters)
            values = list(map(ctypes.string_at, addresses, self.sizes))
            self.gpu.enqueue(stream, lambda: run(values))

        return launch
