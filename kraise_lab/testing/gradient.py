"""Whether a hand-written backward kernel agrees with the derivative of its forward kernel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np

from kraise_lab.analysis.references import read_params
from kraise_lab.errors import LaunchError, warn
from kraise_lab.interrupts import safely_interrupted
from kraise_lab.ir import Array
from kraise_lab.runtime import executor
from kraise_lab.runtime.arguments import copies
from kraise_lab.runtime.backward import Mappings, is_inexact
from kraise_lab.runtime.launch import Launch
from kraise_lab.testing.running import run_unless_faulty, warn_if_hollow
from kraise_lab.view import words
from kraise_lab.view.likeness import Case
from kraise_lab.view.pairing import members

if TYPE_CHECKING:
    from kraise_lab.backends.raised.derivative import Derivative

_KINK = 1e-7
"""How far the inputs are moved, as a share of the largest, to find the slopes on either side of a kink."""


@safely_interrupted
def assert_gradient(
    forward: tuple[Launch, Sequence[Any]],
    backward: tuple[Launch, Sequence[Any]],
    cotangents: Mapping[str, str],
    gradients: Mapping[str, str],
) -> None:
    """Fails unless the backward kernel agrees with the derivative of the raised forward kernel.

    Each is a launch and its arguments, which stay as they are. The keys of both mappings are parameters of
    the forward kernel, and the values are those of the backward kernel.
    """
    __tracebackhide__ = True
    first = Case.of(forward, "the first argument of assert_gradient")
    second = Case.of(backward, "the second argument of assert_gradient")
    pair = _Pair(
        first, second, Mappings.parse(first.launch.kernel, second.launch.kernel, cotangents, gradients)
    )
    heading = f"{second.launch.kernel.name} is not the derivative of {first.launch.kernel.name}"
    with np.errstate(all="ignore"):
        for given, remarks in pair.cotangents():
            failures = []
            for args in pair.readings():
                failures.append(pair.faults(args, given))
                if not failures[-1]:
                    break
            else:
                raise AssertionError("\n\n".join([heading, *failures[0], *remarks, *pair.doubts()]))
    warn_if_hollow(pair.forward)


class _Pair:
    def __init__(self, forward: Case, backward: Case, mappings: Mappings) -> None:
        __tracebackhide__ = True
        self._mappings, self._launch = mappings, backward.launch
        self.forward, other = forward.run(), backward.run()
        self._before, self._given = self.forward.inputs.values, other.inputs.values
        mappings.check_forward(
            executor.binding_of(forward.launch.kernel, forward.launch.settings, self._before)
        )
        mappings.check_backward(
            executor.binding_of(backward.launch.kernel, backward.launch.settings, self._given)
        )
        self._check_sizes()
        run_unless_faulty(self.forward)
        assert self.forward.result
        self._after = self.forward.result.values
        self._own = members(self.forward, forward.args)
        named = {*mappings.cotangents.values(), *mappings.gradients.values()}
        reads = read_params(backward.launch.bind(*self._given).program)
        self._saved = [
            m for m in members(other, backward.args) if m.position in reads and m.position not in named
        ]
        self._derivative = self._differentiated()

    def _check_sizes(self) -> None:
        mappings = self._mappings
        for of, at in (*mappings.cotangents.items(), *mappings.gradients.items()):
            a, b = np.asarray(self._before[of]), np.asarray(self._given[at])
            names = f"`{mappings.forward.parameter_names[of]}`", f"`{mappings.backward.parameter_names[at]}`"
            if a.size != b.size or (a.ndim == b.ndim and a.shape != b.shape):
                raise LaunchError(f"{names[0]} has shape {a.shape}, but {names[1]} has shape {b.shape}")
            if "c" in (a.dtype.kind, b.dtype.kind) or not (is_inexact(b.dtype) or not b.ndim):
                raise LaunchError(f"{names[0]} and {names[1]} must hold real floats")
        if not any(np.size(self._before[of]) for of in mappings.gradients):
            raise LaunchError("there is nothing to compare, as the gradients have no elements")

    def _differentiated(self) -> Derivative:
        from kraise_lab.backends.raised.derivative import Derivative

        bound, mappings = self.forward.launch.bind(*self._before), self._mappings
        parts = bound.program, bound.geometry, bound.values, mappings.gradients, mappings.cotangents
        wide = Derivative(*parts, widen=True)
        # A kernel that reads its floats as bits, or counts on their rounding, means nothing in float64.
        is_faithful = all(_resembles(self._after[n], result) for n, result in wide.results.items())
        return wide if is_faithful else Derivative(*parts, widen=False)

    def cotangents(self) -> Iterator[tuple[dict[int, Array], list[str]]]:
        """The caller's, and then random ones: zeros or ones would hide a kernel that misplaces them."""
        given = {of: np.asarray(self._given[at]) for of, at in self._mappings.cotangents.items()}
        yield given, []
        strangers = words.listed([f"`{name}`" for name in self._strangers()])
        if strangers and not any(map(_is_dull, given.values())):
            return  # One of those may have been computed from the caller's.
        random = np.random.default_rng(0)
        made = {
            of: np.asarray(
                random.standard_normal(x.shape) * _size_of(x), x.dtype if is_inexact(x.dtype) else None
            )
            for of, x in given.items()
        }
        remark = "This is with random cotangents. Those that were given hide the fault."
        yield (
            made,
            [remark + f" If {strangers} must follow from them, give some that vary." * bool(strangers)],
        )

    def _strangers(self) -> list[str]:
        """What the backward kernel reads that the forward kernel neither takes nor leaves."""
        return [
            saved.name
            for saved in self._saved
            if is_inexact(saved.before.dtype)
            and not any(
                own.name == saved.name
                or own.place == saved.place
                or any(
                    _resembles(values[own.position], saved.before) for values in (self._before, self._after)
                )
                for own in self._own
            )
        ]

    def readings(self) -> Iterator[dict[int, Array]]:
        """The forward kernel's results, for arguments that stand for them, as it has not run on those.

        An array that it changes in place may be meant as it was, or as it is left.
        """
        bound = self.forward.launch.bind(*self._before)
        sure, unsure = dict[int, Array](), dict[int, Array]()
        for saved in self._saved:
            for own in (own for own in self._own if own.is_written and own.numbers == saved.numbers):
                if own.place == saved.place or (own.name == saved.name and own.holds_the_same(saved)):
                    in_place = own.position in self._mappings.gradients and own.position in read_params(
                        bound.program
                    )
                    # Nor need the caller's zeros be an output, if they are given to several.
                    if saved.position not in sure or own.name == saved.name:
                        (unsure if in_place else sure)[saved.position] = self._after[own.position]
        yield sure
        if unsure:
            yield sure | unsure

    def doubts(self) -> list[str]:
        return [
            f"help: `{saved.name}` differs from what {self._mappings.forward.name} has under that name."
            for saved in self._saved
            for own in self._own
            if own.name == saved.name
            and not any(
                _resembles(values[own.position], saved.before) for values in (self._before, self._after)
            )
        ]

    def faults(self, saved: Mapping[int, Array], cotangents: Mapping[int, Array]) -> list[str]:
        __tracebackhide__ = True
        from kraise_lab.testing.slopes import beyond_rounding

        run = Case(self._launch, self._arguments(saved, cotangents)).run()
        run_unless_faulty(run)
        assert run.result
        reruns = self._launch.reruns(*run.inputs.values)
        floats = [
            x.dtype
            for x in (*self._before, *self._given)
            if isinstance(x, np.ndarray) and is_inexact(x.dtype)
        ]
        eps = max(*(float(ml_dtypes.finfo(dtype).eps) for dtype in floats), reruns.eps if reruns else 0)
        slopes, found = [self._derivative.gradients(cotangents)], []
        for of, at in self._mappings.gradients.items():
            result, rounding = run.result.values[at], reruns.of(itemgetter(at)) if reruns else None
            got, true = result.astype(np.float64), slopes[0][of].reshape(result.shape)
            name, other = (
                self._mappings.backward.parameter_names[at],
                self._mappings.forward.parameter_names[of],
            )
            _own_up_to_gaps(other, true)
            # What is too small for the gradient's type is rightly zero.
            got = np.where(np.abs(got - true) < ml_dtypes.finfo(result.dtype).smallest_subnormal, true, got)
            wrong = beyond_rounding(got, true, true, eps, rounding) if true.size else np.zeros(0, np.bool)
            if wrong.any():
                slopes += [
                    self._derivative.gradients(cotangents, x) for x in self._sides() if len(slopes) == 1
                ]
                sides = [slope[of].reshape(result.shape) for slope in slopes]
                wrong &= beyond_rounding(got, np.fmin.reduce(sides), np.fmax.reduce(sides), eps, rounding)
            if wrong.any():
                found.append(_described(name, other, result, true, wrong))
        return found

    def _arguments(self, saved: Mapping[int, Array], cotangents: Mapping[int, Array]) -> tuple[Any, ...]:
        """A gradient starts as zeros, since the kernel may add to it, unless it lies over something else."""
        args = list(copies(self._given))
        inputs = [*self._mappings.cotangents.values(), *(member.position for member in self._saved)]
        for at in saved:
            args[at] = saved[at].reshape(args[at].shape).astype(args[at].dtype)
        for at in self._mappings.gradients.values():
            if not any(np.may_share_memory(args[at], args[other]) for other in inputs):
                args[at] = np.zeros_like(args[at])
        for of, at in self._mappings.cotangents.items():
            if not isinstance(args[at], np.ndarray):
                args[at] = args[at] if cotangents[of] == args[at] else cotangents[of][()]
            elif any(np.may_share_memory(args[at], args[n]) for n in self._mappings.gradients.values()):
                args[at][...] = cotangents[of]
            else:
                args[at] = cotangents[of]
        return tuple(args)

    def _sides(self) -> Iterator[dict[int, Array]]:
        """The inputs, moved up and then down. Later elements move further, which breaks ties either way."""
        for sign in (1, -1):
            yield {
                n: x + sign * _KINK * _size_of(x) * np.linspace(1, 2, x.size).reshape(x.shape)
                for n, x in self._derivative.point.items()
            }


