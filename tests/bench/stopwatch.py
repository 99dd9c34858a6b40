"""The time of a kernel on the GPU, without the host's share. It needs CuPy."""

import functools
import statistics

ROUNDS = 5
_PAUSE = """extern "C" __global__ void pause() {
    for (long long start = clock64(); clock64() - start < 4000000;) {}
}"""


@functools.cache
def _pause():
    import cupy

    return cupy.RawKernel(_PAUSE, "pause")


def kernel_seconds(launch, before=lambda: None):
    """The median. The GPU is kept busy while the host queues the launch between two events."""
    import cupy

    times = []
    for _ in range(ROUNDS + 1):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        before()
        _pause()((1,), (1,), ())
        start.record()
        launch()
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end) / 1000)
    return statistics.median(times[1:])
