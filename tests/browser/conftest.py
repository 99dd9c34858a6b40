import pytest
from playwright.sync_api import expect

from tests.browser.lab import COLAB_WIDGETS, PATIENCE_MS, chromium, chromium_path, jupyterlab


def _refuse(request, reason):
    (pytest.fail if request.config.getoption("--require-browser") else pytest.skip)(reason)


@pytest.fixture(scope="package")
def browser(request):
    if chromium_path() is None:
        _refuse(request, "Chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE_MS / 2)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="package")
def colab_server(request, browser, tmp_path_factory):
    if not COLAB_WIDGETS.is_dir():
        _refuse(request, "Colab's ipywidgets and anywidget are not installed: run make test-browser")
    with jupyterlab(tmp_path_factory.mktemp("colab"), as_in_colab=True) as server:
        yield server


@pytest.fixture
def lab(sitting):
    """The module's own `sitting`, in which no script may have failed."""
    yield sitting
    assert sitting.script_errors == []
