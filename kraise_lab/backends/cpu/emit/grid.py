"""The barrier of a whole grid. A block that has ended counts as arriving."""

from __future__ import annotations

from kraise_lab.backends.cpu.emit.vectors import Function
from kraise_lab.backends.cpu.records import WORD, Control
from kraise_lab.backends.llvm.writer import Operand, i64

_ENDED_BITS = 32


def arrive(w: Function, control: Operand, blocks: Operand, dissents: Operand) -> Operand:
    """Gives the number of this sync, from 1."""
    number = w.binary("add", w.acquired(w.at(control, Control.SYNCS * WORD)), 1)
    w.when(dissents, lambda: w.atomically("xchg", _dissent(w, control, number), number))
    _count(w, control, blocks, 1)
    return number


def leave(w: Function, control: Operand, blocks: Operand) -> None:
    _count(w, control, blocks, 1 << _ENDED_BITS)


def is_pending(w: Function, control: Operand, number: Operand) -> Operand:
    return w.binary("icmp slt", w.acquired(w.at(control, Control.SYNCS * WORD)), number)


def all_agreed(w: Function, control: Operand, number: Operand) -> Operand:
    return w.binary("icmp ne", w.acquired(_dissent(w, control, number)), number)


def _dissent(w: Function, control: Operand, number: Operand) -> Operand:
    """Two words take turns, as a block may come to the next sync before another has left this one."""
    return w.advance(w.at(control, Control.DISSENT * WORD), w.binary("and", number, 1), "i64")


def _count(w: Function, control: Operand, blocks: Operand, amount: int) -> None:
    arrived = w.at(control, Control.ARRIVED * WORD)
    now = w.binary("add", w.atomically("add", arrived, i64(amount)), amount)
    waiting, ended = w.binary("and", now, (1 << _ENDED_BITS) - 1), w.binary("lshr", now, _ENDED_BITS)

    def release() -> None:
        w.atomically("sub", arrived, waiting)
        w.atomically("add", w.at(control, Control.SYNCS * WORD), i64(1))

    w.when(w.binary("icmp eq", w.binary("add", waiting, ended), blocks), release)