def _own_up_to_gaps(name: str, true: Array) -> None:
    if gaps := int(np.count_nonzero(~np.isfinite(true))):
        problem = (
            f"the derivative by `{name}` is not finite in {gaps:,} of {words.count(true.size, 'element')}"
        )
        if gaps == true.size:
            raise LaunchError(f"there is nothing to compare, as {problem}")
        warn(UserWarning(f"{problem}, which are not compared"))


def _size_of(array: Array) -> float:
    sizes = np.abs(array.astype(np.float64))
    return float(np.mean(sizes, where=np.isfinite(sizes))) if np.any(sizes[np.isfinite(sizes)]) else 1.0


def _resembles(a: Array, b: Array) -> bool:
    if a.size != b.size or a.dtype.names or b.dtype.names:
        return False
    x, y = (np.nan_to_num(np.real(v).astype(np.float64).ravel(), posinf=0, neginf=0) for v in (a, b))
    return bool(np.abs(x - y).sum() <= 0.05 * np.abs(x).sum())


def _is_dull(cotangent: Array) -> bool:
    values = cotangent.astype(np.float64).ravel()
    telling = values[(values != 0) & (values != 1)]
    return 2 * telling.size <= values.size or 2 * np.unique(telling).size <= min(values.size, 32)


def _described(name: str, of: str, got: Array, true: Array, wrong: Array) -> str:
    from kraise_lab.check.expect import pattern_of

    error = np.where(wrong, np.nan_to_num(np.abs(got.astype(np.float64) - true), nan=np.inf), -1)
    worst = tuple(map(int, np.unravel_index(error.argmax(), error.shape)))
    pattern = pattern_of(name, got, true, wrong)
    return (
        f"{name}, the gradient by `{of}`, is wrong in {wrong.sum():,} of "
        f"{words.count(wrong.size, 'element')}. The worst is {words.indexed(name, worst)}, "
        f"which is {float(got[worst]):.7g}, where the derivative is {true[worst]:.7g}."
        + f"\nhelp: {pattern}"
        * bool(pattern)
    )
