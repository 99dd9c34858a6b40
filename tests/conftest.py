"""Every test gets a cache folder of the run's own, and GPU tests skip where they cannot run."""

import gc
import re
import signal

import pytest

import kraise_lab as kl
from kraise_lab import cache
from kraise_lab.errors import BackendError
from kraise_lab.versions import of_llvm
from tests.raising.verifying import verifying_passes

pytest_plugins = ["tests.gpu.host.driver"]


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    root = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        # For the processes that tests start: platformdirs reads these.
        patch.setenv("XDG_CACHE_HOME", str(root))
        patch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(root))
        cache.configure(root / "kraise-lab")
        yield


@pytest.fixture(scope="session", autouse=True)
def verified_tensor_ir():
    with verifying_passes():
        yield


@pytest.fixture(params=["cpu", "xla"])
def each_backend(request):
    """Runs a test once with each back end that needs no GPU as the default."""
    with kl.configure(backend=request.param):
        yield request.param


def pytest_sessionstart():
    """A run in the background ignores interrupts, and the tests of them would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Thousands of tests and JAX's modules would otherwise be searched for cycles again and again."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


def pytest_addoption(parser):
    parser.addoption(
        "--require-browser",
        action="store_true",
        help="fail the browser tests if there is no Chromium, not skip them",
    )
    parser.addoption("--colab", action="store_true", help="this environment is that of make test-colab")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """On Colab's packages, a feature may say which newer one it needs."""
    try:
        return (yield)
    except BackendError as error:
        if re.search(r"needs llvmlite [\d.]+ or later", str(error)) and of_llvm.LLVM < 22:
            pytest.skip(str(error))
        raise


def pytest_runtest_setup(item):
    if item.get_closest_marker("colab") and not item.config.getoption("--colab"):
        pytest.skip("needs Colab's packages: run make test-colab")
    if item.get_closest_marker("gpu"):
        from kraise_lab import gpu

        if reason := gpu.missing():
            pytest.skip(f"needs an NVIDIA GPU: {reason}")
    if item.get_closest_marker("nvrtc"):
        from kraise_lab.gpu import nvrtc

        if not nvrtc.available():
            pytest.skip("needs NVRTC: install the cu13 or cu12 extra")
