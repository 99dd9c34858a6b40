"""The text that NVRTC is given: the user's own, less its host code."""

import struct

import numpy as np
import pytest

import kraise_lab as kl
from kraise_lab import ir
from tests.frontend.cpp import judges
from tests.frontend.cpp.pasted_launches import LAUNCHES
from tests.frontend.cpp.support import floats, kernel


def native(compiled, *args):
    return compiled.definition.native(
        [ir.ArrayType(a.dtype, 1) if a.ndim else ir.ScalarType(a.dtype) for a in args]
    )


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    "name",
    [
        "matrices_as_structs",
        "convolution_with_constant_memory",
        "n_bodies",
        "double_buffered_sgemm",
        "layer_norm",
    ],
)
def test_nvrtc_takes_whole_files(name):
    problem = LAUNCHES[name]()
    assert ".entry" in problem.configured().code("ptx", *problem.args)


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("arithmetic", "limits"),
        ("arithmetic", "math_functions"),
        ("templates", "type_traits"),
        ("implied", "constants_that_the_compiler_provides"),
    ],
)
def test_nvrtc_is_given_a_standard_library(file, name):
    assert ".entry" in judges.launch(file, name).code("ptx", *judges.arguments(file))


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    "host",
    [
        "#include <curand_kernel.h>\n#include <mma.h>\nusing namespace nvcuda;",
        'extern "C" void launch(float* x) { k<<<1, 1>>>(x); }',
        'extern "C" { void launch(float* x) { k<<<1, 1>>>(x); } }',
        "template <class T> void go(T* x) { k<<<1, 1>>>(x); }\n#define MAKE(T) template void go<T>(T*);\nMAKE(float)",
        'namespace app { REGISTER(k, "name"); static std::map<int, int> table; }',
        "struct Buffer { cudaEvent_t event; ~Buffer() { cudaFree(0); } } buffer;\ntypedef Buffer* Handle;",
        'int main() {\n#ifdef VERBOSE\n  puts("}");\n#else\n  return 0;\n#endif\n}',
    ],
)
def test_host_code_is_left_out(host):
    assert "st.global" in kl.compile(kernel("x[0] = 1;") + host, "k")[1, 1].code("ptx", floats())


@pytest.mark.nvrtc
@pytest.mark.parametrize("body", ["x[0] = 3;", "Late late; x[0] = late.value;"])
@pytest.mark.parametrize("space", ["", "__device__", "__host__ __device__"])
def test_members_defaulted_outside_their_struct(body, space):
    used = "Late" if space else "Other"
    prelude = f"""
        struct Late {{ float value = 3; {space} Late(); {space} ~Late(); }};
        {space} Late::Late() = default;
        {space} Late::~Late() = default;
        struct Other {{ float value = 3; }};
        void never(int) = delete;
    """
    assert "1077936128" in kl.compile(kernel(body.replace("Late", used), prelude))[1, 1].code("ptx", floats())


@pytest.mark.nvrtc
def test_nvrtc_errors_keep_the_users_line(tmp_path):
    (tmp_path / "long.h").write_text("int host();\n" * 30)
    source = kernel("x[0] = ({ 1; });", '#include "long.h"\n#include <iostream>\nint main() {\n}\n')
    with pytest.raises(kl.CompileError) as caught:
        kl.compile(source, include_dirs=[tmp_path])[1, 1].code("ptx", floats())
    assert caught.value.line == 6


def test_only_a_grid_sync_makes_a_launch_cooperative():
    bodies = [
        "cg::this_grid().sync();",
        "x[cg::this_grid().thread_rank()] = 1;",
        "cg::thread_group g = cg::this_thread_block(); g.sync();",
    ]
    assert [native(kl.compile(kernel(body)), floats()).cooperative for body in bodies] == [True, False, False]


def test_a_struct_with_pointers_is_packed_again():
    compiled = kl.compile(kernel("", "struct View { int at; float* data; };\n", "char c, View v, int n"))
    source = native(compiled, np.int8(0), np.int32(0), floats(), np.int32(0))
    raw = [b"c", struct.pack("i", 1), struct.pack("q", 2), struct.pack("i", 3)]
    assert source.pack(raw) == [b"c", struct.pack("iq", 1, 2), struct.pack("i", 3)]
