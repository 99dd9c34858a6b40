import pytest

from tests.notebook.shell import Notebook


@pytest.fixture
def notebook(capsys):
    with Notebook.open(capsys) as notebook:
        yield notebook
