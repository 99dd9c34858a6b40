import numpy as np

import kraise_lab as kl
from kraise_lab import simulate
from kraise_lab.simulate.printing import MAX_PRINTED, OUTPUT_STOPS
from tests.backends.cpu.running import run
from tests.backends.cuda.llvm import programs


def test_every_conversion_is_the_simulators():
    trial = programs.printing()
    assert simulate.run(trial.program, trial.geometry, trial.args).printed == run(trial)


def test_lines_come_block_by_block_whichever_worker_ran_them(cores, capsys):
    source = """
def k(y):
    i = cuda.grid(1)
    y[i] = 1
    if i % 10007 == 0:
        print("at", i, float32(i) / 2)
"""
    kl.compile(source).launch(ndrange=1 << 22, check=False)(y := np.zeros(1 << 22, np.int8))
    assert capsys.readouterr().out == "".join(f"at {i} {i / 2:f}\n" for i in range(0, y.size, 10007))
    assert y.all()


def test_a_thread_prints_in_order_round_barriers_and_loops(capsys):
    source = r"""__global__ void k() {
        for (int n = 0; n <= threadIdx.x; n++) printf("%d a%d\n", threadIdx.x, n);
        __syncthreads();
        printf("%d b\n", threadIdx.x);
    }"""
    kl.compile(source)[1, 40]()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    for thread in range(40):
        own = [what for who, what in lines if who == str(thread)]
        assert own == [*(f"a{n}" for n in range(thread + 1)), "b"]
    assert [what for _, what in lines[-40:]] == ["b"] * 40


def test_output_stops_at_its_limit_and_the_kernel_goes_on(cores, capsys):
    """It prints more lines than a worker has room for."""
    source = r"""__global__ void k(char* y) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        printf("%99d\n", i);
        y[i] = 1;
    }"""
    kl.compile(source).launch(ndrange=6 * MAX_PRINTED, check=False)(y := np.zeros(6 * MAX_PRINTED, np.int8))
    printed = capsys.readouterr().out
    assert printed.endswith(OUTPUT_STOPS) and y.all()
    assert printed.removesuffix(OUTPUT_STOPS).split() == list(map(str, range(MAX_PRINTED // 100)))
