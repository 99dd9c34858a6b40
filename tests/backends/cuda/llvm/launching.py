"""Packs a program's arguments for a kernel that LLVM compiled."""

import numpy as np

from kraise_lab.backends.cuda.llvm.parameters import parameters
from kraise_lab.ir import layout_of


class Arguments:
    """``memories`` are fresh allocations, in which the arrays keep their strides and overlaps."""

    def __init__(self, program, geometry, args):
        self.program, self.geometry, self.args = program, geometry, args
        self.arrays = {n: arg for n, arg in enumerate(args) if isinstance(arg, np.ndarray)}
        layout = layout_of(list(self.arrays.values()))
        self.views = dict(zip(self.arrays, layout.views, strict=True))
        self.memories = layout.copy_in(list(self.arrays.values()))

    def values(self, addresses):
        """One NumPy scalar for each parameter, given where each allocation lies."""
        described = parameters(self.program, self.geometry.ndrange is not None)
        return [parameter.type.dtype.type(self._value(parameter, addresses)) for parameter in described]

    def _value(self, parameter, addresses):
        if parameter.kind == "ndrange":
            return self.geometry.ndrange[parameter.index]
        if parameter.kind == "scalar":
            param = self.program.params[parameter.position]
            data = np.asarray(self.args[parameter.position], param.dtype).tobytes()
            return np.frombuffer(data, parameter.type.dtype, 1, param.fields[parameter.index][0])[0]
        view = self.views[parameter.position]
        if parameter.kind == "pointer":
            return addresses[view.allocation] + view.offset
        if parameter.kind == "extent":
            return view.shape[parameter.index]
        return view.strides[parameter.index] // view.dtype.itemsize

    def write_back(self):
        for position, view in self.views.items():
            self.arrays[position][...] = view.of(self.memories[view.allocation])
