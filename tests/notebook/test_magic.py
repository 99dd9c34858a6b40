import gc
import re
import weakref

import IPython
import numpy as np
import pytest
from IPython.core.completer import provisionalcompleter

import kraise_lab as kl
from kraise_lab.notebook import last_reports, last_view
from kraise_lab.notebook.flags import FLAGS
from tests.view.kernels import DIVERGENT, RACY_SUM, SQUARE, SQUARE_CUDA, TREE_SUM

X = np.arange(64, dtype=np.float32)
SUM = "self_dot[2, 32](out, x)"


@pytest.fixture(autouse=True)
def arrays(notebook):
    notebook.names.update(x=X.copy(), y=np.zeros(64, np.float32), out=np.zeros(1, np.float32))


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("square[2, 32](y, x)", SQUARE),
        ("square<<<2, 32>>>(y, x)", "from numba import cuda\n@cuda.jit\n" + SQUARE),
        ("square(y, x) --ndrange x.size", SQUARE),
        ("square.forall(64, 32)(y, x)", SQUARE),
        ("square<<<3, 32>>>(y, x, x.size)", SQUARE_CUDA),
        ("square[3, 32](y, x, 64) --lang cuda", SQUARE_CUDA),
    ],
)
def test_a_cell_checks_runs_in_place_and_binds_its_kernel(notebook, line, body):
    view = notebook.launch(f"{line} --backend xla", body)
    np.testing.assert_array_equal(notebook.names["y"], X**2)
    assert view.report.ok and view.ran
    assert isinstance(notebook.names["square"], kl.Kernel)
    assert re.match(r"square: no errors; checked .*, for any input; ran on XLA", notebook.output)


def test_findings_do_not_raise_and_the_kernel_is_not_run(notebook):
    view = notebook.launch(SUM, RACY_SUM)
    assert [(finding.kind, finding.lines) for finding in view.report.errors] == [("race", (8,))]
    assert not view.ran and notebook.names["out"][0] == 0
    assert (
        notebook.output.splitlines()[0]
        == "self_dot: 1 error (race); checked 2 blocks of 32 threads; not run."
    )
    assert re.search(r"9 \| +part\[t\] \+= part\[t \+ s\]", notebook.output)


def test_strict_raises_after_showing_the_report(notebook):
    error = notebook.attempt(f"%%gpukernel {SUM} --strict\n{RACY_SUM}")
    assert isinstance(error, kl.KernelError) and error.report.errors[0].kind == "race"
    assert notebook.output.startswith("self_dot: 1 error") and "Traceback" not in notebook.output
    assert "8 |" not in notebook.output


def test_no_run_and_no_check(notebook):
    view = notebook.launch(f"{SUM} --no-run", TREE_SUM)
    assert view.report.ok and not view.ran and notebook.names["out"][0] == 0
    view = notebook.launch(f"{SUM} --no-check", TREE_SUM)
    assert view.report is None and "not checked" in view.verdict and notebook.names["out"][0] == X @ X


@pytest.mark.parametrize(("above", "below", "shown"), [("", "", 3), ("\n\n", "", 5), ("", "\n# a note\n", 5)])
def test_a_compile_error_raises_at_the_editors_line_with_no_frames(notebook, above, below, shown):
    error = notebook.attempt(f"{above}%%gpukernel k[1, 1](y)\n{below}def k(y):\n    z = np.zeros(8)\n")
    assert isinstance(error, kl.CompileError) and error.line == 2 + below.count("\n")
    assert f"{shown} |     z = np.zeros(8)" in notebook.output
    assert "Traceback" not in notebook.output and ".py" not in notebook.output


def test_a_mistake_in_cpp_shows_clangs_message(notebook):
    error = notebook.attempt("%%gpukernel k<<<1, 1>>>(y)\n__global__ void k(float* y) {\n  y[0] = z;\n}")
    assert isinstance(error, kl.CompileError)
    assert "undeclared identifier 'z'" in notebook.output and "3 |   y[0] = z;" in notebook.output


def test_constants_and_helpers_come_from_the_notebook_and_are_picked_up_when_redefined(notebook):
    notebook.run("SCALE = 2")
    notebook.run("%%gpukernel\ndef scaled(v):\n    return SCALE * math.fabs(v)")
    notebook.launch("k[2, 32](y, x)", "def k(y, x):\n    i = cuda.grid(1)\n    y[i] = scaled(x[i])")
    np.testing.assert_array_equal(notebook.names["y"], 2 * X)
    notebook.run("SCALE = 3\nk[2, 32](y, x)")
    np.testing.assert_array_equal(notebook.names["y"], 3 * X)
    notebook.launch("k[2, 32](y, x)", "def scaled(v):\n    return -v")
    np.testing.assert_array_equal(notebook.names["y"], -X)


def test_the_line_sees_the_cells_constants_and_defines_override_them(notebook):
    body = "TILE = 16\ndef k(y):\n    y[cuda.grid(1)] = TILE"
    assert notebook.launch("k[64 // TILE, TILE](y)", body).launch.block == (16, 1, 1)
    assert notebook.launch("k[64 // TILE, TILE](y) -D TILE=4 * 8", body).launch.block == (32, 1, 1)
    assert set(notebook.names["y"]) == {32}


