"""The engine that runs every table of rules, and records which of them fired."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Concatenate, Generic, ParamSpec, TypeVar

from kraise_lab.raising.algebra.record import current_record, succeed
from kraise_lab.raising.algebra.tensors import Tensor
from kraise_lab.raising.algebra.terms import Term

Subject = TypeVar("Subject", bound=Term | Tensor)
Context = ParamSpec("Context")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Rule(Generic[Subject, Context, Outcome]):
    name: str
    """What it does, in words that a student of GPU programming knows. The view shows it."""
    meaning: str
    """One sentence on why that is right, or what it is for."""
    rewrite: Callable[Concatenate[Subject, Context], Outcome | None]
    """Gives None, or its subject, where it does not apply."""


def apply_first(
    rules: Iterable[Rule[Subject, Context, Outcome]],
    subject: Subject,
    *args: Context.args,
    **kwargs: Context.kwargs,
) -> Outcome | None:
    """The outcome of the first rule that applies."""
    for rule in rules:
        outcome = rule.rewrite(subject, *args, **kwargs)
        if outcome is not None and outcome is not subject:
            if (record := current_record()).explained:
                if isinstance(subject, Term) and isinstance(outcome, Term):
                    succeed(outcome, subject)
                line = subject.line if isinstance(subject, Tensor) else record.line_of(subject)
                record.fired[rule.name, line] += 1
                if record.journal:
                    record.journal.fired(rule.name, rule.meaning, line, subject, outcome)
            return outcome
    return None
