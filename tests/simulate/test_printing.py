import numpy as np
import pytest

from kraise_lab.simulate.printing import format_line


@pytest.mark.parametrize(
    ("format", "arg", "text"),
    [
        ("%5d|", np.int32(-7), "   -7|"),
        ("%d", np.uint32(2**32 - 1), "-1"),
        ("%llu", np.int64(-1), "18446744073709551615"),
        ("%#x 100%%", np.int32(-1), "0xffffffff 100%"),
        ("%#o", np.int32(8), "010"),
        ("%#x", np.int32(0), "0"),
        ("%-3c|", np.int32(65), "A  |"),
        ("%.2f", np.float32(1.5), "1.50"),
        ("%05f", np.float64("inf"), "  inf"),
        ("%g", np.float64(1e-5), "1e-05"),
        ("%a", np.float64(3), "0x1.8p+1"),
        ("%s", np.True_, "True"),
    ],
)
def test_a_conversion_is_that_of_c(format, arg, text):
    assert format_line(format, [arg]) == text
