"""A picture of a result shows what is so, however the array was shrunk."""

import math
import tracemalloc
from decimal import Decimal

import ml_dtypes
import numpy as np
import pytest

from kraise_lab.check.expect import compare
from kraise_lab.view import words
from kraise_lab.view.drawing import shrinking
from kraise_lab.view.drawing.axes import scale
from kraise_lab.view.drawing.figure import figure
from kraise_lab.view.drawing.picture import Boxes, Labels, Paths, Raster
from kraise_lab.view.drawing.shrinking import Extremes, Patches, channels
from kraise_lab.view.drawing.svg import data_uri, svg
from kraise_lab.view.pictures.outputs import output_pictures
from kraise_lab.view.series import Series

RNG = np.random.default_rng(0)
TOP, BOTTOM, BLANK = 31, 0, 32


def draw(array, expected=None, room=1):
    found = None if expected is None else compare("y", array, expected)
    compared = (found.wrong_mask, found.error) if found and not found.ok else ()
    return list(
        output_pictures([Series("y", *channel, expected, *compared) for channel in channels(array)], room)
    )


def texts(picture):
    return [text for shape in picture.shapes if isinstance(shape, Labels) for *_, text in shape.texts]


def rasters(picture):
    """Without the colour bars."""
    return [shape for shape in picture.shapes if isinstance(shape, Raster) and shape.levels.shape[1] > 1]


def point_of(region, shape, index):
    x, y, width, height = region.rectangle
    across, down = ((index[axis] + 0.5) / shape[axis] for axis in (region.across, region.down))
    return x + across * width, y + down * height


def pixels_at(raster, point):
    """The one under a point and those beside it, among which are both halves of its patch."""
    (x, y, width, height), (rows, columns) = raster.rectangle, raster.levels.shape[:2]
    row, column = int((point[1] - y) / height * rows), int((point[0] - x) / width * columns)
    return raster.levels[row, max(0, column - 1) : column + 2].tolist()


def is_outlined(picture, ink, point):
    lines = (
        line
        for shape in picture.shapes
        if isinstance(shape, Paths) and shape.ink == ink
        for line in shape.paths
    )
    return sum(math.dist(np.mean(line, 0), point) < 12 for line in lines) == 4


@pytest.mark.parametrize("patch", [(1, 1, 1), (2, 3, 4), (5, 7, 9), 1, 17])
def test_patches_hold_the_extremes_and_oddities_of_a_strided_array_read_in_pieces(patch, monkeypatch):
    monkeypatch.setattr(shrinking, "_PIECE", 20)
    array = RNG.normal(size=(9, 7, 10))[:, :, ::-2].T
    array[1, 2, 3], array[4, 6, 8] = np.nan, -np.inf
    found = Patches.of(array, patch)
    source, sizes = (array.ravel(), (patch,)) if isinstance(patch, int) else (array, patch)
    for index in np.ndindex(found.low.shape):
        part = source[tuple(slice(n * size, (n + 1) * size) for n, size in zip(index, sizes, strict=True))]
        finite = part[np.isfinite(part)]
        assert (found.low[index], found.high[index]) == (
            finite.min(initial=np.inf),
            finite.max(initial=-np.inf),
        )
        assert found.odd[index] == np.isnan(part).any() + 4 * np.isinf(part).any()
    assert [item.first for item in Extremes.of(array).odd.values()] == [(1, 2, 3), (4, 6, 8)]


def test_thin_lines_survive_and_the_bar_is_the_whole_arrays():
    array = np.ones((256, 256), "f4")
    array[15::16] = array[:, 15::16] = 1000
    [picture] = draw(array)
    assert {"1", "1,000"} <= set(texts(picture))
    assert np.array_equal(rasters(picture)[0].levels == TOP, array[1::2, 1::2] == 1000)
    assert "highest 1000 in 7,936 elements, first at `y[0, 15]`" in picture.caption


