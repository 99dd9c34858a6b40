"""Library functions that are written in the kernel language, and inlined like any device function."""

import math
from typing import Any

from kraise_lab.language import float64, int32, int64
from kraise_lab.language.symbols import Symbol

_like = Symbol("internal.like")
_exponent = Symbol("cuda.libdevice.logb")
_nearest = Symbol("np.rint")


def total(items: Any, start: Any) -> Any:
    for item in items:
        start += item
    return start


def array_sum(array: Any) -> Any:
    result = 0
    for item in array:
        result += item if array.ndim == 1 else array_sum(item)
    return result


def array_product(array: Any) -> Any:
    result = 1
    for item in array:
        result *= item if array.ndim == 1 else array_product(item)
    return result


def array_mean(array: Any) -> Any:
    return total(array.flat, 0.0) / (1.0 * array.size)


def array_variance(array: Any) -> Any:
    mean, result = total(array.flat, float64(0)) / array.size, float64(0)
    for item in array.flat:
        result += abs(item - mean) ** 2
    return result / array.size


def array_deviation(array: Any) -> Any:
    return math.sqrt(array_variance(array))


def sum_of_numbers(array: Any) -> Any:
    return sum(item for item in array.flat if item == item)


def product_of_numbers(array: Any) -> Any:
    result = 1
    for item in array.flat:
        result *= item if item == item else 1
    return result


def mean_of_numbers(array: Any) -> Any:
    return sum(float64(0) + item for item in array.flat if item == item) / sum(
        item == item for item in array.flat
    )


def count_nonzero(array: Any) -> Any:
    return array.size - count(array.flat, 0)


def count(items: Any, wanted: Any) -> Any:
    result = 0
    for item in items:
        result += item == wanted
    return result


def first_position(items: Any, wanted: Any) -> Any:
    assert wanted in items, "the tuple has no such item"
    result = 0
    for position, item in reversed(tuple(enumerate(items))):
        result = position if item == wanted else result
    return result


def place_in_sorted(array: Any, x: Any, leftmost: Any) -> Any:
    """As in NumPy, NaNs come last."""
    low, high = 0, len(array)
    while low < high:
        middle = (low + high) >> 1
        item = array[middle]
        if (item == item and not item >= x) if leftmost else (x != x or item <= x):
            low = middle + 1
        else:
            high = middle
    return low


def fold(array: Any, combine: Any) -> Any:
    result = array[0] if array.ndim == 1 else fold(array[0], combine)
    for k in range(1, len(array)):
        result = combine(result, array[k] if array.ndim == 1 else fold(array[k], combine))
    return result


def position_of_extreme(array: Any, largest: Any) -> Any:
    best, where = array[0], 0
    for k in range(1, len(array)):
        item = array[k]
        if best == best and (item != item or (item > best if largest else item < best)):
            best, where = item, k
    return where


def dot(a: Any, b: Any) -> Any:
    assert len(a) == len(b), "np.dot needs arrays of the same length"
    result = 0
    for k in range(len(a)):
        result += a[k] * b[k]
    return result


def any_is(items: Any, wanted: Any) -> Any:
    for item in items:  # noqa: SIM110
        if bool(item) == wanted:
            return True
    return False


def search(items: Any, wanted: Any) -> Any:
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False


def in_range(span: Any, x: Any) -> Any:
    between = span.start <= x < span.stop if span.step > 0 else span.stop < x <= span.start
    return between and (x - span.start) % span.step == 0


def round_to(x: Any, digits: Any) -> Any:
    scale = 10.0 ** abs(digits)
    wide = _like(x, 0.0)
    rounded = _nearest(wide * scale) / scale if digits >= 0 else _nearest(wide / scale) * scale
    return _like(rounded if math.isfinite(rounded) else wide, x)


def gcd(a: Any, b: Any) -> Any:
    a, b = abs(a), abs(b)
    while b:
        a, b = b, a % b
    return a


def factorial(n: Any) -> Any:
    result = 1
    for k in range(2, n + 1):
        result *= k
    return result


def integer_root(n: Any) -> Any:
    root = int64(math.sqrt(n))
    return root - (root * root > n)


def degrees(x: Any) -> Any:
    return x * (180 / math.pi)


def radians(x: Any) -> Any:
    return x * (math.pi / 180)


def modf(x: Any) -> Any:
    whole = math.trunc(x)
    return math.copysign(0.0 if math.isinf(x) else x - whole, x), whole


def frexp(x: Any) -> Any:
    if x == 0 or not math.isfinite(x):
        return x, int32(0)
    exponent = int32(_exponent(_like(x, 0.0)) + 1)
    return math.ldexp(x, -exponent), exponent


def isclose(a: Any, b: Any, rel_tol: Any, abs_tol: Any) -> Any:
    return a == b or (math.isfinite(abs(a - b)) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def sign(x: Any) -> Any:
    return _like(1, x) if x > 0 else _like(-1, x) if x < 0 else x


def maximum(a: Any, b: Any) -> Any:
    return a if a != a else b if b != b else max(a, b)


def minimum(a: Any, b: Any) -> Any:
    return a if a != a else b if b != b else min(a, b)


def clip(x: Any, low: Any, high: Any) -> Any:
    raised = x if low is None else maximum(x, low)
    return raised if high is None else minimum(raised, high)


def logaddexp(a: Any, b: Any) -> Any:
    return a + math.log(2.0) if a == b else maximum(a, b) + math.log1p(math.exp(-abs(a - b)))


def sinc(x: Any) -> Any:
    angle = math.pi * (1e-20 if x == 0 else x)
    return math.sin(angle) / angle


def reciprocal(x: Any) -> Any:
    return 1.0 / x
