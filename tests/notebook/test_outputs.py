"""What a cell sends to a notebook."""

import json
import re
import sys
import types

import ipywidgets
import nbformat
import numpy as np
import pytest
from nbconvert.filters.strings import clean_html

import kraise_lab as kl
from kraise_lab.notebook import colab, live, screen
from kraise_lab.versions import of_ipython
from kraise_lab.view.names import parts
from kraise_lab.view.run import Run
from tests.view.kernels import RACY_SUM, SQUARE, SQUARE_CUDA, TRANSPOSE, TREE_SUM
from tests.view.pages import parsed, sum_view, words_of

COPY = SQUARE_CUDA.replace("square", "copy").replace(" * x[i]", "")
WIDGET = "application/vnd.jupyter.widget-view+json"


@pytest.fixture
def outputs(notebook, monkeypatch):
    """The outputs of all cells, as they stand after their updates."""
    shown = []

    def display(data, metadata, **_):
        shown.append(output := nbformat.v4.new_output("display_data", data, metadata=metadata))
        return types.SimpleNamespace(
            update=lambda data, metadata, raw: output.update(data=data, metadata=metadata)
        )

    monkeypatch.setattr(notebook.shell, "kernel", object(), raising=False)
    monkeypatch.setattr(screen, "display", display)
    monkeypatch.setattr(live, "_open", [])
    x, y = np.random.default_rng(0).random((2, 1024), "f4")
    notebook.names.update(x=x, y=y, a=x.reshape(32, 32), b=y.reshape(32, 32))
    notebook.names.update(plane=np.resize(x[:1021], (256, 256)), image=np.resize(x[:1021], (75, 100, 3)))
    return shown


def kinds(outputs):
    return [next(kind for kind in output.data if kind != "text/plain") for output in outputs]


def test_the_widget_is_an_output_of_its_own_with_one_comm(notebook, outputs):
    notebook.launch("square[2, 32](y, x) --no-run", SQUARE)
    assert kinds(outputs) == ["text/html", "application/javascript", WIDGET]
    assert "IPY_MODEL" not in json.dumps(of_ipython.widgets()[-1].get_state())


def test_without_controls_there_is_no_widget_and_every_panel_is_there(notebook, outputs):
    with kl.configure(controls=False):
        notebook.launch("square[2, 32](y, x) --no-run", SQUARE)
        notebook.run("square[2, 32].inspect(y, x, run=False)")
    assert kinds(outputs) == ["text/html", "application/javascript"] * 2 and not live._open
    assert not parsed(outputs[0].data["text/html"]).select(".kl-later")
    notebook.run("square[2, 32].inspect(y, x, run=False)")
    assert kinds(outputs)[-1] == WIDGET


def test_colabs_package_in_another_kernel_leaves_the_widget(notebook, outputs, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.colab", types.SimpleNamespace(output=None))
    notebook.launch("square[2, 32](y, x) --no-run", SQUARE)
    assert kinds(outputs)[-1] == WIDGET


def test_on_colab_no_widget_is_made_and_a_plain_comm_answers(notebook, outputs, monkeypatch):
    targets, sent, listeners = {}, [], []
    comm_manager = types.SimpleNamespace(register_target=targets.__setitem__)
    monkeypatch.setattr(notebook.shell, "kernel", types.SimpleNamespace(comm_manager=comm_manager))
    monkeypatch.setattr(notebook.shell, "parent_header", {"metadata": {"colab": {"cell_id": "a"}}}, False)
    monkeypatch.setattr(type(notebook.shell), "__module__", "google.colab._shell")
    widgets = of_ipython.widgets()
    notebook.launch("square[2, 32](y, x) --no-run", SQUARE)
    assert kinds(outputs) == ["text/html", "application/javascript"] and of_ipython.widgets() == widgets
    assert not parsed(outputs[0].data["text/html"]).select(".kl-later")

    (view,) = live._open
    comm = types.SimpleNamespace(
        on_msg=listeners.append, send=sent.append, close=lambda: sent.append("closed")
    )
    targets[colab.TARGET](comm, {"content": {"data": {"key": view.key}}})
    listeners[0]({"content": {"data": {}}})
    targets[colab.TARGET](comm, {"content": {"data": {"key": "of an earlier kernel"}}})
    assert sent[0]["first"] == view.first() and sent[1:] == ["closed"] and view.execution[0] == "a"


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ('square[32, 32](y, x) --expect "y=x*x"', SQUARE),
        ('self_dot[32, 32](np.zeros(1, "f4"), x) --expect "out=x@x"', TREE_SUM),
        ('transpose[(2, 2), (16, 16)](b, a) --expect "b=a.T"', TRANSPOSE),
        ('copy<<<256, 256>>>(np.zeros_like(plane), plane, plane.size) --expect "y=plane"', COPY),
        ('copy<<<88, 256>>>(np.zeros_like(image), image, image.size) --expect "y=image"', COPY),
    ],
    ids=["line", "table", "map", "large map", "image"],
)
def test_a_small_clean_cell_saves_under_30_kb(notebook, outputs, line, body):
    assert notebook.launch(f"{line} --backend xla", body).comparisons[0].ok
    assert (
        len(
            nbformat.writes(
                nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=outputs)])
            ).encode()
        )
        < 30_000
    )


