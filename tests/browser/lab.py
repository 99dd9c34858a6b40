"""A Jupyter server on loopback, and a notebook in JupyterLab or Notebook 7 as a test drives one."""

import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

BUNDLE = Path(__file__).parents[2] / "extension" / "bundle"
COLAB_WIDGETS = Path(sys.prefix) / "colab-widgets"
"""Colab's versions of ipywidgets and anywidget, which `make test-browser` installs."""
PATIENCE_MS = 90_000

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"codeCellConfig": {"lineNumbers": True}},
}


def chromium_path():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=_OFFLINE)
        yield browser
        browser.close()


@dataclass
class Server:
    url: str
    token: str
    root: Path


@contextlib.contextmanager
def jupyterlab(home, as_in_colab=False):
    """It serves the committed bundle, and keeps its settings and its trust database under `home`."""
    root, runtime, token = home / "root", home / "runtime", secrets.token_hex(16)
    root.mkdir()
    shutil.copytree(BUNDLE, home / "data" / "labextensions")
    # Colab's kernel has no subshells.
    colab = {"apputils-extension/kernels-settings": {"commsOverSubshells": "disabled"}}
    for name, values in (_SETTINGS | (colab if as_in_colab else {})).items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    folders = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "IPYTHONDIR": "ipython"}
    environment = {name: str(home / folder) for name, folder in (folders | {"JUPYTER_PATH": "data"}).items()}
    if as_in_colab:
        environment["JUPYTER_PATH"] += f"{os.pathsep}{COLAB_WIDGETS / 'share' / 'jupyter'}"
        environment["PYTHONPATH"] = os.pathsep.join([str(COLAB_WIDGETS), str(BUNDLE.parents[1])])
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        f"--ServerApp.root_dir={root}",
        f"--IdentityProvider.token={token}",
        "--ServerApp.jpserver_extensions=kraise_lab.notebook.server=True",
        # Looking for language servers is slow, and no test needs one.
        "--LanguageServerManager.autodetect=False",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (home / "server.log").open("w") as log:
        environment = os.environ | environment | {"JUPYTER_RUNTIME_DIR": str(runtime)}
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        yield Server(_address(process, runtime, home / "server.log"), token, root)
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()


def _address(process, runtime, log):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while process.poll() is None and time.monotonic() < deadline:
        for path in runtime.glob("jpserver-*.json"):
            with contextlib.suppress(ValueError):
                return json.loads(path.read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")


class Lab:
    """One browser tab, with JupyterLab."""

    def __init__(self, browser, server, width=1200, height=1000, scale=1):
        self.server = server
        self.page = browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        self.page.set_default_timeout(PATIENCE_MS)
        self.script_errors = []
        self.page.on("pageerror", self._note_error)
        self.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        self.page.on("dialog", lambda dialog: dialog.accept())
        self._begin()

    def _begin(self):
        self._load(f"lab?token={self.server.token}&reset")
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def _load(self, address):
        self.page.goto(self.server.url + address)
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("async () => { await jupyterapp.restored; }")

    def _note_error(self, error):
        # ipywidgets throws when a notebook has no kernel, and Notebook 7 as it loads its settings.
        if not re.search(r"@jupyter-widgets|reading 'schema'.*notebook_core", error.stack or "", re.DOTALL):
            self.script_errors.append(str(error))

    def command(self, name, **args):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }", [name, args]
        )

    def notebook(self, script, argument=None):
        """Runs a script in which `panel` is the open notebook."""
        function = f"async (argument) => {{ const panel = jupyterapp.shell.currentWidget; {script} }}"
        return self.page.evaluate(function, argument)

    def create(self, name, sources):
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.server.root / name
        )
        self.open(name)

    def open(self, name, kernel=True):
        preference = {} if kernel else {"kernelPreference": {"shouldStart": False, "canStart": False}}
        self.command("docmanager:open", path=name, factory="Notebook", **preference)
        self._await(name, kernel)

    def _await(self, name, kernel):
        self.name = name
        self.page.wait_for_function(
            "name => jupyterapp.shell.currentWidget?.context?.path === name", arg=name
        )
        self.notebook("await panel.context.ready; await panel.revealed;")
        if kernel:
            self.page.wait_for_function(
                "jupyterapp.shell.currentWidget.sessionContext.session?.kernel?.status === 'idle'"
            )

    def save(self):
        self.notebook("await panel.context.save();")
        return nbformat.read(self.server.root / self.name, 4)

    def reload(self):
        self.save()
        self._begin()
        self.open(self.name)

    def restart(self):
        self.notebook("await panel.sessionContext.restartKernel();")

    def close(self):
        self.notebook("await panel.context.save(); await panel.sessionContext.shutdown(); panel.dispose();")

    def cell(self, index):
        return self.page.locator(f'[id="{self.notebook("return panel.id;")}"] .jp-Cell').nth(index)

    def view(self, index):
        return self.cell(index).locator(".kl-widget .kl-view")

    def saved_view(self, index):
        return self.cell(index).locator(".kl-saved")

    def write(self, index, source):
        """An undo goes no further back than this, however soon the next edit follows."""
        script = "const { sharedModel } = panel.model.cells.get(argument[0]);"
        self.notebook(
            f"{script} sharedModel.setSource(argument[1]); sharedModel.clearUndoHistory();", [index, source]
        )

    def run(self, index, source=None):
        if source is not None:
            self.write(index, source)
        self.notebook("panel.content.deselectAll(); panel.content.activeCellIndex = argument;", index)
        self.command("notebook:run-cell")
        return self.view(index)

    def start(self, index, source):
        """Runs a cell, and does not wait for it."""
        self.write(index, source)
        self.notebook("panel.content.deselectAll(); panel.content.activeCellIndex = argument;", index)
        self.page.evaluate("() => { jupyterapp.commands.execute('notebook:run-cell'); }")

    def sources(self):
        return self.notebook("return Array.from(panel.model.cells, (cell) => cell.sharedModel.getSource());")

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def cursor_line(self):
        return self.notebook("return panel.content.activeCell.editor.getCursorPosition().line + 1;")

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(f'body[data-jp-theme-name="JupyterLab {name}"]', state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")


class Notebook7(Lab):
    """Its page holds one notebook."""

    def _begin(self):
        pass

    def open(self, name, kernel=True):
        self._load(f"notebooks/{name}?token={self.server.token}")
        self._await(name, kernel)


def choose(view, label, option):
    view.get_by_label(label, exact=True).select_option(option)


def open_tab(view, name):
    view.get_by_role("tab", name=name).first.click()
