"""What ``check=`` and ``kl.configure`` make of a launch."""

import sys
import warnings

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import cuda
from kraise_lab.check.sampling import sample_blocks
from kraise_lab.cli import main
from kraise_lab.ir import Geometry
from tests.notebook.shell import Notebook

FILL = "def k(y, n):\n    i = cuda.grid(1)\n    if i < n:\n        y[i] = 1\n"
COUNT = {"python": "def k(y):\n    y[0] += 1\n", "cuda": "__global__ void k(double* y) { y[0] += 1; }"}
SCATTER = "def k(y, at):\n    y[at[cuda.grid(1)]] = cuda.grid(1)\n"
TALKS = "def k(y):\n    i = cuda.grid(1)\n    print('at', i)\n    y[i] = 1\n"


def kinds(caught):
    return [warning.message.finding.kind for warning in caught]


def one_bad_index(bad=1024 * 256):
    """For a launch of [1024, 256], in a block that a sample leaves out."""
    places, sampled = np.arange(1024 * 256), sample_blocks(Geometry((1024, 1, 1), (256, 1, 1)))
    places[256 * np.setdiff1d(np.arange(1024), sampled)[0]] = bad
    return np.zeros(places.size), places


@pytest.mark.parametrize("check", [True, "always", "warn"])
def test_a_warning_is_given_once_at_the_callers_line(check, recwarn):
    kernel = kl.compile(FILL)
    for n in (100, 100, 99):
        line = sys._getframe().f_lineno + 1
        kernel.launch(3, 32, check=check)(np.zeros(100), n)
    assert kinds(recwarn) == ["unwritten-output"]
    assert (recwarn[0].category, recwarn[0].filename, recwarn[0].lineno) == (kl.KernelWarning, __file__, line)


def test_as_jax_warns_too_and_an_unchecked_launch_does_not(recwarn):
    kl.compile(FILL).launch(3, 32, check=False)(np.zeros(100), 100)
    kl.compile(FILL)[3, 32].as_jax()(np.zeros(100), 100)
    assert [(warning.category, warning.filename) for warning in recwarn] == [(kl.KernelWarning, __file__)]


def test_a_warning_that_is_made_an_error_stops_every_launch():
    launch, y = kl.compile(FILL)[3, 32], np.zeros(100)
    with warnings.catch_warnings(action="error"):
        for _ in range(2):
            with pytest.raises(kl.KernelWarning):
                launch(y, 100)
    assert not y.any()


def test_always_checks_every_block_of_every_launch():
    launch = kl.compile(SCATTER).launch(1024, 256, check="always")
    launch(np.zeros(1024 * 256), np.arange(1024 * 256))
    for kind, bad in (("out-of-bounds", 1024 * 256), ("race", 7)):
        y, places = one_bad_index(bad)
        with pytest.raises(kl.KernelError) as caught:
            launch(y, places)
        assert (caught.value.ran, caught.value.report.errors[0].kind, y.any()) == (False, kind, False)


@pytest.mark.parametrize("language", COUNT)
def test_warn_lets_a_race_show_its_wrong_answer(language, recwarn):
    launch = kl.compile(COUNT[language]).launch(4, 64, check="warn")
    for _ in range(2):
        launch(y := np.zeros(1))
        assert 0 < y[0] == launch.replay(np.zeros(1))[0][0] < 256
    assert kinds(recwarn) == ["race"]


def test_as_jax_takes_always_and_warn():
    function = kl.compile(SCATTER).launch(1024, 256, check="always").as_jax()
    with pytest.raises(kl.KernelError, match="race"):
        function(*one_bad_index(7))
    racy = kl.compile(COUNT["python"]).launch(4, 64, check="warn")
    with pytest.warns(kl.KernelWarning, match="race"):
        assert jax.jit(racy.as_jax("y"))(np.zeros(1))[0] == racy.replay(np.zeros(1))[0][0]


def test_warn_says_once_what_both_the_check_and_the_run_find(recwarn, each_backend):
    kl.compile(FILL).launch(1, 8, check="warn")(y := np.zeros(4), 8)
    assert (kinds(recwarn), y.tolist()) == (["out-of-bounds"], [1] * 4)


@pytest.mark.parametrize("value", ["sometimes", "True", 2, 1.0, [], "WARN"])
def test_any_other_value_is_refused(value):
    kernel = kl.compile(FILL)
    for give in (lambda **k: kernel.launch(1, 1, **k), kernel[1, 1].replace, kl.configure, cuda.jit):
        with pytest.raises(kl.LaunchError, match='True, False, "always" and "warn"'):
            give(check=value)