def test_every_part_uses_only_tags_that_any_nbconvert_keeps():
    for source in (RACY_SUM, TREE_SUM):
        html = (
            sum_view(source, expect={"out": 1}, show=[*parts().keys() - {"time", "ptx", "gcn"}])
            .output("key")
            .html
        )
        assert set(re.findall(r"<(\w+)", html)) <= {
            "div",
            "span",
            "pre",
            "code",
            "b",
            "i",
            "ul",
            "ol",
            "li",
            "blockquote",
        }
        assert "&lt;/" not in clean_html(html)


def test_an_interrupt_while_the_last_one_is_shown_still_ends_the_verdict(notebook, outputs, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def interrupt_once(*_):
        monkeypatch.setattr(Run, "give_up", give_up)
        raise KeyboardInterrupt

    give_up = Run.give_up
    monkeypatch.setattr(Run, "execute", interrupt)
    monkeypatch.setattr(Run, "give_up", interrupt_once)
    assert isinstance(notebook.attempt(f"%%gpukernel square[2, 32](y, x)\n{SQUARE}"), KeyboardInterrupt)
    for html in (outputs[0].data["text/html"], of_ipython.widgets()[-1].first["html"]):
        assert "interrupted" in words_of(parsed(html).select_one(".kl-verdict.kl-is-warning"))


def test_only_large_views_give_way_for_memory_and_they_say_so(notebook, outputs, monkeypatch):
    def run(cell_id, size):
        cell = f"%%gpukernel square[1, 1](y[:{size}], x[:{size}]) --no-run\n{SQUARE}"
        notebook.shell.run_cell(cell, True, cell_id=cell_id)
        return "".join(each.execution[0] if each.responder else "-" for each in live._open)

    monkeypatch.setattr(live, "MOST_REPLACED_VIEWS", 1)
    monkeypatch.setattr(live, "MOST_BYTES", 10_000)
    assert [run(cell, 1) for cell in "abbb"] == ["a", "ab", "abb", "abb"]
    assert [run("c", 1024), run("d", 1), run("e", 1024)] == ["abbc", "abbcd", "abb-de"]
    live._open[3].receive({"id": 1}, (sent := []).append)
    assert "dropped, to save memory" in sent[0]["error"]


def test_an_output_widget_gets_the_finished_report_alone(notebook, outputs, monkeypatch):
    monkeypatch.setattr(screen.NotebookScreen, "_show", lambda _, view: outputs.append(view.verdict))
    box = ipywidgets.Output(msg_id="capturing")
    try:
        notebook.launch("square[2, 32](y, x)", SQUARE)
    finally:
        box.close()
    assert len(outputs) == 1 and "ran on" in outputs[0]


def test_no_blank_line_ends_the_html_in_an_export_to_markdown(notebook, outputs):
    notebook.launch("k[1, 1](y)", 'def k(y):\n    print("a\\n\\n \\nb")')
    html = outputs[0].data["text/html"]
    assert not re.search(r"\n\s*\n", html) and parsed(html).select_one(".kl-verbatim").text == "a\n\n \nb"
