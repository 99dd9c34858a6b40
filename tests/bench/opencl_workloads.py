"""Runs a workload through OpenCL, for PoCL and Oclgrind."""

import numpy as np

from tests.bench import opencl_source

POCL = "Portable Computing Language"


def _three(extents):
    return (*extents, 1, 1)[:3]


def _aligned_copy(array):
    """NumPy asks for huge pages and PoCL does not, so memory of its own would put PoCL at a disadvantage."""
    room = np.empty(array.nbytes + 4096, np.uint8)
    copy = room[-room.ctypes.data % 4096 :][: array.nbytes]
    copy.view(array.dtype)[:] = array.reshape(-1)
    return copy


class OpenCLRun:
    """Call it to launch once and wait. The buffers stay on the device."""

    def __init__(self, sample, launch, args, platform=POCL, group_per_warp=False):
        import pyopencl as cl

        found = [candidate for candidate in cl.get_platforms() if platform in candidate.name]
        if not found:
            raise RuntimeError(f"no OpenCL platform is named {platform!r}")
        context = cl.Context(found[0].get_devices()[:1])
        self.queue, self.args = cl.CommandQueue(context), args
        block = _three(launch["block"])
        self.group = (32, 1, 1) if group_per_warp else block
        self.threads = tuple(np.multiply(_three(launch["grid"]), block).tolist())
        flags = cl.mem_flags.READ_WRITE | (
            cl.mem_flags.USE_HOST_PTR if platform == POCL else cl.mem_flags.COPY_HOST_PTR
        )
        self.buffers = {
            position: cl.Buffer(context, flags, hostbuf=_aligned_copy(arg))
            for position, arg in enumerate(args)
            if isinstance(arg, np.ndarray)
        }
        cuda = getattr(sample, "PORTABLE_CUDA", sample.CUDA)
        source = opencl_source.translate(cuda, block, launch.get("shared_bytes", 0), group_per_warp)
        options = ["-w"] if platform == POCL else ["-DDETECTING_RACES"]
        self.kernel = cl.Kernel(cl.Program(context, source).build(options, cache_dir=False), sample.KERNEL)
        self.kernel.set_args(*(self.buffers.get(position, arg) for position, arg in enumerate(args)))

    def __call__(self):
        import pyopencl as cl

        cl.enqueue_nd_range_kernel(self.queue, self.kernel, self.threads, self.group).wait()

    def restore(self, positions):
        import pyopencl as cl

        for position in positions:
            cl.enqueue_copy(self.queue, self.buffers[position], self.args[position])

    def results(self):
        """Each array argument as it is now, by position."""
        import pyopencl as cl

        arrays = {position: np.empty_like(self.args[position]) for position in self.buffers}
        for position, array in arrays.items():
            cl.enqueue_copy(self.queue, array, self.buffers[position])
        return arrays
