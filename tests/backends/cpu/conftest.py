import pytest

import kraise_lab as kl
from kraise_lab.backends.cpu import launching


@pytest.fixture(autouse=True)
def on_the_cpu():
    with kl.configure(backend="cpu"):
        yield


@pytest.fixture(params=[1, 5], ids=["one core", "five cores"])
def cores(request, monkeypatch):
    """Whatever this machine has."""
    monkeypatch.setattr(launching, "cores", lambda: request.param)
    return request.param
