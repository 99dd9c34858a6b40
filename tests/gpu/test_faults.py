import pytest

from kraise_lab.gpu import faults, vendor


def test_a_fatal_error_names_the_last_kernel_and_asks_for_a_restart():
    text = str(faults.describe("CUDA_ERROR_MISALIGNED_ADDRESS", "cuStreamQuery", "pack"))
    assert all(words in text for words in ("no multiple of the size", "`pack`", "restart the notebook"))


@pytest.mark.parametrize("code", ["CUDA_ERROR_OUT_OF_MEMORY", "CUDA_ERROR_INVALID_VALUE"])
def test_other_errors_say_that_no_restart_is_needed(code):
    error = faults.describe(code, "cuMemAlloc", "pack")
    assert f"({code}). No restart is needed." in str(error)
    assert isinstance(error, vendor.OutOfMemory) == ("MEMORY" in code)
