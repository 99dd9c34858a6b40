import pytest

import kraise_lab as kl
from kraise_lab.gpu import driver
from tests.gpu.host.driver import host_gpu  # noqa: F401
from tests.runtime import kernels


@pytest.fixture(params=["no GPU", "a stand-in GPU", pytest.param("a real GPU", marks=pytest.mark.gpu)])
def any_machine(request, monkeypatch):
    if request.param == "no GPU":
        monkeypatch.setattr(driver, "_found", "this test hides the GPU")
    elif request.param == "a stand-in GPU":
        request.getfixturevalue("host_gpu")


@pytest.fixture
def scale(any_machine):
    """A kernel of the test's own, as a kernel remembers where it ran."""
    return kl.compile(kernels.scale.py_func)
