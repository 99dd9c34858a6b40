"""What a GPU answers for every row. With numba-cuda, `python -m tests.edges.recording` renews it.

C++ rows go straight to NVRTC, and Python rows to Numba. Those that Numba refuses go through our own CUDA
back end, so that the GPU's arithmetic is still their judge.
"""

import cmath
import functools
import json
import math
import multiprocessing
import operator
import sys
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kraise_lab.gpu import nvrtc
from tests.edges import kernels
from tests.edges.cpp_rows import cpp_rows
from tests.edges.operands import DTYPES, THREADS, operands_of
from tests.edges.python_rows import python_rows
from tests.edges.rows import OPERANDS, Answer, Row
from tests.gpu.device import Driver

FORMAT = 1
PATH = Path(__file__).with_name("recorded_on_gpu.npz")
_SURELY_TAKEN = Row("python", "math.sqrt(a)", ("f32",))


class Recording(NamedTuple):
    operands: dict[str, np.ndarray]
    answers: dict[Row, Answer]
    judges: dict[Row, str]


@functools.cache
def load():
    with np.load(PATH) as stored:
        about = json.loads(stored["about"].tobytes())
        assert about["format"] == FORMAT, f"record it again: {about['command']}"
        distinct = np.ascontiguousarray(stored["bytes"].transpose(1, 2, 0)).view(np.int64)[..., 0]
        recording = Recording({type: stored[type].view(dtype) for type, dtype in DTYPES.items()}, {}, {})
    for language, code, types, judge, type, number in about["rows"]:
        row = Row(language, code, tuple(types.split()))
        recording.answers[row] = Answer(type, distinct[number].view(np.float64 if "f" in type else np.int64))
        recording.judges[row] = judge
    return recording


def _save(path, recording, about):
    words = np.array([answer.values.view(np.int64) for answer in recording.answers.values()])
    distinct, numbers = np.unique(words, axis=0, return_inverse=True)
    rows = [
        (row.language, row.code, " ".join(row.types), recording.judges[row], answer.type, int(number))
        for (row, answer), number in zip(recording.answers.items(), numbers.ravel(), strict=True)
    ]
    np.savez_compressed(
        path,
        about=np.frombuffer(json.dumps({"format": FORMAT, **about, "rows": rows}).encode(), np.uint8),
        # Bytes of one significance lie together, which compresses best.
        bytes=distinct[..., None].view(np.uint8).transpose(2, 0, 1).copy(),
        **{type: values.view(np.uint8) for type, values in recording.operands.items()},
    )


def _operands():
    return {type: operands_of(dtype) for type, dtype in DTYPES.items()}


def _by_nvrtc(rows):
    driver, args = Driver(), kernels.arguments(rows, _operands())
    binary = nvrtc.compile(
        nvrtc.Request(kernels.source(rows), "k"), nvrtc.architecture_for(driver.capability)
    )
    with driver.loaded(binary.image, "k") as kernel:
        addresses = np.array([int(driver.cuMemAlloc(array.nbytes)) for array in args], np.uint64)
        for address, array in zip(addresses.tolist(), args, strict=True):
            driver.cuMemcpyHtoD(address, array.ctypes.data, array.nbytes)
        parameters = addresses.ctypes.data + 8 * np.arange(len(args))
        driver.cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, 0, parameters.ctypes.data, 0)
        for address, array in zip(addresses.tolist(), args, strict=True):
            driver.cuMemcpyDtoH(array.ctypes.data, address, array.nbytes)
            driver.cuMemFree(address)
    return kernels.answers(args)


def _by_numba(row):
    """None if Numba does not take the row."""
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 needs it, and NumPy 2.5 has dropped it.
    from numba import cuda, from_dtype, types
    from numba.cuda import bf16

    names = {"cuda": cuda, "math": math, "cmath": cmath, "operator": operator, "np": np}
    names |= {dtype.name: getattr(types, dtype.name, None) for dtype in DTYPES.values()}
    exec(kernels.python_function(row, "row"), names)
    halves = {"f16": types.float16, "bf16": cuda.types.bfloat16}
    given = [halves.get(type) or from_dtype(DTYPES[type]) for type in row.types]
    function, letters = names["row"], OPERANDS[: len(given)]
    names["row"] = cuda.jit(device=True)(function)
    try:
        _, result = cuda.compile_ptx(function, (*given, given[0][::1], types.int32), device=True)
        result = types.unliteral(result)
        # A bfloat16 travels as its bits.
        names |= {"read": bf16.uint16_as_bfloat16, "write": bf16.bfloat16_as_uint16}
        reads = (f"{'read' * (type == 'bf16')}({x}[i]), " for x, type in zip(letters, row.types, strict=True))
        call = f"{'write' * (result == halves['bf16'])}(row({''.join(reads)}cell, i))"
        exec(f"def k(out, cell, {', '.join(letters)}):\n i = cuda.threadIdx.x\n out[i] = {call}", names)
        carried = [types.uint16 if type == halves["bf16"] else type for type in (result, given[0], *given)]
        kernel = cuda.jit(types.void(*(type[::1] for type in carried)))(names["k"])
    except Exception:  # Numba refuses in many ways.
        if row == _SURELY_TAKEN:
            raise
        return None
    dtype = DTYPES["bf16"] if result == halves["bf16"] else np.dtype(str(result))
    operands = [operands_of(DTYPES[type])[position] for position, type in enumerate(row.types)]
    arrays = [np.zeros(THREADS, dtype), np.zeros_like(operands[0]), *operands]
    out, *inputs = (cuda.to_device(x.view(str(type))) for x, type in zip(arrays, carried, strict=True))
    kernel[1, THREADS](out, *inputs)
    type = next((name for name, known in DTYPES.items() if known == dtype), "bool")
    return Answer(type, out.copy_to_host().view(dtype).astype(np.float64 if "f" in type else np.int64))


def _by_us(rows):
    return kernels.run(rows, _operands(), "cuda")


def record(path):
    recording = Recording(_operands(), {}, {})
    with multiprocessing.get_context("spawn").Pool() as pool:

        def ask(judge, function, rows):
            batches = list(kernels.batches(rows, 40))
            for batch, answers in zip(batches, pool.map(function, batches, 1), strict=True):
                recording.answers.update(zip(batch, answers, strict=True))
                recording.judges.update(dict.fromkeys(batch, judge))

        ask("nvrtc", _by_nvrtc, cpp_rows())
        rows = python_rows()
        for row, answer in zip(rows, pool.map(_by_numba, rows, 4), strict=True):
            if answer:
                recording.answers[row], recording.judges[row] = answer, "numba"
        ask("ours", _by_us, [row for row in rows if row not in recording.answers])
    about = {
        "command": "python -m tests.edges.recording",
        "gpu": Driver().cuDeviceGetName(64, 0).partition(b"\0")[0].decode(),
        "nvrtc": nvrtc.version(),
        "numba-cuda": metadata.version("numba-cuda"),
    }
    _save(path, recording, about)


if __name__ == "__main__":
    record(sys.argv[1] if len(sys.argv) > 1 else PATH)
