"""The CUDA driver with nothing of ours in between, so that it can judge our code and our figures."""

import contextlib

import pytest


class Driver:
    """Its functions raise on an error, and give their results without the status."""

    def __init__(self):
        self.api = pytest.importorskip("cuda.bindings.driver")
        self.cuInit(0)
        self.device = self.cuDeviceGet(0)

    def __getattr__(self, name):
        def call(*args):
            status, *results = getattr(self.api, name)(*args)
            assert status == self.api.CUresult.CUDA_SUCCESS, f"{name}: {status!r}"
            return results[0] if len(results) == 1 else results

        return call

    @contextlib.contextmanager
    def loaded(self, image, name):
        """A kernel of a cubin or of PTX, free to use all the dynamic shared memory that the GPU has."""
        self.cuCtxPushCurrent(self.cuDevicePrimaryCtxRetain(self.device))
        module = self.cuModuleLoadData(image + b"\0")
        kernel = self.cuModuleGetFunction(module, name.encode())
        room = self.limit("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - self.fact(kernel, "SHARED_SIZE_BYTES")
        self.cuFuncSetAttribute(kernel, self._function_attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES"), room)
        try:
            yield kernel
        finally:
            self.api.cuModuleUnload(module)
            self.api.cuCtxPopCurrent()

    def limit(self, name):
        attribute = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return self.cuDeviceGetAttribute(attribute, self.device)

    def fact(self, kernel, name):
        return self.cuFuncGetAttribute(self._function_attribute(name), kernel)

    def _function_attribute(self, name):
        return getattr(self.api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")

    @property
    def capability(self):
        return self.limit("COMPUTE_CAPABILITY_MAJOR"), self.limit("COMPUTE_CAPABILITY_MINOR")
