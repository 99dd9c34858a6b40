"""The view in real JupyterLab: Run All on many cells, what they save, and how fast a view answers."""

import json
import statistics
import tempfile
from datetime import datetime
from pathlib import Path

from tests.browser.lab import Lab, chromium, chromium_path, jupyterlab, open_tab
from tests.view.kernels import SQUARE, SQUARE_CUDA, TRANSPOSE, TREE_SUM

CELLS = 50
SETUP = """\
%load_ext kraise_lab
import numpy as np
x, y = np.random.default_rng(0).random((2, 1024), np.float32)
a, b = x.reshape(32, 32), y.reshape(32, 32)"""
SMALL = {
    "elementwise": f'%%gpukernel square[32, 32](y, x) --expect "y=x*x"\n{SQUARE}',
    "elementwise, C++": f"%%gpukernel square<<<4, 256>>>(y, x, 1000)\n{SQUARE_CUDA}",
    "tree sum": f'%%gpukernel self_dot[32, 32](np.zeros(1, "f4"), x) --expect "out=x@x"\n{TREE_SUM}',
    "transpose": f'%%gpukernel transpose[(2, 2), (16, 16)](b, a) --expect "b=a.T"\n{TRANSPOSE}',
}
STEPPED = {
    "tree sum, 32 threads": SMALL["tree sum"],
    "tree sum, 1,024 threads": '%%gpukernel self_dot[1, 1024](np.zeros(1, "f4"), x)\n'
    + TREE_SUM.replace("(32", "(1024").replace("16", "512"),
    "300 sweeps of a tile": """\
%%gpukernel relax[1, (32, 32)](b, a)
def relax(b, a):
    tile = cuda.shared.array((32, 32), float32)
    r, c = cuda.threadIdx.y, cuda.threadIdx.x
    value = a[r, c]
    for sweep in range(300):
        tile[r, c] = value
        cuda.syncthreads()
        value = (tile[r, (c + 1) % 32] + tile[(r + 1) % 32, c]) / 2
        cuda.syncthreads()
    b[r, c] = value""",
}

COUNT_COMMS = """
window.comms = 0;
panel.sessionContext.session.kernel.iopubMessage.connect((_, message) => {
    window.comms += message.header.msg_type === "comm_open";
    if (message.header.msg_type === "status" && message.parent_header.msg_type === "execute_request") {
        window.kernelEnded = message.header.date;
    }
});"""
LAST_VIEW_IS_PAINTED = """
const isWhole = (host) => /ran on/.test(host.shadowRoot.querySelector(".kl-verdict").textContent);
while (Array.from(panel.node.querySelectorAll(".kl-widget")).filter(isWhole).length < argument) {
    await new Promise(requestAnimationFrame);
}
await new Promise(requestAnimationFrame);
return Date.now();"""
STYLES = """() => {
    const roots = [document, ...Array.from(document.querySelectorAll(".kl-host"), (host) => host.shadowRoot)];
    const tags = roots.flatMap((root) => [...root.querySelectorAll("style")]);
    const sheets = new Set(roots.slice(1).flatMap((root) => root.adoptedStyleSheets));
    const scripts = Object.keys(window).filter((name) => name.startsWith("kraise_lab"));
    return [tags.filter((tag) => /kl-(host|i-)/.test(tag.textContent)).length, sheets.size, scripts.length];
}"""
# From a click to the first frame in which what is shown has changed, and nothing more is awaited.
CLICK = """async (button, selector) => {
    const view = button.closest(".kl-view");
    const text = () => Array.from(view.querySelectorAll(selector), (e) => e.textContent).join();
    const [before, start] = [text(), performance.now()];
    button.click();
    do {
        await new Promise(requestAnimationFrame);
    } while (text() === before || view.ariaBusy === "true");
    await new Promise((done) => setTimeout(done));
    return performance.now() - start;
}"""
OPEN_PANEL = '[data-tabs="Panels"] > [data-tab]:not([hidden])'


def run_all(lab):
    sources = list(SMALL.values())
    lab.create("many.ipynb", [SETUP, *(sources[n % len(sources)] for n in range(CELLS))])
    lab.notebook(COUNT_COMMS)
    lab.command("notebook:run-all-cells")
    painted = lab.notebook(LAST_VIEW_IS_PAINTED, CELLS) / 1000
    behind = painted - datetime.fromisoformat(lab.page.evaluate("kernelEnded")).timestamp()
    tags, sheets, scripts = lab.page.evaluate(STYLES)
    print(f"Run All on {CELLS} cells: {lab.page.evaluate('comms')} comms; the page {behind:.2f} s behind")
    print(f"    style elements {tags}, style sheets {sheets}, scripts {scripts}")
    for name, cell in zip(SMALL, lab.save().cells[1:], strict=False):
        print(
            f"Saved, {name}: {len(json.dumps(cell.outputs, indent=1, ensure_ascii=False).encode()):,} bytes"
        )
    lab.close()


def summary(times):
    return f"median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms"


def answers(lab):
    lab.create("few.ipynb", [SETUP, ""])
    lab.run(0)
    for name, source in STEPPED.items():
        view = lab.run(1, source)
        tabs = [view.get_by_role("tab", name=tab).first for tab in ("Timeline", "IR", "Launch", "Result")]
        first = [tab.evaluate(CLICK, OPEN_PANEL) for tab in tabs]
        again = [tab.evaluate(CLICK, OPEN_PANEL) for tab in tabs]
        open_tab(view, "Timeline")
        steps = []
        for label in ("Next step", "Previous step"):
            for _ in range(5):
                steps.append(view.get_by_role("button", name=label).evaluate(CLICK, ".kl-step-title"))
        print(f"{name}: a step {summary(steps)}; a computed panel {summary(again)}")
        print(f"    a panel's first opening {summary(first[:3])}")
    lab.close()


def main():
    if chromium_path() is None:
        print("skipped: Chromium is not on the PATH")
        return
    with tempfile.TemporaryDirectory() as home, jupyterlab(Path(home)) as server, chromium() as browser:
        for measure in (run_all, answers):
            lab = Lab(browser, server)
            measure(lab)
            lab.page.close()


if __name__ == "__main__":
    main()