@pytest.mark.parametrize("room", [1, math.inf])
def test_a_lone_high_a_lone_low_and_a_nan_all_show(room):
    array = np.zeros((900, 1100), "f4")
    array[420, 420], array[420, 421], array[77, 1000] = 9, -9, np.nan
    [picture] = draw(array, room=room)
    spikes, nan = (point_of(picture.regions[0], array.shape, index) for index in [(420, 420), (77, 1000)])
    assert {TOP, BOTTOM} <= set(pixels_at(rasters(picture)[0], spikes))
    assert BLANK in pixels_at(rasters(picture)[0], nan) and is_outlined(picture, "text-dash", nan)
    assert "Lowest -9 at `y[420, 421]`; highest 9 at `y[420, 420]`; NaN at `y[77, 1000]`." in picture.caption


def test_a_tiny_error_is_marked_beside_a_large_one():
    expected = np.ones((600, 600), "f4")
    array = expected.copy()
    array[:50, :50], array[400, 300], array[500, 100] = 1e6, 1.01, np.nan
    [picture] = draw(array, expected)
    for index in [(400, 300), (500, 100)]:
        on_result, on_errors = (point_of(region, array.shape, index) for region in picture.regions)
        assert is_outlined(picture, "error-bold", on_result)
        assert set(pixels_at(rasters(picture)[1], on_errors)) != {BLANK}
    assert (rasters(picture)[1].levels != BLANK).mean() < 0.02


def test_a_line_marks_each_fault_under_its_index():
    expected = np.zeros(100_000, "f4")
    array = expected.copy()
    array[25_000], array[75_000], array[75_001] = np.inf, 3, -2
    [picture] = draw(array, expected)
    left, top, width, height = picture.regions[0].rectangle
    marks = {shape.ink: shape.rectangles for shape in picture.shapes if isinstance(shape, Boxes)}
    assert [round((x - left) / width, 2) for x, *_ in marks["error"]] == [0.25, 0.75]
    [band] = next(shape.paths for shape in picture.shapes if getattr(shape, "ink", "") == "value-band")
    assert min(y for _, y in band) < top + 0.1 * height and max(y for _, y in band) > top + 0.9 * height
    assert {"+∞", "wrong"} <= set(texts(picture))


def test_integers_that_float64_cannot_tell_apart_are_told_apart():
    array = 2**60 + np.arange(400).reshape(20, 20) % 2
    [picture] = draw(array)
    assert np.array_equal(rasters(picture)[0].levels, TOP * (array % 2))
    assert {f"{2**60:,}", f"{2**60 + 1:,}"} <= set(texts(picture))
    assert "by up to 100." in compare("y", array + 100, array).summary


@pytest.mark.parametrize(
    ("array", "facts"),
    [
        (np.arange(40) == 7, ["highest True at `y[7]`"]),
        (np.arange(40).astype("f2") * 278, ["highest 10840 at `y[39]`"]),
        (np.arange(40).astype(ml_dtypes.bfloat16), ["highest 39 at `y[39]`"]),
        (np.arange(40) * (1 - 2j), ["highest 39 at `y[39].real`", "Lowest -78 at `y[39].imag`"]),
        (
            np.arange(120, dtype="f4").view("f4, (2,)f4"),
            ["`y[39].f0`", "`y[39].f1[0]`", "119 at `y[39].f1[1]`"],
        ),
        (
            np.arange(3000.0).reshape(1000, 3),
            ["2997 at `y[999, 0]`", "2998 at `y[999, 1]`", "2999 at `y[999, 2]`"],
        ),
        (np.arange(50.0).reshape(1, 50, 1), ["49 at `y[0, 49, 0]`"]),
    ],
)
def test_every_type_and_field_is_drawn_under_the_arrays_own_indices(array, facts):
    assert all(fact in picture.caption for fact, picture in zip(facts, draw(array), strict=True))


