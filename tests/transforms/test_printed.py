"""What each transform makes of a small kernel. After a change that is meant, run this file as a script."""

from pathlib import Path

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import ir
from kraise_lab.analysis.ranges import Ranges
from kraise_lab.transforms.composites import expand_composites
from kraise_lab.transforms.interleave import interleave
from kraise_lab.transforms.orders import orders_as_fences
from kraise_lab.transforms.prints import split_long_prints
from kraise_lab.transforms.records import drop_records
from kraise_lab.transforms.short_loops import with_short_loops

GOLDEN = Path(__file__).parent / "golden"

EXAMPLES = {
    "composites": (
        lambda program: expand_composites(program, keeps=lambda name, type: name == "clz"),
        "def k(a):\n    a[0] = a[1] // a[2] + cuda.ffs(a[3])\n",
    ),
    "interleave": (
        interleave,
        "def k(a):\n    while cuda.atomic.cas(a, 0, 0, 1):\n        pass\n    a[0] = 0\n",
    ),
    "orders": (
        orders_as_fences,
        "#include <cuda/atomic>\n__global__ void k(int* a) {\n"
        "    cuda::atomic_ref<int, cuda::thread_scope_block> flag(*a);\n"
        "    flag.store(flag.load(cuda::memory_order_acquire), cuda::memory_order_release);\n"
        "    flag++;\n}\n",
    ),
    "prints": (
        split_long_prints,
        f'__global__ void k(int* a) {{ int v = *a; printf("{"%d " * 34}%%", {", ".join("v" * 34)}); }}',
    ),
    "records": (drop_records, "def k(a):\n    mine = a[0]\n    dead = mine * 7\n    a[1] = copy = mine\n"),
    "short_loops": (
        lambda program: with_short_loops(program, Ranges(program, {})),
        "def k(a):\n    v = a[0] + 0\n    while v != 1:\n        v = 3 * v + 1 if v & 1 else v >> 1\n",
    ),
}


def before_and_after(name):
    transform, source = EXAMPLES[name]
    types = [ir.ArrayType(np.dtype(np.int32), 1)]
    program = kl.compile(source).definition.lower(types, records=name == "records")
    return f"{ir.listing(program)}\nbecomes\n\n{ir.listing(transform(program))}"


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_printed_form(name):
    assert before_and_after(name) == (GOLDEN / f"{name}.txt").read_text()


if __name__ == "__main__":
    for name in EXAMPLES:
        (GOLDEN / f"{name}.txt").write_text(before_and_after(name))
