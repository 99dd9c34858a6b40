"""A back end is one class and one row. Everything else finds it in the table."""

import jax
import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import backends, cuda, simulate
from kraise_lab.cli import main
from kraise_lab.ir import Listing
from kraise_lab.notebook.flags import completions, parse_flags
from tests.differential.routes import routes_here
from tests.notebook.reader import Reader
from tests.runtime.kernels import SCALE_CPP, fill, scale


def census(job, values, arch):
    kinds = sorted({type(op).__name__ for op in job.program.body.walk()})
    return Listing(tuple((f"does {kind}", None) for kind in kinds))


class Toy(backends.Backend):
    name = "toy"
    stages = (backends.Stage("census", "Census", "The kinds of operation", census),)

    def __init__(self):
        self.prepared, self.runs = [], 0

    def prepare(self, job, values, static):
        self.prepared.append(static)

        def run(values, stream):
            self.runs += 1
            outcome = simulate.run(job.program, job.geometry, values)
            for position in job.written(values):
                values[position][...] = outcome.values[position]
            return outcome.printed

        return run


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setitem(backends.TABLE, "toy", Toy())
    return backends.TABLE["toy"]


@pytest.fixture
def launch(toy):
    return kl.compile(scale.py_func).launch(2, 4, backend="toy")


def floats():
    return np.zeros(8, np.float32), np.arange(8, dtype=np.float32)


def test_it_launches_both_languages_and_compiles_each_once(toy, launch):
    y, x = floats()
    for a in (2.0, 3.0):
        launch(y, x, a)
        assert y.tolist() == (a * x).tolist()
    kl.compile(SCALE_CPP).launch(2, 4, backend="toy")(y, x, 5.0, 8)
    assert y.tolist() == (5 * x).tolist()
    assert (len(toy.prepared), toy.runs) == (2, 3)


def test_its_launches_are_checked(toy):
    with pytest.raises(kl.KernelError, match="out-of-bounds"):
        kl.compile(fill.py_func).launch(1, 8, backend="toy")(np.zeros(4, np.int32), 8)
    assert toy.runs == 0


@pytest.mark.parametrize(("wants", "prepared"), [(False, [set()]), (True, [{1}, {1}, {1}, set()])])
@pytest.mark.parametrize("call", [lambda launch: launch, kl.Launch.as_jax], ids=["in place", "as_jax"])
def test_integers_are_compiled_in_only_if_it_asks(toy, call, wants, prepared):
    toy.compiles_integers = wants
    function = call(kl.compile(fill.py_func).launch(1, 8, backend="toy"))
    for n in range(8):
        function(np.zeros(8, np.int32), n)
    assert (toy.prepared, toy.runs) == (prepared, 8)


def test_arrays_on_a_gpu_reach_it_through_the_host(host_gpu, toy, launch):
    y, x = map(cuda.to_device, floats())
    launch(y, x, 3.0)
    assert (y.copy_to_host()[7], toy.runs) == (21, 1)


def test_arrays_on_a_gpu_keep_what_a_launch_that_strays_wrote(host_gpu):
    launch = kl.compile("def k(y, at): y[at[cuda.grid(1)]] = 1").launch(1, 4, backend="cpu")
    launch(cuda.to_device(np.zeros(4)), cuda.to_device(np.arange(4)))
    with pytest.raises(kl.KernelError, match="index 4"):
        launch(y := cuda.to_device(np.zeros(4)), cuda.to_device(np.arange(1, 5)))
    assert y.copy_to_host().tolist() == [0, 1, 1, 1]


def test_precompile_prepares_what_a_call_runs(toy, launch):
    launch.precompile((8, "f4"), (8, "f4"), float)
    assert (len(toy.prepared), toy.runs) == (1, 0)
    launch(*floats(), 1.0)
    assert (len(toy.prepared), toy.runs) == (1, 1)


