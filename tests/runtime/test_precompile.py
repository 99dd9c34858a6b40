import json
import subprocess
import sys
import textwrap

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cache
from tests.runtime.kernels import SCALE_CPP, fill, scale

LIBRARY = """
import numpy as np
from kraise_lab import cuda
from helpers import bend

GAIN = {gain}

@cuda.jit
def apply(y):
    i = cuda.grid(1)
    y[i] = bend(i) * GAIN

apply[1, 4].precompile(((4,), np.float32))
"""
PROGRAM = """
import json, numpy as np, kraise_lab as kl, library
y = np.zeros(4, np.float32)
library.apply[1, 4](y)
counts = dict(vars(kl.cache.counts))
later = np.zeros(1, np.int32)
kl.compile("def k(y): y[0] = 7")[1, 1](later)
print(json.dumps({"y": y.tolist(), "later": int(later[0]), **counts}))
"""


@pytest.fixture
def no_more_compiling(monkeypatch):
    from kraise_lab.runtime import xla

    return lambda: monkeypatch.setattr(xla, "prepare", lambda *_: pytest.fail("compiled again"))


@pytest.mark.parametrize(
    "array",
    [((8,), np.float32), (8, "f4"), ([8], kl.float32), jax.ShapeDtypeStruct((8,), np.float32)],
    ids=str,
)
def test_shapes_and_dtypes_are_enough(array, no_more_compiling):
    launch = kl.compile(scale.py_func).launch(2, 4, backend="xla")
    launch.precompile(array, array, float)
    no_more_compiling()
    y = np.zeros(9, np.float32)[1:]
    launch(y, np.ones(8, np.float32), 3.0)
    assert y.tolist() == [3] * 8


def test_an_integer_given_as_a_type_takes_any_value(no_more_compiling):
    launch = kl.compile(SCALE_CPP).launch(2, 4, backend="xla")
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
def test_native_code_is_cached_with_no_gpu():
    for expected_hits in (0, 1):
        before = cache.counts.hits
        source = (
            SCALE_CPP + "// no other test compiles this text\n__global__ void unique(int* y) { *y = 8128; }"
        )
        kl.compile(source, "unique").launch(1, 1, backend="cuda").precompile(((1,), "i4"))
        assert cache.counts.hits - before <= expected_hits
    assert cache.usage()[0]


def test_a_second_process_starts_warm_and_an_edit_is_never_stale(tmp_path):
    def run(gain, helper):
        (tmp_path / "library.py").write_text(LIBRARY.format(gain=gain))
        (tmp_path / "helpers.py").write_text(f"def bend(i):\n    return {helper}\n")
        program = f"import kraise_lab; kraise_lab.cache.configure('cache')\n{textwrap.dedent(PROGRAM)}"
        done = subprocess.run(
            [sys.executable, "-B", "-c", program], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    cold, warm = run(2, "i + 1"), run(2, "i + 1")
    assert (cold["hits"], warm["misses"]) == (0, 0)
    assert warm["hits"] > 0
    assert cold["y"] == warm["y"] == [2, 4, 6, 8]
    assert cold["later"] == warm["later"] == 7
    assert run(3, "i + 1")["y"] == [3, 6, 9, 12]
    assert run(2, "i - 1")["y"] == [-2, 0, 2, 4]


def test_truncated_entries_cost_only_a_recompile(tmp_path):
    before = cache.folder()
    cache.configure(tmp_path)
    try:
        for _ in range(2):
            y = np.zeros(1, np.int32)
            kl.compile("def k(y): y[0] = 496")[1, 1](y)
            assert y[0] == 496
            for entry in tmp_path.iterdir():
                entry.write_bytes(entry.read_bytes()[:-20])
        assert cache.usage()[0]
    finally:
        cache.configure(before)
