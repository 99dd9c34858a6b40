import pytest
from playwright.sync_api import expect

from tests.browser.lab import PATIENCE_MS, chromium, chromium_path, jupyterlab


@pytest.fixture(scope="package")
def browser(request):
    if chromium_path() is None:
        refuse = pytest.fail if request.config.getoption("--require-browser") else pytest.skip
        refuse("Chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE_MS / 2)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as server:
        yield server
