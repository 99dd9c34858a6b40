"""Under a schedule, a watch shows the very execution that `replay` gives."""

import numpy as np
import pytest

import kraise_lab as kl

# Each has what only its records keep: a branch, an arm, or steps after the last branch or loop.
SOURCES = [
    """
def k(y, count):
    i = cuda.grid(1)
    if i % 3:
        unused = 1
        if i % 2:
            unused = 2
    if i % 5:
        count[0] += 1
    else:
        unused = 3
    for _ in range(i % 4):
        count[0] += 2
    seen = count[0]
    y[i] = seen""",
    """
__device__ void add(int* y, int* count, int i) {
    if (i % 7)
        for (int n = 0; n <= i % 3; ++n) {
            int seen = ++*count;
            y[i] = seen;
        }
}
__global__ void k(int* y, int* count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    add(y, count, i);
    int after = i;
    if (i & 1) after = -i;
}""",
]


@pytest.mark.parametrize("source", SOURCES, ids=["python", "cuda"])
def test_every_thread_sees_what_it_sees_in_the_replay(source):
    launch, args = kl.compile(source, "k")[3, 32], (np.zeros(96, "i4"), np.zeros(1, "i4"))
    for schedule in range(4):
        y = launch.replay(*args, schedule=schedule)[0]
        for i in (1, 41, 95):
            watch = launch.watch(*args, thread=i % 32, block=i // 32, schedule=schedule)
            steps = [step for step in watch.steps if "seen" in step.values]
            assert steps[-1].values["seen"] == y[i] and not watch.incomplete
        across = steps[-1].across("seen")
        assert across.count() > 8 and (across == y[64:]).all()
        assert watch.steps[-1].values.get("after", -95) == -95 and not watch.steps[-1].iterations


def test_a_seed_is_a_natural_number():
    with pytest.raises(kl.LaunchError, match="seed"):
        kl.compile(SOURCES[0])[1, 1].watch(np.zeros(1), np.zeros(1), schedule=-1)
