"""The CUDA driver's error codes, in words that say what happened and what to do next."""

from __future__ import annotations

from kraise_lab.errors import BackendError
from kraise_lab.gpu.vendor import OutOfMemory

_FIND_IT = "launch.check(...) finds the line without using the GPU"

# After one of these the driver refuses all further work from the process.
_FATAL = {
    "ILLEGAL_ADDRESS": ("read or wrote memory outside its arrays", _FIND_IT),
    "MISALIGNED_ADDRESS": ("used an address that is no multiple of the size of the access", _FIND_IT),
    "INVALID_ADDRESS_SPACE": (
        "used an atomic or a load on a kind of memory that does not allow it",
        _FIND_IT,
    ),
    "ASSERT": ("failed an assertion", _FIND_IT),
    "ILLEGAL_INSTRUCTION": (
        "ran an illegal instruction, as a warp operation with a wrong mask does",
        _FIND_IT,
    ),
    "HARDWARE_STACK_ERROR": ("overflowed or corrupted its stack", "look for deep recursion"),
    "INVALID_PC": ("jumped to an address that holds no code", "look for writes past a local array"),
    "LAUNCH_FAILED": ("was stopped by a trap or a bad access", _FIND_IT),
    "LAUNCH_TIMEOUT": ("ran longer than a GPU that drives a display allows", "split the work among launches"),
    "ECC_UNCORRECTABLE": ("met a fault in the GPU's own memory", "the hardware is at fault, not the kernel"),
}
_OTHER_EXTRA = "update the driver, or install the extra (cu12 or cu13) for the version that nvidia-smi shows"
_HARMLESS = {
    "OUT_OF_MEMORY": ("the GPU is out of memory", "delete device arrays that are no longer needed"),
    "LAUNCH_OUT_OF_RESOURCES": ("a block needs more registers than the GPU has", "use smaller blocks"),
    "INVALID_HANDLE": ("a stream or an event is not this GPU's, or is closed", "make a new one"),
    "NO_BINARY_FOR_GPU": ("the driver cannot load code from this NVRTC", _OTHER_EXTRA),
    "INVALID_IMAGE": ("the driver cannot load code from this NVRTC", _OTHER_EXTRA),
    "UNSUPPORTED_PTX_VERSION": ("the driver cannot load code from this NVRTC", _OTHER_EXTRA),
}


def describe(code: str, call: str, last_kernel: str | None) -> BackendError:
    """``code`` is a name such as ``CUDA_ERROR_ASSERT``, and ``call`` is the function that returned it."""
    name = code.removeprefix("CUDA_ERROR_")
    if name in _FATAL:
        what, hint = _FATAL[name]
        # Launches do not wait, so the culprit may be an earlier one, or another library's.
        suspect = f" The last one launched was `{last_kernel}`." if last_kernel else ""
        return BackendError(
            f"a kernel on the GPU {what} ({code}).{suspect}\n"
            "Everything in GPU memory is lost, and no library can use the GPU again in this process: "
            "restart the notebook's kernel, or Python.",
            hint=hint,
        )
    what, hint = _HARMLESS.get(name, (f"the CUDA driver refused {call}", ""))
    kind = OutOfMemory if name == "OUT_OF_MEMORY" else BackendError
    return kind(f"{what} ({code}). No restart is needed.", hint=hint or None)
