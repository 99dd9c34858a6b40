import numpy as np
import pytest

from kraise_lab.simulate import atomics

ONE_AT_A_TIME = {
    "add": lambda old, value, _: old + value,
    "sub": lambda old, value, _: old - value,
    "min": lambda old, value, _: min(old, value),
    "max": lambda old, value, _: max(old, value),
    "and": lambda old, value, _: old & value,
    "or": lambda old, value, _: old | value,
    "xor": lambda old, value, _: old ^ value,
    "inc": lambda old, value, _: 0 if old >= value else old + 1,
    "dec": lambda old, value, _: value if old == 0 or old > value else old - 1,
    "exch": lambda old, value, _: value,
    "cas": lambda old, value, compare: value if old == compare else old,
}


@pytest.mark.parametrize("elements", [1, 5, 100])
@pytest.mark.parametrize("kind", ONE_AT_A_TIME)
def test_many_at_once_equal_one_after_another(kind, elements):
    rng = np.random.default_rng(elements)
    index = rng.integers(elements, size=200)
    start, values, compare = (rng.integers(4, size=size).astype(np.uint32) for size in (elements, 200, 200))
    memory, found = start.tolist(), []
    for at, value, wanted in zip(index, values.tolist(), compare.tolist(), strict=True):
        found.append(memory[at])
        memory[at] = ONE_AT_A_TIME[kind](memory[at], value, wanted) % 2**32

    together = start.copy()
    assert (
        atomics.exchange(kind, together, index, values, compare if kind == "cas" else None).tolist() == found
    )
    assert together.tolist() == memory
    assert not atomics.update(kind, start, index, values) or start.tolist() == memory


def test_a_float_swap_compares_bits():
    memory = np.array([np.nan, 0.0], np.float32)
    atomics.exchange(
        "cas", memory, np.arange(2), np.ones(2, np.float32), np.array([np.nan, -0.0], np.float32)
    )
    assert memory.tolist() == [1, 0]