def test_templates_and_macros(notebook):
    body = "template <class T, int N> __global__ void fill(T* y) { y[threadIdx.x] = N * BASE; }"
    notebook.launch("fill<float, 3><<<1, 64>>>(y) -D BASE=0.5f", body)
    assert set(notebook.names["y"]) == {1.5} and "fill" in notebook.names


def test_a_cell_with_no_launch_defines_its_kernels_and_warns_of_what_it_can(notebook):
    notebook.run(f"%%gpukernel\n{DIVERGENT}\n{SQUARE}")
    reports = last_reports()
    assert {warning.kind for warning in reports["halves"].warnings} == {"possible-divergence"}
    assert not reports["square"].findings and isinstance(notebook.names["square"], kl.Kernel)
    assert notebook.output.startswith("halves, square: defined, with ")
    with pytest.raises(kl.KraiseError, match="there is no view"):
        last_view()


def test_expect_is_evaluated_before_the_launch(notebook):
    body = "def double(a):\n    a[cuda.grid(1)] *= 2"
    view = notebook.launch('double[2, 32](x) --expect "x=2 * x" --expect a=x --expect "x.sum()=4032"', body)
    assert [comparison.verdict for comparison in view.comparisons] == ["equal", "different", "equal"]
    assert "a wrong result in a" in view.verdict and "a[1] is 2.0, not 1.0" in notebook.output


def test_expect_finds_its_argument_past_a_struct(notebook):
    body = "struct M { int n; float* p; };\n__global__ void k(M m, float* z) { m.p[threadIdx.x] = m.n; }"
    view = notebook.launch('k<<<1, 64>>>((4, y), x) --expect "y=4" --expect "x=x"', body)
    assert [comparison.verdict for comparison in view.comparisons] == ["equal", "equal"]


def test_a_fault_in_another_cells_helper_has_the_lines_of_both_editors(notebook):
    notebook.run("%%gpukernel\ndef after(a, i):\n    return a[i + 1]")
    view = notebook.launch("k[1, 64](y, x)", "def k(y, x):\n    i = cuda.grid(1)\n    y[i] = after(x, i)")
    assert "3 |     return a[i + 1]" in notebook.output and "4 |     y[i] = after(x, i)" in notebook.output
    assert [mark["line"] for mark in view.output("key").metadata["kraise_lab"]["diagnostics"]] == [3]


def test_a_kernel_that_only_nvrtc_can_read_names_the_flags_that_let_it_through(notebook):
    body = '__global__ void k(float* y) { asm volatile("membar.gl;"); }'
    assert "--backend cuda --no-check" in str(notebook.attempt(f"%%gpukernel k<<<1, 1>>>(y)\n{body}"))
    assert "inline PTX" in notebook.launch("k<<<1, 1>>>(y) --no-check --no-run", body).html()
    notebook.run(f"%%gpukernel --no-check\n{body}")


def test_a_sweep_shows_the_smallest_failure_and_restores_its_variable(notebook):
    notebook.run("n = 8\ndef ones():\n    return np.ones(n, 'f4')")
    view = notebook.launch("square[(n + 3) // 4, 4](ones(), ones()) --sweep n=4:9", SQUARE)
    assert [trial.value for trial in view.sweep.failures] == [5, 6, 7, 9]
    assert view.args[0].size == 5 and view.report.errors[0].kind == "out-of-bounds" and not view.ran
    assert "n = 5 is the smallest that fails" in view.verdict and notebook.names["n"] == 8


def test_a_sweep_applies_expect_and_changes_no_array(notebook):
    view = notebook.launch('square[n // 4, 4](y[:n], x[:n]) --sweep n=4:8 --expect "y=x[:n]**2"', SQUARE)
    assert view.sweep.smallest_failure.value == 5 and view.comparisons[0].wrong == 1
    assert not notebook.names["y"].any() and "n" not in notebook.names


def test_after_a_passing_sweep_the_launch_runs_with_the_notebooks_value(notebook):
    notebook.run("n = 10")
    view = notebook.launch("square(y, x) --ndrange n --sweep n=1:5", SQUARE)
    assert view.sweep.ok and re.search("5 values of n has warnings.*with n = 10", view.verdict)
    np.testing.assert_array_equal(notebook.names["y"][:11], [*X[:10] ** 2, 0])


def test_a_sweep_names_the_value_at_which_a_launch_is_illegal(notebook):
    error = notebook.attempt(f"%%gpukernel square[n, 1](y, x) --sweep n=0:3\n{SQUARE}")
    assert isinstance(error, kl.LaunchError) and str(error).startswith("with n = 0, ")


def test_show_adds_parts_to_the_text_and_gpu_chooses_the_card(notebook):
    notebook.launch(f"{SUM} --show launch --gpu t4 --show ir --show timeline --no-run", TREE_SUM)
    assert "on T4" in notebook.output and "kernel self_dot(" in notebook.output
    assert "Step 2 of 6 (s = 16), up to the barrier on line 8: 16 of 32 threads active" in notebook.output


