"""Remakes docs/images from real JupyterLab. Given a folder, it writes every panel there instead."""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.browser.lab import Lab, chromium, jupyterlab, open_tab
from tests.view.kernels import BLUR_WITHOUT_HALO, RACY_SUM, TRANSPOSE, TREE_SUM

IMAGES = Path(__file__).parents[2] / "docs" / "images"
STYLE = """:root {
  --jp-ui-font-family: Inter, system-ui, sans-serif !important;
  --jp-code-font-family: "JetBrains Mono", monospace !important;
  font-variant-ligatures: none;
}
.jp-cell-toolbar { display: none !important; }"""
SETUP = """\
%load_ext kraise_lab
import numpy as np
x, out = (np.arange(128) % 7).astype("f4"), np.zeros(1, "f4")
a = np.fromfunction(lambda r, c: np.sin(r / 6) * np.cos(c / 9), (40, 70), dtype="f4")
b = np.zeros((70, 40), "f4")"""
CELLS = [
    SETUP,
    f"%%gpukernel self_dot[4, 32](out, x)\n{RACY_SUM}",
    f'%%gpukernel self_dot[4, 32](out, x) --expect "out=x @ x"\n{TREE_SUM}',
    f'%%gpukernel transpose[(5, 3), (16, 16)](b, a) --expect "b=a.T" --show profile\n{TRANSPOSE}',
    f"%%gpukernel blur[4, 32](0 * x, x) --expect y=np.convolve(x, [1, 1, 1], 'same')\n{BLUR_WITHOUT_HALO}",
]
PUBLISHED = ("cell", "timeline", "ir", "raising", "launch", "origin", "debug")


def scenes(lab):
    """Arranges each scene, and gives its name and the element to photograph."""
    racy, repaired, transpose = lab.view(1), lab.view(2), lab.view(3)
    yield "cell", lab.cell(1)
    yield "checks", racy
    open_tab(repaired, "Timeline")
    repaired.get_by_role("slider").first.fill("4")
    repaired.get_by_label("Thread to follow").fill("1")
    yield "timeline", repaired
    open_tab(repaired, "IR")
    open_tab(repaired, "Tensor IR")
    repaired.locator(".kl-beside > .kl-pane [data-line]", has_text="+= part").hover()
    yield "ir", repaired
    open_tab(repaired, "Raising")
    repaired.locator(".kl-walk input").fill("12")
    yield "raising", repaired
    open_tab(repaired, "Graph")
    repaired.locator('[data-tab="graph"] svg').wait_for()
    yield "graph", repaired
    for name in ("Launch", "Timeline", "Result"):
        open_tab(transpose, name)
        yield name.lower().replace("timeline", "tiles"), transpose
    blur = lab.view(4)
    open_tab(blur, "Result")
    blur.get_by_role("button", name="Where did y[31] come from?").click()
    yield "origin", blur.locator(".kl-origin")
    blur.get_by_role("button", name="Step through thread 31").click()
    blur.get_by_text("It opens where this thread").wait_for()
    blur.get_by_role("slider").first.fill("11")
    blur.get_by_label("Variable across the block").select_option("total")
    yield "debug", blur


def save(element, path):
    element.page.wait_for_timeout(1500)  # For the panel, and the pieces that it fetches.
    image = Image.open(io.BytesIO(element.screenshot())).convert("RGB")
    image.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE).save(path, optimize=True)


def main(folder):
    with tempfile.TemporaryDirectory() as home, jupyterlab(Path(home)) as server, chromium() as browser:
        lab = Lab(browser, server, width=940, height=2000, scale=1.5)
        lab.page.add_style_tag(content=STYLE)
        lab.create("screenshots.ipynb", [cell.rstrip() for cell in CELLS])
        for index in range(len(CELLS)):
            lab.run(index)
        lab.notebook("panel.content.activeCellIndex = 0;")
        margins = ".jp-InputPrompt, .jp-OutputPrompt, .jp-Collapser, .jp-OutputArea-promptOverlay"
        lab.page.add_style_tag(content=f"{margins} {{ display: none !important; }}")
        for theme, suffix in (("Light", ""), ("Dark", "-dark")):
            lab.theme(theme)
            for name, element in scenes(lab):
                if folder != IMAGES or name in PUBLISHED:
                    save(element, folder / f"{name}{suffix}.png")
        lab.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else IMAGES)
