"""The cost model: every threshold and estimate by which the raiser chooses among equal programs.

None of them changes a result, except for the order of a float sum. ``make bench ARGS=raising`` judges them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence

from kraise_lab.raising.algebra.linear import linear
from kraise_lab.raising.algebra.tensors import Loop, Tensor, Update, reachable
from kraise_lab.raising.algebra.terms import (
    Axis,
    Const,
    Op,
    Read,
    Reduce,
    Term,
    reads_in,
    size_in_a_trip,
    size_of,
    walk,
)

# How far the algebra searches. Each keeps the time to raise in proportion to the kernel.

MOST_CHANGES = 64
"""Of variables. Each makes progress in practice, so this only keeps a cycle from hanging the raiser."""
MOST_CONTEXTS = 400
"""In which one term is simplified. Each choice on data can double them."""
MOST_COMPARED_CONDITIONS = 24
"""Searching a conjunction for conditions that imply one another is quadratic."""
SMALL_NEST = 16
"""Operands in a nest of min, max, all or any. Sharing can make one vast, so only these are looked into."""
MOST_SPLIT_EXTREMES = 2
"""A test of a min or a max is split into cases, which double with each one."""
MOST_OPERANDS = 256
"""Listed for a sum. A shared subterm, as in repeated doubling, would be listed exponentially often."""
MOST_UNWRAPPED_OPERANDS = 8
"""Of an inner sum that is merged into an outer one. The rounds of a cipher would each repeat all before."""
UNWRAP_DEPTH = 4
"""How deep inner wraps are sought. A hash nests them without end, and gains nothing."""
MOST_CHOICES, CHOICE_DEPTH = 8, 4
"""The reads that are compared across a border, and how deep they are replaced. A halo has only a few."""
MOST_MASK_EDGES = 4
"""Of the runs of ones in a mask that is written as digits. Each edge costs a quotient."""
HIGHEST_MULTIPLIED_POWER = 4
"""Up to this, a few products are cheaper than the loop of a general integer power."""
LONGEST_RUN = 16
"""Of neighbouring stores that merge into one, as a float4's do. Each new one is compared with all before."""

# Loops

LONG_RUN, FEWEST_REPEATS = 600, 8
"""Of the operations that repeat, and of their repeats, from which on they are rolled up into a loop."""
VERY_LONG_RUN = 1500
"""The same, if the loop must look its indices up in a table."""
LONGEST_LAG = 16
"""In repeats, between a value and its use. Each costs the loop a variable."""
MOST_UNROLLED_TRIPS = 64
"""Of a loop that is not counted. It is enough for one that halves a 64-bit variable."""
SHORT_COUNT = 12
"""A counted loop of up to this many trips is unrolled if it cannot be an axis, so that XLA can fuse it."""
MOST_WORK_OF_ONE_LOOP = 1500
"""Operations in all the trips of a short loop that is unrolled. The rounds of a cipher have more."""
MOST_UNROLLING_WORK = 12_000
"""Operations evaluated, after which nested loops stop multiplying the time to compile."""
MOST_UNROLLED_LOCAL_STORES = 160
"""Each makes a new local array for every thread, and a longer chain takes XLA minutes."""
MOST_REGISTERS = 64
"""Of one local array whose elements become a loop's variables. XLA compiles a kernel for each."""
LONGEST_WALK, MOST_WORK_ON_REGISTERS = 25, 30_000
"""Of a local array along which loops are written out, and the operations evaluated after which none is."""
MOST_STEPS_OF_WALKS = 100
"""In all the trips of a loop that is written out. Each step is under the tests of all before it."""
FEW_REGISTERS = 4
"""Once this many elements of a local array are set one by one, a short loop over it is unrolled too."""
LONGEST_PERIOD = 4
"""Of a ring of buffers that a loop goes round. Each of its parts is a store that a load must look through."""
MOST_EXITS = 6
"""Once threads have left an unrolled loop under this many different tests, a masked loop is simpler."""
MOST_MASKED_TRIPS = 256
"""A bound that comes only from the type of some data is worth running to if it is this small."""
_SHARE_OF_STRAGGLERS = 16


