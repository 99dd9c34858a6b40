import pytest

from tests.course.lessons import Lesson


@pytest.fixture
def notebook(capsys):
    # Not at the top: the GPU lesson's test must load where there is no IPython.
    from tests.notebook.shell import Notebook

    with Notebook.open(capsys) as notebook:
        notebook.run("%load_ext kraise_lab.course")
        yield notebook


@pytest.fixture
def lesson(request, notebook):
    """The lesson whose number is in the test's name. The test must run every cell but the exercises."""
    del notebook.names["np"]  # A lesson makes its own imports.
    lesson = Lesson(int(request.node.name.split("_")[1]), notebook)
    yield lesson
    assert [cell.id for cell in lesson.waiting] == []
