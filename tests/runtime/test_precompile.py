import json
import subprocess
import sys

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import backends, cache
from tests.runtime.kernels import SCALE_CPP, fill, scale

LIBRARY = """
import numpy as np
from kraise_lab import cuda

@cuda.jit
def ramp(y):
    y[cuda.grid(1)] = 2 * cuda.grid(1)

ramp[1, 4].precompile(((4,), np.float32))
"""
PROGRAM = """
import json, sys, numpy as np, kraise_lab as kl
kl.configure(backend=sys.argv[1])
kl.cache.configure("cache")
import library
y, later = np.zeros(4, np.float32), np.zeros(1, np.int32)
library.ramp[1, 4](y)
kl.compile("def k(y): y[0] = 7")[1, 1](later)
print(json.dumps({"results": [*y.tolist(), *later.tolist()], **vars(kl.cache.counts)}))
"""


@pytest.fixture
def own_cache(tmp_path):
    before = cache.folder()
    cache.configure(tmp_path / "cache")
    yield tmp_path / "cache"
    cache.configure(before)


@pytest.fixture
def no_more_compiling(monkeypatch, each_backend):
    backend = backends.TABLE[each_backend]
    return lambda: monkeypatch.setattr(backend, "prepare", lambda *_: pytest.fail("compiled again"))


@pytest.mark.parametrize(
    "array",
    [((8,), np.float32), (8, "f4"), ([8], kl.float32), jax.ShapeDtypeStruct((8,), np.float32)],
    ids=str,
)
def test_shapes_and_dtypes_are_enough(array, no_more_compiling):
    launch = kl.compile(scale.py_func).launch(2, 4)
    launch.precompile(array, array, float)
    no_more_compiling()
    y = np.zeros(9, np.float32)[1:]
    launch(y, np.ones(8, np.float32), 3.0)
    assert y.tolist() == [3] * 8


def test_an_integer_given_as_a_type_takes_any_value(no_more_compiling):
    launch = kl.compile(SCALE_CPP).launch(2, 4)
    launch.precompile(((8,), "f4"), ((8,), "f4"), float, int)
    no_more_compiling()
    for n in (3, 5):
        y = np.zeros(8, np.float32)
        launch(y, np.ones(8, np.float32), 1.0, n)
        assert y.sum() == n


def test_it_runs_nothing_and_excuses_no_check():
    launch, y = kl.compile(fill.py_func)[1, 8], np.zeros(4, np.int32)
    launch.precompile(y, 8)
    assert not y.any()
    with pytest.raises(kl.KernelError):
        launch(y, 8)


@pytest.mark.parametrize("array", [((-1,), "f4"), ((2.5,), "f4"), ((4,), "floaty")], ids=str)
def test_a_wrong_description_is_refused(array):
    with pytest.raises(kl.LaunchError, match="`y` is not a shape and a dtype"):
        fill[1, 8].precompile(array, 8)


@pytest.mark.nvrtc
def test_native_code_is_cached_with_no_gpu(own_cache):
    kl.compile("__global__ void k(int* y) { *y = 8128; }").launch(1, 1, backend="cuda").precompile((1, "i4"))
    assert cache.usage()[0] == 1


def test_a_library_that_precompiles_starts_warm_and_leaves_later_kernels_working(tmp_path, each_backend):
    def run():
        command = [sys.executable, "-c", PROGRAM, each_backend]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    (tmp_path / "library.py").write_text(LIBRARY)
    cold, warm = run(), run()
    assert cold["results"] == warm["results"] == [0, 2, 4, 6, 7]
    assert (cold["hits"], warm["misses"]) == (0, 0)
    assert warm["hits"] == cold["misses"] > 0


@pytest.mark.parametrize(
    "files",
    [
        {
            "k.py": "from part import f\ndef k(y):\n    y[0] = f()\n",
            "part.py": "def f():\n    return VALUE\n",
        },
        {
            "k.py": "from part import T\ndef k(y):\n    y[0] = T[y[0]]\n",
            "part.py": "T = np.array([VALUE, 0])\n",
        },
        {
            "k.cu": '#include "part.h"\n__global__ void k(int* y) { *y = N; }',
            "part.h": "const int N = VALUE;",
        },
    ],
    ids=["a helper", "a table", "a header"],
)
def test_an_edit_is_never_served_stale(own_cache, tmp_path, files, each_backend):
    for value in (1, 2):
        for name, text in files.items():
            (tmp_path / name).write_text(text.replace("VALUE", str(value)))
        y = np.zeros(1, np.int32)
        kl.load(tmp_path / next(iter(files)))[1, 1](y)
        assert y[0] == value


def test_truncated_entries_cost_only_a_recompile(own_cache, each_backend):
    for _ in range(2):
        y = np.zeros(1, np.int32)
        kl.compile("def k(y): y[0] = 496")[1, 1](y)
        assert y[0] == 496
        entries = list(own_cache.iterdir())
        assert entries
        for entry in entries:
            entry.write_bytes(entry.read_bytes()[:-20])
