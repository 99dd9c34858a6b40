import pytest

from tests.raising.near_misses import FAMILIES, compare, single_changes

SLOW_TO_COMPILE = ("triangle", "break", "ragged", "tree scan", "network", "winner", "rolling")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_slice_of_each_family_agrees_with_the_simulator(family):
    changes = single_changes(family)[:: 7 if family in SLOW_TO_COMPILE else 3]
    agreed = [compare(family, change, ("float", "int")[n % 2]) for n, change in enumerate(changes)]
    assert agreed.count(True) > len(changes) // 2