def trips_in_a_batch(threads: int, width: int) -> int:
    """Of a ragged loop, whose trips each have ``width`` lanes. Every batch also takes a pass over threads."""
    return max(threads, (1 << 14) // width, 2)


def repays_unrolling(trips: int, threads: int) -> bool:
    """A long pass along a local array takes seconds to compile, which only a large launch wins back."""
    return trips <= SHORT_COUNT or threads >= LARGE_ARRAY


def stragglers(threads: int, most_trips: int) -> int:
    """How few threads must be left in a masked loop to go on alone, or 0 if they never should."""
    is_worthwhile = LARGE_ARRAY <= threads < 1 << 31 and most_trips > MOST_CASES
    return threads // _SHARE_OF_STRAGGLERS if is_worthwhile else 0


# Stores and their readers

READS_ALWAYS_ALLOWED = 4
"""Substituting a store may multiply the reads of an earlier one up to this, which a small stencil needs."""
SHORT_ARRAY = 4
"""Rewriting all of an array this short is cheaper than updating it at a place known only at run time."""
MOST_OVERLAP = 128
"""How many points may combine into each element through overlapping windows, before a scatter is cheaper."""
SMALL_AXIS = 8
"""Up to this length, comparing an index with each position is cheaper than a scatter."""
MOST_TANGLED_STAGES = 5
"""Of the stores to one array that interleave, and that forwarding fails to simplify. More are a network."""
FEW_READS = 2
"""Of a stage that forwarding is folding into a reduction."""
LARGEST_SEARCH = 1 << 20
"""Of the points at which a test is tried, to see whether it always holds."""
LARGEST_TABLE = 1 << 13
"""Of indices that are worked out while raising."""
_LIGHT_OPERATIONS, _CHEAP_OPERATIONS = 2, 12
_CHEAP_ON_FLOATS = frozenset(
    {"select", "ge0", "all", "any", "not", "cast", "bitcast", "neg", "add", "sub", "mul", "min", "max"}
)


def is_cheap_to_repeat(update: Update) -> bool:
    """Whether computing its value at each read costs less than a pass over memory to keep it."""
    if update.combine and any(all(axis not in i.free for i in update.index) for axis in update.axes):
        return False
    return not (update.value.height or update.guard.height) and _are_cheap(update.terms[:2], lambda t: t.data)


def repeats_much(values: Sequence[Term]) -> bool:
    """Whether one stored value, computed afresh for each of these reads, costs more than keeping it."""

    def arithmetic(terms: Sequence[Term]) -> int:
        parts = walk(terms, lambda term: term.data and term.type.is_float)
        return sum(isinstance(part, Op) and part.name not in ("select", "cast") for part in parts)

    once = arithmetic(values[:1])
    return once > _LIGHT_OPERATIONS and arithmetic(values) - once > _CHEAP_OPERATIONS // 2


def is_cheap_on_each_trip(term: Term) -> bool:
    """Whether a loop that does not change it should still compute it, rather than read it."""
    gathers = any(index.data for found in reads_in([term]) for index in found.args)
    return not (term.height or gathers) and _are_cheap([term], lambda part: True)


def _are_cheap(terms: Iterable[Term], enter: Callable[[Term], object]) -> bool:
    operations = [term for term in walk(terms, enter) if isinstance(term, Op)]
    return len(operations) <= _CHEAP_OPERATIONS and all(
        term.name in _CHEAP_ON_FLOATS or not term.type.is_float for term in operations
    )


def is_small_part(elements: int, whole: int) -> bool:
    """Whether writing a part in place beats choosing between old and new over the whole."""
    return 2 * elements <= whole


def is_dense(span: int, elements: int) -> bool:
    """Whether rewriting all of a span, gaps included, beats scattering its elements."""
    return span <= 4 * elements


# Indices

MOST_PIECES = 3
"""A quotient with no more values than this is a wrap-around, which is cheapest read piece by piece."""
MOST_CUTS = 6
"""Of one read at its borders. Both ends of two axes need this many, and the pieces double with each."""
MOST_COPIES = 64
"""Overlapping rows are stacked from shifted copies. Past this many, a gather is the better program."""
LONG_WINDOW = 32
"""A guarded axis of this length that overlaps another is a padded row, and no filter's taps."""
MOST_PADDING = 2
"""How many times longer an axis may grow when it is split into whole rows, as the padding is computed too."""
MOST_PADDING_TO_INVERT = 64
"""The same for the axes of a store that is being turned round. They vanish, so their padding is free."""


def is_worth_padding(padded: int, extent: int, most: int) -> bool:
    """A warp's worth is always allowed, since a short axis costs nothing."""
    return padded <= most * extent + 32


def furthest_shift(extent: int) -> int:
    """A slice that moves at run time pads its array by its reach. Beyond this, a gather is cheaper."""
    return 2 * extent + 1024


# Reductions

MOST_TAPS = 128
"""A sliding window is unrolled into shifted slices. A longer one would be too slow to compile."""
TAPS_IN_A_CHUNK = 16
"""Of a longer window, which is a loop. It is enough to hide the pass over the total."""
DEEP_PRODUCT, FEW_FILTERS = 16, 4
"""Channels enough for a matrix product at each tap, and filters enough to repay a copy for each tap."""
MOST_CASES = 16
"""Of a reduction that chooses a different value at each step, and so is written out."""
SHORT_REDUCTION = 4
"""XLA vectorises along a reduced axis, so one this short is faster written out."""
MANY_RESULTS = 1024
"""With fewer results than this, writing a short reduction out gains less than it costs to compile."""
CHUNK_ELEMENTS = 1 << 18
"""Of one chunk of an oversized reduction, so that it stays in a CPU's cache."""
_ALWAYS_FITS = 1 << 22
_FOLDS = 16


def size_limit(threads: int, largest_array: int) -> int:
    """The most elements that an intermediate may have. It grows with the data, but not with trips."""
    return max(_ALWAYS_FITS, 2 * threads, 2 * largest_array)


def goes_by_columns(term: Reduce, counters: frozenset[object]) -> bool:
    """Whether to add a few steps of a reduction at a time to all its results.

    On a CPU what is reduced is first written to memory. That is the slower way if it takes some arithmetic,
    and neighbouring results read neighbouring elements.
    """
    results = size_in_a_trip(term, counters)
    if term.body.height or results < 2 * MANY_RESULTS or results * size_of(term.over) < CHUNK_ELEMENTS:
        return False
    for found in reads_in([term.body]):
        atoms = linear(found.args[-1])[1] if found.args else {}
        strides = {atom: abs(weight) for atom, weight in atoms.items() if not atom.free <= counters}
        is_large = size_in_a_trip(found, counters) > max(results, size_of(term.over))
        if is_large and strides and not min(strides, key=strides.__getitem__).free.isdisjoint(term.over):
            return False
    parts = walk([term.body], lambda part: part.data and not isinstance(part, Read))
    return _LIGHT_OPERATIONS < sum(not part.free.isdisjoint(term.over) for part in parts) <= _MOST_CHEAP_TERMS


def is_long_by_columns(term: Reduce, counters: frozenset[object]) -> bool:
    """Whether it goes by columns, and is worth a loop."""
    size = size_in_a_trip(term.body, counters)
    return size_of(term.over) > MOST_CASES and size > _ALWAYS_FITS and goes_by_columns(term, counters)


def folds_before_extreme(size: int, length: int) -> int:
    """On a CPU the array without NaNs is written out, so slices of a large one are first folded together."""
    return _FOLDS if size >= 1 << 16 and length >= 4 * _FOLDS else 1


# What XLA is given

LARGE_ARRAY = 1 << 14
"""From this many elements on, a pass over an array costs far more than starting the kernel that makes it."""
MOST_PATHS = 16
"""Of reads that reach one tensor. XLA may compute each afresh when it fuses, so more need a fence."""
MOST_PATHS_IN_A_TERM = 1 << 18
"""The same for arithmetic, where a repeat costs far less than a pass over memory."""
_WORK_BETWEEN_POLLS = 1 << 26
"""Elements, which take a CPU some tens of milliseconds: a call to Python is then lost in them."""
_POLLS_IN_A_LONG_RUN = 16
_WORK_OF_A_TRIP = 256
"""However small its arrays, a trip costs about as much as this many elements."""
_GUESSED_TRIPS = 64
"""Of an inner loop whose count comes from data."""
_CHEAP_TRIPS_IN_A_STEP = 4
_CHEAP_UPDATES_IN_A_STEP = 16
"""Of a counted loop. The kernel for each variable may compute all the others again."""
_MOST_CHEAP_TERMS = 48
_WORK_OF_A_FUNCTION, _WORK_OF_A_PASS = 6, 16
"""In additions: of a division or an ``exp``, and of writing an element and reading it again."""
HEAVY_OPERAND = 48
"""The work of one that is fenced before it is reduced. The CPU's library would have each part written out."""


def work_of(terms: Iterable[Term]) -> int:
    """In additions. It stops counting where more would decide nothing."""
    operations = (term for term in itertools.islice(terms, 4 * _WORK_OF_A_PASS) if term.args)
    return sum(_WORK_OF_A_FUNCTION if _is_a_function(term) else 1 for term in operations)


def _is_a_function(term: Term) -> bool:
    return isinstance(term, Op) and term.type.is_float and term.name not in _CHEAP_ON_FLOATS


def is_worth_keeping(work: int, repeats: int, elements: int) -> bool:
    """Whether writing a value to memory costs less than computing it this many times more."""
    least = _WORK_OF_A_PASS * (3 if elements > 4 * CHUNK_ELEMENTS else 1)  # Past the caches.
    return work > _LIGHT_OPERATIONS and work * min(repeats, 4) >= least


def is_worth_ranking(elements: int, atomics: int) -> bool:
    """Whether a pass over all the elements costs less than doing the atomics in turn."""
    return elements <= _WORK_OF_A_TRIP * 4 * atomics


def trips_in_a_step(loop: Loop) -> int:
    """Where a trip is only a little arithmetic on each thread's variables, XLA fuses several into one pass.

    A trip of a masked loop changes nothing for threads that have left it, so spare trips are harmless
    unless it counts them.
    """
    changing = _recomputed(loop, [following for _, following in loop.carried.values()])
    terms = list(walk([term for tensor in changing for term in tensor.terms]))
    is_elementwise = all(map(_is_elementwise, terms)) and all(
        isinstance(tensor, Update) and tensor.index == tensor.axes for tensor in changing
    )
    is_cheap = is_elementwise and len(terms) <= _MOST_CHEAP_TERMS
    if loop.condition is None:
        *others, largest = sorted(state.size for state in loop.states) or [0]
        is_lopsided = largest >= 4 * sum(others) >= LARGE_ARRAY  # Passes over one array are most of the work.
        if is_lopsided and is_elementwise and len(terms) <= 3 * _MOST_CHEAP_TERMS:
            return _CHEAP_TRIPS_IN_A_STEP
        return max(_CHEAP_UPDATES_IN_A_STEP // len(loop.states) ** 2, 1) if is_cheap and loop.states else 1
    return _CHEAP_TRIPS_IN_A_STEP if is_cheap and all(loop.counter not in term.free for term in terms) else 1


def _recomputed(loop: Loop, roots: Iterable[Tensor]) -> list[Tensor]:
    """The tensors behind these that each trip computes afresh."""
    return [t for t in reachable(roots) if t.serial and not t.free.isdisjoint(loop.bound)]


def _is_elementwise(term: Term) -> bool:
    if not isinstance(term, Read):
        return not isinstance(term, Reduce)
    if term.tensor.free:
        return all(isinstance(index, Axis | Const) for index in term.args)
    return not any(index.data for index in term.args)


def may_run_long(loop: Loop) -> bool:
    """Whether it is worth letting the host interrupt it."""
    work = loop.counter.extent * _work(loop)
    return loop.condition is not None or work > _POLLS_IN_A_LONG_RUN * _WORK_BETWEEN_POLLS


def steps_between_polls(loop: Loop) -> int:
    return max(_WORK_BETWEEN_POLLS // (_work(loop) * (trips_in_a_step(loop) if loop.condition else 1)), 1)


def _work(loop: Loop) -> int:
    """Roughly how many elements one trip computes."""
    total = _WORK_OF_A_TRIP
    for tensor in _recomputed(loop, loop.inputs()):
        if isinstance(tensor, Loop):
            total += _work(tensor) * (_GUESSED_TRIPS if tensor.condition else tensor.counter.extent)
        bodies = [
            term.body for term in walk(tensor.terms, lambda term: term.height) if isinstance(term, Reduce)
        ]
        total += sum(size_in_a_trip(term, tensor.free) for term in (*tensor.terms, *bodies))
    return total
