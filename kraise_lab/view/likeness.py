"""``--like`` and ``assert_same``: what another launch leaves is what this one is expected to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

from kraise_lab.errors import LaunchError
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.wording import kind_of
from kraise_lab.view import words
from kraise_lab.view.expectations import Expectation
from kraise_lab.view.pairing import CHOOSING, Member, Outputs, Pair, Pairing, members
from kraise_lab.view.run import Inputs, Like, Run


class Case(NamedTuple):
    """A launch with one argument for each parameter, and the arrays of it that matter."""

    launch: Launch
    args: tuple[Any, ...]
    outputs: Outputs = None

    @classmethod
    def of(cls, given: Any, what: str, takes_outputs: bool = False) -> Case:
        is_sized = isinstance(given, tuple | list) and len(given) in (2, 2 + takes_outputs)
        if not (is_sized and isinstance(given[0], Launch) and isinstance(given[1], tuple | list)):
            found = f"({', '.join(map(kind_of, given[:4]))})" if isinstance(given, tuple) else kind_of(given)
            raise LaunchError(
                f"{what} must be a launch and a list of its arguments, and is {found}",
                hint="write (kernel[blocks, threads], [y, x])",
            )
        return cls(*given[0].spread(given[1]), *given[2:])

    def run(self) -> Run:
        return Run(self.launch, Inputs(self.launch, self.args))


def run_on_copies(run: Run) -> None:
    if run.launch.checks:
        run.check()
    run.execute_on_copies()


def simulate(run: Run) -> None:
    """For a sweep, which would otherwise compile for each of its values."""
    run.check()
    if not run.has_errors:
        run.simulate()


def likened(run: Run, args: Sequence[Any], case: Case, perform: Callable[[Run], None] = run_on_copies) -> Run:
    """The run, yet to happen to ``args``, with the other launch's results among its expectations."""
    other = case.run()
    names = run.launch.kernel.name, other.launch.kernel.name
    pairing = Pairing(members(run, args), members(other, case.args), names)
    pairs = pairing.outputs(case.outputs)
    perform(other)
    unlike = words.listed([f"`{own.name}`" for own, _ in pairing.unlike_inputs()])
    doubt = f"The two launches were given different values for {unlike}." * bool(unlike)
    found = [_expectation(pair, other, names[0], doubt, len(pairs) > 1) for pair in pairs]
    return replace(run, expectations=[*run.expectations, *found], like=Like(other.launch, other.inputs))


def _expectation(pair: Pair, other: Run, kernel: str, doubt: str, has_company: bool) -> Expectation:
    own, theirs = pair
    name, pick = other.launch.kernel.name, itemgetter(own.position)
    if obstacle := _obstacle(own, theirs, other):
        return Expectation(own.name, None, pick, obstacle=obstacle)
    assert other.result
    if own.is_written != theirs.is_written:
        doubt = f"Only {kernel if own.is_written else name} writes this array. {doubt}"
    if has_company and not (own.is_written and theirs.is_written):
        doubt += f" If it is scratch, {CHOOSING}."
    with other.inputs.lent() as args:
        reruns = other.launch.reruns(*args)
    return Expectation(
        own.name,
        other.result.values[theirs.position],
        pick,
        f"The expected values are those that {name} leaves in `{theirs.name}`.",
        doubt=doubt.strip(),
        reference=reruns.of(itemgetter(theirs.position)) if reruns else None,
    )


def _obstacle(own: Member, theirs: Member, other: Run) -> str:
    name = other.launch.kernel.name
    if other.report and other.report.errors:
        first = other.report.errors[0]
        return (
            f"{own.name} cannot be compared, as the other launch, of {name}, has errors ({first.kind}): "
            f"{first.message.rstrip('.')}. Its `check` gives them all."
        )
    if own.numbers != theirs.numbers:
        return (
            f"{own.name} has shape {own.before.shape}, but {name}'s `{theirs.name}` has shape "
            f"{theirs.before.shape}. If they are scratch, {CHOOSING}."
        )
    return ""