def test_a_run_that_is_refused_still_shows_its_check_and_the_next_cell_works(notebook):
    notebook.names["y"].flags.writeable = False
    error = notebook.attempt(f"%%gpukernel square[2, 32](y, x)\n{SQUARE}")
    assert isinstance(error, kl.LaunchError) and "read-only" in str(error)
    assert "no errors" in notebook.output and "could not run" in notebook.output
    assert notebook.launch("square[2, 32](y.copy(), x)", SQUARE).ran


def test_a_fresh_device_array_is_undefined(notebook):
    notebook.run("from kraise_lab import cuda\nd = cuda.device_array(64, 'f4')")
    assert notebook.launch("square[2, 32](y, d)", SQUARE).report.errors[0].kind == "uninitialized-read"
    np.testing.assert_array_equal(notebook.launch("square[2, 32](d, x)", SQUARE).outputs["y"], X**2)


def test_a_cell_that_is_run_again_lets_go_of_its_last_view_and_kernel(notebook):
    view = notebook.launch("square[2, 32](y, x)", SQUARE)
    held = [weakref.ref(view), weakref.ref(view.launch.kernel)]
    del view
    notebook.launch("square[2, 32](y, x)", SQUARE + "# edited")
    gc.collect()
    assert [reference() for reference in held] == [None, None]


def test_help_describes_every_flag(notebook):
    text = notebook.shell.object_inspect("%%gpukernel")["docstring"]
    assert [flag for flag in FLAGS if flag not in text] == []


def test_flags_complete_on_the_magics_line_alone(notebook):
    def complete(text):
        with provisionalcompleter():
            return [
                text[: item.start] + item.text
                for item in notebook.shell.Completer.completions(text, len(text))
            ]

    # IPython 7 lets no completer silence Jedi.
    notebook.shell.Completer.use_jedi = IPython.version_info >= (8,)
    assert complete("%%gpukernel k[1, 2](x) --no-c") == ["%%gpukernel k[1, 2](x) --no-check"]
    assert complete("%%gpukernel k[1, 2](x) --backend x") == ["%%gpukernel k[1, 2](x) --backend xla"]
    notebook.shell.Completer.use_jedi = False  # It takes seconds to start, and knows no flags.
    assert "y --no-check" not in complete("y --no-c")


@pytest.mark.parametrize("flags", ["", "--no-check", "--sweep n=1:2"])
def test_strict_raises_on_a_wrong_result_too(notebook, flags):
    error = notebook.attempt(f"%%gpukernel square[2, 32](y, x) --strict --expect y=x {flags}\n{SQUARE}")
    assert isinstance(error, kl.KernelError) and "y is wrong in 62 of 64 elements" in str(error)
    assert notebook.launch(f"square[2, 32](y, x) --strict --expect y=x*x {flags}", SQUARE).ran


def test_a_cell_that_is_run_again_says_what_its_last_run_left(notebook):
    def hint(line, body):
        return notebook.launch(line, body).comparisons[0].hint

    total, square = f'{SUM} --expect "out=x @ x"', "square[2, 32](y, x) --expect y=x*x"
    assert hint(total, TREE_SUM) == hint(square, SQUARE) == ""
    assert "Set it to zero before each launch" in hint(total, TREE_SUM)
    assert "changed nothing" in hint(square, SQUARE)


def test_a_comparison_that_cannot_be_made_does_not_hide_the_run(notebook):
    view = notebook.launch("square[2, 32](y, x) --expect y[500]=1 --expect y=None --expect y=x[:5]", SQUARE)
    assert view.ran and "no way to compare y[500] and y;" in view.verdict
    assert "IndexError" in notebook.output and "failed here" not in view.html()


def test_cuda_helpers_alone_are_told_where_to_go_and_the_advice_works(notebook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    helper = "__device__ float twice(float a) { return 2 * a; }"
    assert "%%writefile helpers.cuh" in str(notebook.attempt(f"%%gpukernel\n{helper}"))
    body = '#include "helpers.cuh"\n__global__ void k(float* y) { y[0] = twice(3); }'
    assert "beside the notebook" in str(notebook.attempt(f"%%gpukernel k<<<1, 1>>>(y)\n{body}"))
    notebook.run(f"%%writefile helpers.cuh\n{helper}")
    assert notebook.launch("k<<<1, 1>>>(y)", body).outputs["y"][0] == 6


def test_a_thread_and_an_origin_are_named_on_the_line_and_printed(notebook):
    notebook.run("result, n = np.zeros_like(x), 35")
    notebook.launch('square[2, 32](result, x) --no-run --thread "(3, 0) of 1" --origin result[n]', SQUARE)
    assert "square, thread 3 of block 1: 2 steps" in notebook.output and "i = 35" in notebook.output
    assert "written by thread 3 of block 1 on line 4" in notebook.output
    for flag in ("--thread 32", "--thread 1 of", "--origin y[64]", "--origin y+1"):
        error = notebook.attempt(f"%%gpukernel square[2, 32](result, x) {flag}\n{SQUARE}")
        assert isinstance(error, kl.LaunchError) and not notebook.names["result"].any()