def test_under_jax_it_runs_and_has_the_raised_forms_derivative(toy, launch):
    y, x = floats()
    function = launch.as_jax("y")
    assert function(y, x, 3.0).tolist() == jax.jit(function)(y, x, 3.0).tolist() == (3 * x).tolist()
    assert toy.runs == 2
    assert jax.grad(lambda x: function(y, x, 3.0).sum())(x).tolist() == [3] * 8


def test_auto_takes_it_only_if_it_is_preferred_and_present(toy):
    assert scale[2, 4].resolved_backend != "toy"
    toy.preference = 9
    assert scale[2, 4].resolved_backend == "toy"
    toy.missing = lambda: "it is in its box"
    assert scale[2, 4].resolved_backend != "toy"


def test_where_it_is_missing_everything_says_why(toy, launch, capsys):
    toy.missing = lambda: "it is in its box"
    for attempt in (lambda: launch(*floats()), launch.as_jax):
        with pytest.raises(kl.BackendError, match="it is in its box"):
            attempt()
    assert "toy" not in [trial.backend for trial in launch.tune(*floats()).tuning.trials]
    assert main(["doctor"]) == 0
    assert "toy absent it is in its box" in " ".join(capsys.readouterr().out.split())


def test_it_is_offered_wherever_a_back_end_is_named(toy):
    with pytest.raises(kl.LaunchError, match="choose from auto, cpu, xla, cuda, toy"):
        scale.launch(2, 4, backend="metal")
    assert parse_flags("--backend toy --show census") == {"--backend": ["toy"], "--show": ["census"]}
    assert completions("--backend t") == ["toy"]
    assert "toy" in routes_here()


def test_its_stage_is_given_by_code_and_emit(toy, tmp_path, capsys):
    assert "does Store" in scale[2, 4].code("census", *floats())
    (tmp_path / "k.py").write_text("def k(y): y[0] = 1")
    assert main(["emit", str(tmp_path / "k.py"), "--launch", "k[1, 1]((1, 'f4'))", "--stage", "census"]) == 0
    assert "does Store" in capsys.readouterr().out


def test_tune_times_it_and_tries_the_launch_as_given_first(toy, launch):
    tuning = scale[2, 4].tune(*floats()).tuning
    assert (tuning.trials[-1].backend, tuning.trials[-1].seconds > 0) == ("toy", True)
    assert "toy" in str(tuning)
    assert launch.tune(*floats()).tuning.trials[0].backend == "toy"


def test_tune_rules_it_out_if_it_is_wrong(toy):
    toy.prepare = lambda job, values, static: lambda values, stream: None
    assert scale[2, 4].tune(*floats()).tuning.trials[-1].note == "`y` differs: [1] is 0.0, not 2.0"


def test_doctor_runs_a_kernel_on_it(toy, capsys):
    assert main(["doctor"]) == 0
    assert (toy.runs, "toy ok" in " ".join(capsys.readouterr().out.split())) == (1, True)
    toy.prepare = lambda job, values, static: lambda values, stream: None
    assert main(["doctor"]) == 1
    assert "toy broken" in " ".join(capsys.readouterr().out.split())


def test_the_view_runs_it_times_it_and_shows_its_stage(launch):
    view = launch.inspect(*floats(), show=["time", "census"])
    assert (view.ran, view.backend, view.outputs["y"][7]) == (True, "toy", 14)
    assert view.verdict.endswith("ran on toy.")
    assert " on toy: the median" in str(view)
    assert [
        words for words in ("Census", "The kinds of operation", "Store") if words not in view.html()
    ] == []


def test_the_views_menus_have_it(toy):
    reader = Reader(scale[2, 4].inspect(*floats()))
    assert ["toy", "toy"] in reader.sheet["menus"][1]["options"]
    assert "does Store" in reader.open("code", "census", backend="toy")
    assert "ran on toy" in reader.verdict and toy.runs == 1
