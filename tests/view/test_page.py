import io

import nbformat
import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from nbconvert import HTMLExporter

import kraise_lab as kl
from kraise_lab.loading import compile_module
from kraise_lab.view.drawing.inks import COLOURS
from kraise_lab.view.names import PANELS, parts
from tests import samples
from tests.view.kernels import RACY_SUM, SQUARE
from tests.view.pages import inspect, page_of, panel, sum_view, svg_of, words_of

MARKUP = "</script></pre><img src=x onerror=alert(1)><!--"


def stored(view):
    saved = view.output("key", PANELS)
    output = nbformat.v4.new_output("display_data", saved.data, metadata=saved.metadata)
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[output])])


def test_source_names_and_printed_text_stay_text():
    source = f"def k(y):\n    y[0] = 1  # {MARKUP}\n    print('{MARKUP}\\x1b[2J')\n"
    module = compile_module(source, filename=MARKUP)
    launch = module.kernel().launch(1, 2, backend="xla")
    launch.kernel.__name__ = MARKUP
    view = launch.inspect(np.zeros(1), show=["cuda", "stablehlo", "profile"])
    page = page_of(view)
    assert len(page.select("script")) == 1 and "onerror" not in page.script.string
    assert all(image["src"].startswith("data:") for image in page.select("img"))
    for place in (page.select_one(".kl-verdict"), page.select_one(".kl-card"), panel(page, "result")):
        assert MARKUP in place.get_text()
    assert "\x1b" not in str(view) + view.html()


def test_labels_in_pictures_stay_text():
    from kraise_lab.view.drawing.svg import data_uri
    from kraise_lab.view.pictures.lines import line_picture
    from kraise_lab.view.series import Series

    drawn = svg_of({"src": data_uri(line_picture(Series(f"{MARKUP}\0", "", np.arange(40)), 1))})
    assert f"{MARKUP}?" in [text.text for text in drawn.findall(".//{*}text")]


def test_a_large_kernel_with_long_listings_stays_under_300_kb():
    lines = "".join(f"        acc += tile[(t + {n}) % 1024] * {n}.5  # {'é' * 150}\n" for n in range(1, 60))
    source = f"""
def k(y, x):
    tile = cuda.shared.array(1024, float32)
    t, acc = cuda.threadIdx.x, 0.0
    for step in range(7):
        tile[t] = x[(cuda.grid(1) * 7919 + step) % x.size]
        cuda.syncthreads()
{lines}        cuda.syncthreads()
    y[cuda.grid(1)] = acc
"""
    x = np.random.default_rng(0).random(4096, "f4")
    view = inspect(source, 1, 1024, np.zeros_like(x), x, run=False, show=["cuda", "llvm"])
    notebook = stored(view)
    assert len(nbformat.writes(notebook).encode()) < 300_000
    html = notebook.cells[0].outputs[0].data["text/html"]
    page = BeautifulSoup(html, "html.parser")
    assert "failed here" not in html
    assert page.select(".kl-timeline li") and "leaves out" in words_of(panel(page, "ir"))


def test_a_flood_of_prints_and_a_million_results_are_summarised():
    source = "def k(y):\n    i = cuda.grid(1)\n    y[i] = i % 1000\n    if i < 2000:\n        print(i)"
    view = inspect(source, 1024, 1024, np.zeros(1 << 20, "f4"))
    assert len(nbformat.writes(stored(view)).encode()) < 300_000
    assert "more lines" in words_of(panel(page_of(view), "result")) and len(view.printed.split()) == 2000


def test_an_export_keeps_the_report_and_it_reads_without_style_or_script():
    page = BeautifulSoup(HTMLExporter().from_notebook_node(stored(sum_view(RACY_SUM)))[0], "html.parser")
    view = page.select_one(".kl-saved")
    assert "1 error (race)" in words_of(view.select_one(".kl-verdict"))
    code = view.select_one("[data-open] pre").get_text().splitlines()
    at = next(number for number, line in enumerate(code) if "part[t] += part[t + s]" in line)
    assert code[at + 1][code[at].index("part") :].lstrip().startswith("^^^")


def test_every_picture_has_a_caption_and_a_legend_and_exports():
    view = sum_view(RACY_SUM, show=["schedules", "graph"])
    assert all(picture.caption and picture.keys for picture in view._pictures().values())
    figures = view.figures(dark=True)
    assert {"race", "schedules", "timeline", "graph", "grid", "occupancy"} <= figures.keys()
    for name in ("race", "timeline", "graph"):
        assert isinstance(figures[name], Figure)
        figures[name].savefig(png := io.BytesIO(), format="png")
        assert len(png.getvalue()) > 5000
    with pytest.raises(kl.LaunchError, match="it has race"):
        view.figure("rase")


@pytest.mark.parametrize("theme", [0, 1])
@pytest.mark.parametrize("colour", ["text", "muted", "read", "write", "error", "warning", "ok", "keyword"])
def test_text_colours_meet_the_wcag_contrast_ratio(colour, theme):
    def luminance(name):
        channels = np.frombuffer(bytes.fromhex(COLOURS[name][theme][1:]), np.uint8) / 255
        linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
        return linear @ (0.2126, 0.7152, 0.0722) + 0.05

    for ground in ("paper", "wash"):
        dark, light = sorted((luminance(colour), luminance(ground)))
        assert light / dark >= 4.5


@pytest.mark.parametrize("name", samples.FAULTY_CASES)
def test_every_faulty_case_draws(name):
    case = samples.case(name)
    view = kl.compile(case.SOURCE, case.KERNEL, lang=case.LANG).launch(**case.LAUNCH).inspect(*case.args())
    kinds = {words_of(kind).split()[1] for kind in page_of(view).select(".kl-card .kl-kind")}
    assert kinds >= case.ERRORS and not view.ran


@pytest.mark.parametrize(
    "x",
    [
        np.arange(40).astype("c8") * 1j,
        np.array([np.nan, np.inf, 1e308, -1e308] * 10),
        np.ones(40, bool),
        np.arange(40).astype(">i2")[::-1],
        np.full(40, 2**63, "u8"),
        np.arange(40).astype(kl.bfloat16),
        np.zeros(0, "f4"),
    ],
    ids=lambda x: f"{x.dtype}-{x.size}",
)
def test_any_dtype_and_any_value_draws(x):
    source = SQUARE.replace("    y[i] = x[i] * x[i]", "    if i < x.size:\n        y[i] = x[i]")
    view = inspect(source, 2, 32, np.zeros_like(x), x, expect={"y": x})
    assert f"shape {x.shape}" in words_of(panel(page_of(view), "result")) and view.comparisons[0].ok


def test_every_part_has_text_for_a_terminal():
    view = sum_view()
    for part in parts().keys() - {"full-check", "graph"}:
        before = str(view)
        view.compute(part)
        assert len(str(view)) > len(before), part