def test_configure_sets_what_a_launch_does_not_say():
    kernel = kl.compile(COUNT["python"])
    earlier = kernel[1, 2]
    with kl.configure(check="warn", backend="xla"):
        for launch in (earlier, kernel.launch(1, 2), kernel.forall(2), earlier.replace(block=3)):
            assert (launch.checks, launch.backend) == ("warn", "xla")
        own = kernel.launch(1, 2, check=True, backend="auto")
        assert (own.checks, own.backend) == (True, "auto")
        with kl.configure(check=False):
            assert (earlier.checks, earlier.backend) == (False, "xla")
        with pytest.warns(kl.KernelWarning, match="race"):
            earlier(np.zeros(1))
    assert (earlier.checks, earlier.backend) == (True, "auto")
    with pytest.raises(kl.KernelError):
        earlier(np.zeros(1))


def test_configure_lasts_and_a_refused_call_changes_nothing():
    try:
        kl.configure(check="always")
        with pytest.raises(kl.LaunchError, match="no back end"):
            kl.configure(check=False, backend="metal")
        assert kl.compile(FILL)[1, 1].checks == "always"
    finally:
        kl.configure(check=True)


def test_the_decorator_stands_between_the_launch_and_the_process():
    @cuda.jit(check="warn")
    def k(y):
        y[0] = 1

    with kl.configure(check=False):
        assert (k[1, 1].checks, k.launch(1, 1, check=True).checks) == ("warn", True)
        assert k[1, 1].replace(check=None).checks == "warn"


def test_a_refused_launch_shows_what_it_printed(capsys):
    launch = kl.compile(TALKS)[1, 3]
    with pytest.raises(kl.KernelError) as caught:
        launch(np.zeros(2))
    assert capsys.readouterr().out == caught.value.report.printed == "at 0\nat 1\nat 2\n"
    assert "at 2" in str(launch.check(np.zeros(2))) and not launch.check(np.zeros(3)).printed


def test_an_output_of_the_wrong_dtype_is_to_be_converted_before_the_launch():
    @cuda.jit("void(float32[:])")
    def k(out):
        out[0] = 1

    for kernel in (k, kl.compile("__global__ void k(float* out) { *out = 1; }")):
        with pytest.raises(kl.LaunchError, match=r"out = out\.astype\(np\.float32\)"):
            kernel[1, 1](np.zeros(1))


@pytest.fixture
def notebook(capsys):
    with Notebook.open(capsys) as notebook:
        yield notebook


def test_a_cell_shows_findings_and_gives_no_warning(notebook, recwarn):
    notebook.names["y"] = y = np.zeros(1)
    view = notebook.launch("k[4, 64](y) --check warn", COUNT["python"])
    assert view.ran and 0 < y[0] < 256 and "ran on the simulator" in view.verdict
    assert notebook.launch("k[3, 32](np.zeros(100), 100)", FILL).report.warnings
    with kl.configure(check="warn"):
        assert len(notebook.launch("k[1, 8](np.zeros(4), 8)", FILL).report.errors) == 1
    assert not recwarn
    assert "choose from always, warn" in str(notebook.attempt(f"%%gpukernel k[1, 1](y) --check no\n{FILL}"))


@pytest.mark.parametrize(("flags", "ran"), [("", True), ("--check warn", True), ("--check always", False)])
def test_a_cell_shows_what_the_sample_missed(notebook, recwarn, flags, ran):
    notebook.names["args"] = one_bad_index()
    view = notebook.launch(f"k[1024, 256](*args) {flags}", SCATTER)
    assert (view.ran, [finding.kind for finding in view.report.errors]) == (ran, ["out-of-bounds"])
    assert "index 262144" in view.html() and "failed here" not in view.html() and not recwarn


def test_a_cell_with_errors_shows_what_was_printed(notebook):
    view = notebook.launch("k[1, 3](np.zeros(2))", TALKS)
    assert not view.ran and notebook.output.count("at 1\n") == 1 and "at 1\n" in view.html()


def test_the_command_line_shows_what_was_printed_and_can_compare_in_spite_of_errors(tmp_path, capsys):
    (tmp_path / "k.py").write_text(TALKS)
    command = ["check", str(tmp_path / "k.py"), "--launch", "k[1, 3](np.zeros(2))", "--expect", "y=2"]
    for more in ([], ["--check", "warn"]):
        assert main([*command, *more]) == 1
        out = capsys.readouterr().out
        assert ("at 2" in out, "y is wrong" in out) == (True, bool(more))
