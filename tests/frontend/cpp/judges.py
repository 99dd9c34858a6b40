"""Runs the corners of C++ through this front end and through two compilers that share nothing with it.

On a machine with a GPU, `python -m tests.frontend.cpp.judges` records what NVRTC's code computes.
"""

import ctypes
import functools
import re
import subprocess
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("corners")
RECORDING = FOLDER / "recorded_on_gpu.npz"
ROW = 128

ONE_THREAD = ("arithmetic", "control", "pointers", "classes", "templates", "implied")
MANY_THREADS = ("library", "groups")


def _corners(files):
    return [
        (file, name)
        for file in files
        for name in re.findall(
            r"^(?:NARROW_)?CORNER\((\w+)", (FOLDER / f"{file}.cu").read_text(), re.MULTILINE
        )
    ]


HOST_CORNERS = _corners(ONE_THREAD)
CORNERS = HOST_CORNERS + _corners(MANY_THREADS)


def recorded_corners():
    with np.load(RECORDING) as recorded:
        return [(file, name) for file, name in CORNERS if f"{name}.ints" in recorded or file in MANY_THREADS]


def arguments(file):
    rows = 1 if file in ONE_THREAD else 128
    memory = np.zeros(128, np.int32)
    # g++ needs the alignment that a GPU's allocator gives.
    inputs = memory[-memory.ctypes.data % 64 // 4 :][:80]
    inputs[:] = np.arange(80)
    return np.full((rows, ROW), -77, np.int64), np.full((rows, ROW), -77.0), inputs


@functools.cache
def _module(file):
    from kraise_lab.loading import compile_module

    path = FOLDER / f"{file}.cu"
    return compile_module(path.read_text(), filename=str(path), lang="cuda")


def launch(file, name, **options):
    kernel = _module(file).kernel(name)
    if file in ONE_THREAD:
        return kernel.launch(1, 1, **options)
    return kernel.launch(2, (16, 4), shared_bytes=704, **options)


def on_backend(file, name, backend):
    args = arguments(file)
    launch(file, name, backend=backend, check=False)(*args)
    return args[:2]


def compile_for_host(file, folder):
    library = folder / f"{file}.so"
    options = ["-std=c++17", "-w", "-shared", "-fPIC", "-fno-strict-aliasing", "-fsigned-char", "-x", "c++"]
    command = ["g++", *options, "-include", FOLDER / "host.h", FOLDER / f"{file}.cu", "-o", library]
    subprocess.run(command, check=True)
    return ctypes.CDLL(str(library))


def on_host(library, file, name):
    args = arguments(file)
    getattr(library, name)(*(ctypes.c_void_p(array.ctypes.data) for array in args))
    return args[:2]


def assert_agree(actual, judged):
    assert (judged[0] != -77).any() or (judged[1] != -77).any()
    np.testing.assert_array_equal(actual[0], judged[0])
    np.testing.assert_allclose(actual[1], judged[1], rtol=1e-5, atol=1e-6)


def record(path):
    results = {}
    for file, name in CORNERS:
        results[f"{name}.ints"], results[f"{name}.reals"] = on_backend(file, name, "cuda")
    np.savez_compressed(path, **results)


if __name__ == "__main__":
    record(RECORDING)
