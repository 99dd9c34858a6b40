"""The workloads in OpenCL C, for PoCL and Oclgrind.

Each is the workload's CUDA source behind a few macros, so the twins cannot drift apart.
"""

import re

import numpy as np

from tests.samples import BASIC_WORKLOADS, workload

NAMES = [name for name in BASIC_WORKLOADS if "__shfl" not in workload(name).CUDA]
"""OpenCL 1.2 has no shuffles."""

_PRELUDE = r"""
#define __shared__ __local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

inline void atomic_add_float(volatile __global float* total, float value) {
    volatile __global int* bits = (volatile __global int*)total;
    int seen = 0, before;
    do {
        before = seen;
        seen = atomic_cmpxchg(bits, before, as_int(as_float(before) + value));
    } while (seen != before);
}
"""
_COORDINATES = {
    "threadIdx": "get_local_id",
    "blockIdx": "get_group_id",
    "blockDim": "get_local_size",
    "gridDim": "get_num_groups",
}


def source(name):
    text = workload(name).CUDA.replace("__global__", "__kernel")
    text = re.sub(r"constexpr int (\w+) = (\w+);", r"#define \1 \2", text)
    text = re.sub(r"((?:const )?(?:float|int|unsigned char)\* )", r"__global \1", text)
    text = re.sub(
        rf"({'|'.join(_COORDINATES)})\.([xyz])",
        lambda match: f"(int){_COORDINATES[match[1]]}({'xyz'.index(match[2])})",
        text,
    )
    on_floats = "__shared__ float" in text
    return _PRELUDE + text.replace("atomicAdd", "atomic_add_float" if on_floats else "atomic_add")


class OpenCLRun:
    """Call it to launch once and wait. The buffers stay on the device."""

    def __init__(self, name, n, platform="Portable Computing Language"):
        import pyopencl as cl

        found = [candidate for candidate in cl.get_platforms() if platform in candidate.name]
        if not found:
            raise RuntimeError(f"no OpenCL platform is named {platform!r}")
        context = cl.Context(found[0].get_devices()[:1])
        self.queue = cl.CommandQueue(context)
        launch, self.args = workload(name).problem(n)
        self.block = launch["block"]
        self.threads = tuple(np.multiply(launch["grid"], self.block).tolist())
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self.buffers = {
            position: cl.Buffer(context, flags, hostbuf=arg)
            for position, arg in enumerate(self.args)
            if isinstance(arg, np.ndarray)
        }
        program = cl.Program(context, source(name)).build(cache_dir=False)
        self.kernel = cl.Kernel(program, workload(name).KERNEL)
        self.kernel.set_args(*(self.buffers.get(position, arg) for position, arg in enumerate(self.args)))

    def __call__(self):
        import pyopencl as cl

        cl.enqueue_nd_range_kernel(self.queue, self.kernel, self.threads, self.block).wait()

    def results(self):
        """Each array argument as it is now, by position."""
        import pyopencl as cl

        arrays = {position: np.empty_like(self.args[position]) for position in self.buffers}
        for position, array in arrays.items():
            cl.enqueue_copy(self.queue, array, self.buffers[position])
        return arrays
