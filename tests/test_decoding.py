"""A file means the same text whether it is loaded or included."""

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab.decoding import decode

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be", "cp1252"]
KERNEL = '// déjà vu\r\n__global__ void k(int* y) { y[0] = sizeof("€é"); }\r\n'


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_header_is_read_as_a_source_is(tmp_path, encoding):
    (tmp_path / "k.cuh").write_bytes(KERNEL.encode(encoding))
    (tmp_path / "main.cu").write_text('#include "k.cuh"\n')
    for name in ("k.cuh", "main.cu"):
        launch, y = kl.load(tmp_path / name)[1, 1], np.zeros(1, np.int32)
        assert launch.replay(y)[0] == len("€é\0".encode())
        assert '"€é"' in launch.code("cuda", y)


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"", ""),
        (b"\xef\xbb\xbfa # \xe9", "a # \ufffd"),
        (b"a\x81\xe9", "a\ufffdé"),
        ("# coding: ascii\né".encode(), "# coding: ascii\né"),
        ("# encoding: one-hot\né".encode(), "# encoding: one-hot\né"),
    ],
)
def test_one_odd_byte_or_line_leaves_the_rest_readable(data, text):
    assert decode(data) == text
