import math

import numpy as np
import pytest

from kraise_lab.ir import Type
from kraise_lab.ir.intrinsics import evaluate


@pytest.mark.parametrize("type", [Type.F16, Type.F32, Type.F64])
def test_a_power_of_one_half_is_not_quite_a_square_root(type):
    bases = np.array([-math.inf, -0.0, 4.0, -1.0], type.dtype)
    with np.errstate(all="ignore"):
        powers = evaluate("pow", [bases, type.dtype.type(0.5)], type)
    assert str(powers.tolist()) == "[inf, 0.0, 2.0, nan]"
