"""A notebook written for Numba, after one line. Each runs in a process of its own, as it changes imports."""

import subprocess
import sys

import pytest

DRIVER = """
import sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in sys.stdin.read().split("# %%"):
    shell.run_cell(cell.strip(), store_history=True).raise_error()
"""

NOTEBOOK = """
%load_ext kraise_lab.numba
# %%
import inspect, pickle, warnings
import numpy as np
import numba.cuda.cudadrv.devicearray
import numba.cuda as also_cuda
from numba import cuda, float32, guvectorize, njit, types, vectorize, void
from numba.core.errors import NumbaPerformanceWarning, TypingError
from numba.cuda import int32, libdevice
from numba.cuda.cudadrv.driver import CudaAPIError
from numba.cuda.libdevice import fabsf
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32
import kraise_lab as kl

warnings.simplefilter("ignore", NumbaPerformanceWarning)
warnings.filterwarnings("ignore")
numba.config.CUDA_LOW_OCCUPANCY_WARNINGS = False
assert cuda is also_cuda is numba.cuda is kl.cuda
assert isinstance(cuda.device_array(1, float32), numba.cuda.cudadrv.devicearray.DeviceNDArray)
assert cuda.types.float32 is cuda.float32
# %%
@njit
def one():
    return 1

@cuda.jit(void(types.int32[:]))
def count(counter):
    counter[0] += int32(fabsf(float32(one())))

counter = cuda.to_device(np.int32([0]))
warnings.simplefilter("ignore")
count[8, 32](counter)
assert 0 < counter[0] < 256
assert count.get_shared_mem_per_block((types.int32[::1],)) == 0
assert ".entry" in count.inspect_asm((numba.typeof(counter),)) and "+=" in inspect.getsource(count)
assert one.signatures == [] and numba.config.NUMBA_NUM_THREADS >= numba.get_num_threads() > 0
one.inspect_types()
assert cuda.get_current_device().CLOCK_RATE > 0
cuda.current_context().memory_manager.deallocations.clear()
# %%
%timeit -n 2 -r 1 count[8, 32](counter); cuda.synchronize()
# %%
@vectorize([float32(float32, float32)], target="cuda")
def add(a, b):
    return a + b

@guvectorize([(float32[:], float32[:])], "(n)->()", target="cuda")
def last(row, out):
    for i in range(row.size * 1.25):
        out[0] = row[i]

x = np.float32([[1, 2], [3, 4]])
assert last(add(cuda.to_device(x), 1)).copy_to_host().tolist() == [3, 5]
assert vectorize(["f4(f4)"])(lambda a: a + 1)(x)[0].tolist() == [2, 3]
# %%
@cuda.jit
def allocating(y):
    y[0] = np.zeros(3)[0]

try:
    allocating[1, 1](x[0])
except TypingError as error:
    assert str(error).startswith("`np.zeros` needs new memory") and error.line == 3
    assert type(pickle.loads(pickle.dumps(error))) is kl.CompileError
    print("caught", isinstance(error, kl.CompileError))
try:
    count[1, 2048](counter)
except CudaAPIError:
    print("refused")
try:
    import numba.cuda.memory
except ImportError as error:
    print(error)
"""


def run(notebook, has_numba):
    hide = "" if has_numba else "import sys; sys.modules['numba'] = None"
    done = subprocess.run(
        [sys.executable, "-c", hide + DRIVER], input=notebook, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("has_numba", [True, False], ids=["with Numba", "without"])
def test_a_notebook_runs_and_its_race_is_explained_once(has_numba):
    real = "assert isinstance(vectorize(['f4(f4)'])(lambda a: a).ufunc, np.ufunc)"
    done = run(NOTEBOOK + real * has_numba, has_numba)
    assert (
        done.stderr.count("KernelWarning") == 1 and "counter[0] +=" in done.stderr and "race" in done.stderr
    )
    for words in ("per loop", "caught True", "refused", "no stand-in for numba.cuda.memory"):
        assert words in done.stdout


def test_it_may_come_after_the_imports_and_be_undone():
    run(
        """
import sys, warnings
import numba
import numpy as np
from numba import cuda, vectorize
import kraise_lab as kl
import kraise_lab.numba

real = [cuda]
assert numba.cuda is real[0] is not kl.cuda
# %%
%load_ext kraise_lab.numba
# %%
kraise_lab.numba.install()
assert cuda is kl.cuda and cuda.jit(lambda: None)[1, 1].checks == "warn"
assert "built on kernels" in repr(vectorize(["f4(f4)"], target="cuda")(lambda a: a))
assert get_ipython().find_cell_magic("gpukernel")
# %%
%unload_ext kraise_lab.numba
# %%
assert numba.cuda is sys.modules["numba.cuda"] is real[0] and kl.cuda.jit(lambda: None)[1, 1].checks is True
assert "cuda" in numba.np.ufunc.Vectorize.target_registry.ondemand
with warnings.catch_warnings(record=True, action="always") as given:
    kl.compile("def k(y): y[0] += 1").launch(1, 2, check="warn")(np.zeros(1))
assert [warning.category for warning in given] == [kl.KernelWarning]
""",
        has_numba=True,
    )
