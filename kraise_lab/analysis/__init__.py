"""Facts about a program that hold for every input. Most are questions to one solver, on one graph."""

from kraise_lab.analysis.steering import Steering, steering
from kraise_lab.ir import Program


def static_integers(program: Program) -> frozenset[int]:
    return steering(program).compiled


__all__ = ["Steering", "static_integers", "steering"]
