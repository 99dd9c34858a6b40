"""What went wrong for one thread in one statement, in a few words. The checker says more."""

from __future__ import annotations

from kraise_lab.ir import ops
from kraise_lab.simulate import faults

_USES = {
    "global": "an undefined value goes to global memory",
    "address": "an address is undefined, so nothing is accessed",
    "branch": "the condition is undefined, so a GPU may go either way",
    "print": "an undefined value is printed",
    "mask": "the mask is undefined",
}


def mishap(fault: faults.Fault, position: int) -> str:
    """``position`` is the thread's among the fault's. Empty for what is only suspect."""
    op = fault.op
    effect = "nothing is written" if isinstance(op, ops.Store) else "the value is undefined"
    match fault:
        case faults.IndexFault(wraps=False) if isinstance(op, ops.Access):
            name = op.address.name or fault.buffer.name
            axis = f"axis {fault.axis} of " * (len(op.address.subscripts) > 1)
            return f"index {fault.indices[position]} is outside {axis}`{name}`, so {effect}"
        case faults.RangeFault(buffer=None):
            return f"the pointer is null, so {effect}"
        case faults.RangeFault() if fault.buffer and isinstance(op, ops.Access):
            size = fault.buffer.dtype.itemsize if fault.size and fault.buffer.dtype.itemsize > 1 else 0
            element = fault.offsets[position] // (size or op.element.size)
            return f"element {element} is outside `{fault.buffer.name}`, so {effect}"
        case faults.MemberFault():
            return f"the access is outside the member `{fault.member.name}`, so {effect}"
        case faults.AlignmentFault():
            return f"the address is no multiple of {fault.alignment}, so {effect}"
        case faults.ArithmeticFault(problem="division-by-zero"):
            return "an integer is divided by zero, so a GPU may give another value"
        case faults.ArithmeticFault(problem="signed-overflow"):
            return "a signed integer overflows"
        case faults.AssertionFault() if isinstance(op, ops.Assert):
            return op.complaint
        case faults.UndefinedFault():
            return _USES[fault.use]
        case faults.MaskFault():
            return "the mask or the width does not fit the lanes that are here"
        case faults.BarrierFault():
            return "not all of the block's threads come to this barrier"
    return ""
