"""What needs a process of its own: faults, which end its use of the GPU, and JAX's reservation of memory."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

pytestmark = pytest.mark.gpu

START = "import numpy as np, kraise_lab as kl\nfrom kraise_lab import cuda\n"


def output_of(script):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XLA_PYTHON")}
    command = [sys.executable, "-c", START + dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("y[1 << 42] = 1", ["outside its arrays", "`faulty`"]),
        ("assert y[0] > 0, 'not positive'", ["failed an assertion", ":3:", "not positive"]),
    ],
)
def test_a_fault_says_what_happened_and_that_a_restart_is_needed(statement, said):
    source = f"def faulty(y):\n    y[1] = 5\n    {statement}\n"
    first, second, y = output_of(f"""
        y = np.zeros(2)
        for _ in range(2):
            try:
                kl.compile({source!r}).launch(1, 1, backend="cuda", check=False)(y)
            except kl.BackendError as error:
                print(repr(str(error)))
        print(y)
    """).splitlines()
    assert all(words in first for words in [*said, "restart the notebook"]), first
    assert "restart the notebook" in second
    assert y == "[0. 0.]"


def test_a_long_kernel_can_be_interrupted_and_the_next_one_runs():
    assert output_of("""
        import _thread, threading
        source = "def slow(y, n):\\n    for i in range(n):\\n        y[0] = math.sin(y[0]) + 1\\n"
        launch, y = kl.compile(source).launch(1, 1, backend="cuda", check=False), np.zeros(1)
        launch(y, 0)
        threading.Timer(0.3, _thread.interrupt_main).start()
        try:
            launch(y, 20_000_000)
        except KeyboardInterrupt:
            print(y)
        launch(y, 1)
        print(y)
    """).split() == ["[0.]", "[1.]"]


def test_jax_and_the_native_path_each_get_memory_after_the_other():
    assert output_of("""
        import jax.numpy as jnp
        third = cuda.current_context().get_memory_info().total // 3
        ours = cuda.device_array(third, np.uint8)
        print(int(jnp.ones(1000).sum()))  # JAX now reserves nearly all that is left.
        more = cuda.device_array(third, np.uint8)
        kl.compile("def mark(y):\\n    y[-1] = 7\\n").launch(1, 1, check=False)(more)
        print(more[-1])
        del more
        print(jnp.ones(third // 4, "f4").block_until_ready().size == third // 4)
    """).split() == ["1000", "7", "True"]
