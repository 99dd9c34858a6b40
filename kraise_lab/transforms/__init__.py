"""Functions from valid IR to valid IR. None changes the program that it is given."""

from __future__ import annotations

from kraise_lab.ir import Program
from kraise_lab.transforms.composites import Keeps, expand_composites
from kraise_lab.transforms.orders import orders_as_fences
from kraise_lab.transforms.records import drop_records


def lower(program: Program, keeps: Keeps) -> Program:
    """What every back end starts from: no records, no order but on fences, and no composite but its own."""
    return expand_composites(orders_as_fences(drop_records(program)), keeps)
