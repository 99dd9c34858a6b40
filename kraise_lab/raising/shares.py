"""The source lines behind an operation of the graph or of StableHLO, which may stand for several terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kraise_lab.analysis.contributions import upstream
from kraise_lab.ir import Lines, Program
from kraise_lab.raising.algebra.record import Record, joined
from kraise_lab.raising.algebra.tensors import Tensor
from kraise_lab.raising.algebra.terms import Read, Term
from kraise_lab.raising.notation import all_lines


def lines_behind(
    item: Term | Tensor, record: Record, program: Program, is_shown: Callable[[Term | Tensor], bool]
) -> Lines:
    """Its own, and those of the parts below it that are not shown themselves."""
    found, pending = {item: None}, [item]
    while pending:
        for part in _parts(pending.pop()):
            if part not in found and not is_shown(part):
                found[part] = None
                pending.append(part)
    own, *below = [part.origin if isinstance(part, Tensor) else record.origin_of(part) for part in found]
    relevant = upstream(program, own.all) if own else -1
    return all_lines(joined(own, *[origin.among(relevant) for origin in below if origin]))


def _parts(item: Term | Tensor) -> Sequence[Term | Tensor]:
    if isinstance(item, Tensor):
        return [*[term for term in item.terms if term.data], *item.tensors]
    return [*[arg for arg in item.args if arg.data], *([item.tensor] if isinstance(item, Read) else [])]
