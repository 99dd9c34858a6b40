"""``--like`` and ``assert_same``: what another launch leaves is what this one is expected to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kraise_lab.analysis.references import read_params
from kraise_lab.errors import CompileError, LaunchError
from kraise_lab.ir import Array
from kraise_lab.runtime.arguments import copies
from kraise_lab.runtime.launch import Launch
from kraise_lab.runtime.wording import kind_of
from kraise_lab.view import words
from kraise_lab.view.expectations import Expectation
from kraise_lab.view.pairing import CHOOSING, Member, Outputs, Pair, Pairing, members
from kraise_lab.view.run import Inputs, Like, Run

if TYPE_CHECKING:
    from kraise_lab.check.expect import Comparison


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
    other, pairs, found = _expected(run, args, case, perform)
    if cleared := _cleared([Case(run.launch, tuple(args)), case], pairs, found):
        again = cleared[0].run()
        perform(
            again := replace(again, expectations=_expected(again, cleared[0].args, cleared[1], perform)[2])
        )
        for n, comparison in enumerate(again.result.comparisons if again.result else ()):
            if not comparison.ok:
                found[n] = replace(found[n], obstacle=_hidden(comparison))
    return replace(run, expectations=[*run.expectations, *found], like=Like(other.launch, other.inputs))


def _expected(
    run: Run, args: Sequence[Any], case: Case, perform: Callable[[Run], None]
) -> tuple[Run, Sequence[Pair], list[Expectation]]:
    other = case.run()
    names = run.launch.kernel.name, other.launch.kernel.name
    pairing = Pairing(members(run, args), members(other, case.args), names)
    pairs = pairing.outputs(case.outputs)
    perform(other)
    unlike = words.listed([f"`{own.name}`" for own, _ in pairing.unlike_inputs()])
    doubt = f"The two launches were given different values for {unlike}." * bool(unlike)
    return other, pairs, [_expectation(pair, other, names[0], doubt, len(pairs) > 1) for pair in pairs]


def _cleared(cases: Sequence[Case], pairs: Sequence[Pair], found: Sequence[Expectation]) -> list[Case] | None:
    """With zeros in each pair of outputs that held the answer and that neither kernel reads, if there is one.

    An answer that an earlier launch left would hide a write that is missing.
    """
    from kraise_lab.check.expect import compare
    from kraise_lab.check.tolerance import as_numbers

    def is_answer(array: Array, expectation: Expectation) -> bool:
        return (
            not expectation.obstacle
            and bool(np.any(as_numbers(array)))
            and compare("", array, expectation.expected).ok
        )

    answered = [
        pair for pair, e in zip(pairs, found, strict=True) if any(is_answer(m.before, e) for m in pair)
    ]
    if not answered:
        return None
    values = iter(copies([*cases[0].args, *cases[1].args]))  # Arrays that the two share stay shared.
    made = [case._replace(args=tuple(next(values) for _ in case.args)) for case in cases]
    try:
        programs = [case.launch.bind(*case.args).program for case in made]
    except CompileError:
        return None
    # A program's last parameters may be its own variables, which are no arguments.
    read = [
        arg
        for case, program in zip(made, programs, strict=True)
        for n, arg in enumerate(case.args)
        if n in read_params(program)
    ]
    stale = []
    for pair in answered:
        arrays = [case.args[member.position] for case, member in zip(made, pair, strict=True)]
        if not any(np.may_share_memory(array, other) for array in arrays for other in read):
            stale += arrays
    for array in stale:
        array[...] = 0
    return made if stale else None


def _hidden(comparison: Comparison) -> str:
    first = (
        f" The first is {words.indexed(comparison.name, comparison.mismatches[0].index)}."
        if comparison.mismatches
        else ""
    )
    return (
        f"{comparison.name} held the answer already, which hides a difference. Once the outputs are set to "
        f"zero beforehand, {comparison.summary}{first} Clear it before the launch, to see more."
    )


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
