"""What code needs to know of an error is in its fields, so that no one reads its text."""

import pickle

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.course import find, grade


def compile_error(source):
    with pytest.raises(kl.CompileError) as caught:
        kl.compile(source)[1, 1].check(np.zeros(1, np.float32))
    return caught.value


def test_the_hint_is_apart_from_the_message_and_both_survive_pickling():
    error = pickle.loads(pickle.dumps(kl.LaunchError("too big", hint="use less")))
    assert (error.message, error.hint, str(error)) == ("too big", "use less", "too big\nhelp: use less")
    assert str(kl.BackendError("gone")) == "gone"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("def k(y): y[0] = width", "width"),
        ("N = 2 * width\ndef k(y): y[0] = N", "width"),
        ("raise ValueError('width is not defined')", None),
    ],
)
def test_an_undefined_name_is_a_field(source, name):
    assert compile_error(source).undefined_name == name


@pytest.mark.parametrize(("statement", "runs"), [('asm("exit;");', True), ("y[0] = width;", False)])
def test_whether_nvrtc_may_take_a_source_is_a_field(statement, runs):
    assert compile_error(f"__global__ void k(float* y) {{ {statement} }}").runs_natively == runs


@pytest.mark.parametrize(
    "answer",
    [
        "__global__ void scale(int* y) {}",
        "__global__ void scale(float y) {}",
        "__global__ void scale(float* y, float* factor) {}",
        "__global__ void scale(float* y, int factor) {}",
        "__global__ void scale(float* y, float2 factor) {}",
        "__global__ void scale(float* y) { __shared__ float s[1 << 14]; y[0] = s[0]; }",
        "@cuda.jit('void(int32[:])')\ndef scale(y): pass",
    ],
)
def test_a_student_is_not_told_to_change_the_launch(answer):
    result = grade(find("scale"), answer)
    assert result.reason == "launch"
    assert result.message.split("\nhelp: ")[1:] == [
        "the exercise chooses the launch and the arguments, so make the kernel fit them"
    ]
