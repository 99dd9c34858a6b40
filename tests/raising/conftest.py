import pytest

import kraise_lab as kl


@pytest.fixture(autouse=True)
def on_xla():
    """A plain launch would run on the CPU back end, and test nothing of raising."""
    with kl.configure(backend="xla"):
        yield