def test_an_image_has_its_colours_and_its_aspect_in_every_layout():
    pixels = RNG.integers(0, 256, (30, 40, 3), "u1")
    structs = pixels[..., ::-1].copy().view([(name, "u1") for name in "bgr"])[..., 0]
    for array in (
        pixels,
        pixels / 255,
        pixels.astype("f4"),
        pixels.transpose(2, 0, 1),
        structs,
        pixels[None],
    ):
        [picture] = draw(array)
        [raster] = rasters(picture)
        assert np.array_equal(raster.levels, pixels)
        assert raster.rectangle[2] / raster.rectangle[3] == pytest.approx(4 / 3)
    assert figure(picture).axes[0].images[0].get_array().shape == pixels.shape


def test_a_shrunk_image_keeps_a_lone_pixel_and_marks_what_is_no_colour():
    array = np.full((800, 900, 3), 0.25, "f4")
    array[100, 100], array[400, 400, 1], array[700, 200, 2] = 1, 1.5, np.nan
    [picture] = draw(array)
    lone, stray, nan = (
        point_of(picture.regions[0], array.shape, i) for i in [(100, 100), (400, 400), (700, 200)]
    )
    assert [255] * 4 in pixels_at(rasters(picture)[0], lone)
    assert is_outlined(picture, "warning-dash", stray) and is_outlined(picture, "text-dash", nan)
    assert "from 0 for none to 1 for full" in picture.caption


def test_of_many_planes_those_that_matter_are_drawn():
    expected = np.zeros((30, 10, 12, 12), "f4")
    expected[3, 7, 0, 0], expected[11, 1, 5, 5], expected[17, 9, 2, 2] = 5, -5, np.nan
    array = expected.copy()
    array[23, 4, 1, 1] = array[28, 3, 1, 1] = 0.5
    [picture] = draw(array, expected)
    planes = {f"y[{index}, :, :]" for index in ("3, 7", "11, 1", "17, 9", "23, 4", "28, 3")}
    assert planes <= set(texts(picture)) and "12 of 300 planes are drawn" in picture.caption


def test_saved_pictures_are_small():
    line = RNG.random(1000, "f4")
    assert all(len(svg(picture)) <= 8000 for picture in draw(line, line) + draw(RNG.random((64, 64))))
    for shape in [(75, 100, 3), (600, 800, 3), (1000, 1000), (40, 100, 100)]:
        assert sum(len(data_uri(picture)) for picture in draw(RNG.random(shape, "f4"))) < 46_000


@pytest.mark.parametrize("shape", [(1500, 2000, 3), (90, 300, 300)])
def test_drawing_takes_a_small_share_of_the_arrays_memory(shape):
    array = RNG.random(shape[::-1], "f4").T
    draw(array[:20, :20])
    tracemalloc.start()
    try:
        assert draw(array) and tracemalloc.get_traced_memory()[1] < array.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("number", "room", "text"),
    [
        (10480, 4, ""),
        (10480, 5, "10480"),
        (-1500.0, 4, ""),
        (123456, 4, "123k"),
        (0.99999, 4, "1.00"),
        (1e6, 4, "1M"),
        (np.float32(0.1), 4, "0.1"),
        (-0.123, 4, "-.12"),
    ],
)
def test_a_short_number_is_right_or_left_out(number, room, text):
    assert words.short_value(number, room) == text


def test_only_an_exact_number_looks_round():
    assert [words.percent(share) for share in (0, 0.0004, 0.5, 0.9996, 1)] == [
        "0%",
        "0.04%",
        "50%",
        "99.96%",
        "100%",
    ]
    assert [words.rounded(number, 3) for number in (1.0, 1.004, 10480.2)] == ["1", "1.00", "10,480"]
    assert words.ends(1000.001, 1000.002) == ("1000.001", "1000.002")


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (-1.7e308, 1.7e308), (1, 1 + 2e-16), (0, 5e-324), (2**62, 2**62 + 3), (7, 7)]
)
def test_each_tick_stands_at_the_number_that_it_says(low, high):
    ticks = scale("", low, high).ticks
    assert len(ticks) >= 2 and all(Decimal(text.replace(",", "")) == value for value, text in ticks)
