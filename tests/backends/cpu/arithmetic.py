"""Checks of compiled arithmetic, which serve for every kind of CPU."""

import numpy as np

import kraise_lab as kl
from kraise_lab.ir import Geometry, Type
from kraise_lab.ir.intrinsics import INTRINSICS, evaluate
from tests.backends.cpu.running import run
from tests.backends.cuda.llvm.programs import TYPES, Kernel
from tests.ir.test_elementary import arguments, assert_accurate

BLOCK = 256
EVERY_HALF = np.arange(1 << 16).astype(np.uint16)


def assert_functions_are_accurate(names, type):
    """They share a kernel, in which each has a row of the arrays."""
    given = [arguments(name, type) for name in names]
    size = max(len(args[0]) for args in given)
    x, y = (np.stack([np.resize(args[side], size) for args in given]) for side in (0, -1))
    real, suffix = ("float", "f") if type is Type.F32 else ("double", "")
    calls = "".join(
        f"out[i] = {'fmod' if name == 'rem' else name}{suffix}"
        f"({', '.join(['x[i]', 'y[i]'][: INTRINSICS[name].arity])}); i += {size};\n"
        for name in names
    )
    kernel = kl.compile(f"""__global__ void k({real}* out, const {real}* x, const {real}* y) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        {calls}
    }}""")
    kernel.launch(ndrange=size, check=False)(out := np.zeros_like(x), x, y)
    for name, args, results in zip(names, given, out, strict=True):
        assert_accurate(name, type, args, results[: len(args[0])])


class _Elementwise(Kernel):
    def __init__(self, threads):
        super().__init__(threads=threads)
        first = self.apply("mul", self.coordinate("block", 0), self.constant(BLOCK, self.t.type))
        self.t = self.apply("add", first, self.t)

    def assert_right(self):
        trial = self.trial(Geometry((self.threads // BLOCK, 1, 1), (BLOCK, 1, 1)))
        run(trial)
        trial.assert_right()


@np.errstate(all="ignore")
def assert_halves_convert_exactly(half):
    """Every half to every type, and back from the numbers on and beside each tie."""
    halves, random = EVERY_HALF.view(half.dtype), np.random.default_rng(0)
    ties = (halves.astype("f8") + np.roll(halves, -1).astype("f8")) / 2
    k = _Elementwise(halves.size)
    each_half = k.each(halves)
    for type in TYPES:
        if type is half:
            continue
        k.expect(f"to {type}", k.cast(each_half, type), evaluate("cast", [halves], type))
        near = evaluate("cast", [ties], type)
        if type.size >= 4:
            near = (near.view(f"i{type.size}") + random.integers(-1, 2, near.size, f"i{type.size}")).view(
                type.dtype
            )
        k.expect(f"from {type}", k.cast(k.each(near), half), evaluate("cast", [near], half))
    k.assert_right()


@np.errstate(all="ignore")
def assert_halves_compute_exactly(half):
    random = np.random.default_rng(0)
    operands = [random.permutation(EVERY_HALF).view(half.dtype) for _ in range(3)]
    # Half of the addends nearly cancel their products, where a second rounding would show.
    operands[2][::2] = -(operands[0] * operands[1])[::2]
    k = _Elementwise(EVERY_HALF.size)
    values = [k.each(operand) for operand in operands]
    for name in ("add", "sub", "mul", "div", "fma", "sqrt", "neg", "abs", "floor", "rint", "lt", "eq"):
        arity = INTRINSICS[name].arity
        result = k.apply(name, *values[:arity])
        k.expect(name, result, evaluate(name, operands[:arity], result.type))
    k.assert_right()
