import base64
import io
import json
import math
import re
import zlib

import numpy as np
import pytest
from PIL import Image

import kraise_lab as kl
from kraise_lab.check import trace, writers
from kraise_lab.view import page
from kraise_lab.view.expectations import Expectation
from kraise_lab.view.panels.timeline import timeline_panel, timeline_piece
from tests.view.kernels import RACY_SUM, SQUARE_CUDA, TRANSPOSE, TREE_SUM
from tests.view.pages import parsed, sum_view, words_of


def view_of(source, grid, block, *args, shared_bytes=0, **options):
    return (
        kl.compile(source).launch(grid, block, shared_bytes=shared_bytes).inspect(*args, run=False, **options)
    )


def cuda_view(body, block=8, **options):
    source = f"__global__ void k(float* y) {{ int t = threadIdx.x;\n{body} }}"
    return view_of(source, 1, block, np.zeros(block, "f4"), **options)


def piece(view, key):
    return timeline_piece(view.study, [key])[key]


def panel_of(view, room=math.inf):
    view.compute("timeline")
    return parsed(page.fragment(timeline_panel(view.study, room)))


def layout_of(view):
    return json.loads(panel_of(view).select_one(".kl-timeline")["data-layout"])


def shown(view, position):
    """Each array's exact values after a step, by name."""
    names = [field["name"] for field in layout_of(view)["fields"]]
    return {
        names[card["field"]]: [
            text
            for page in range(len(card["starts"]))
            for text in piece(view, f"values {position} {card['field']} {page}")["texts"]
        ]
        for card in piece(view, f"step {position}")["cards"]
    }


def deeds(view, position, thread, page=0):
    events = piece(view, f"thread {position} {thread} {page}")["events"]
    return [(event["line"], event["verb"], *(event.get("texts") or event["names"])) for event in events]


def test_a_tree_sum_of_1024_shows_its_partial_sums():
    x = np.arange(1024, dtype="f4") % 7
    view = view_of(TREE_SUM.replace("(32,", "(1024,").replace("16", "512"), 1, 1024, np.zeros(1, "f4"), x)
    assert shown(view, 2)["part"][:256] == [str(int(total)) for total in (x * x).reshape(4, 256).sum(0)]
    flow = piece(view, "flow 0")
    assert f">{int(x @ x)}<" in flow["svg"]
    assert [row[5] for row in flow["rows"].values()] == [1024] * 6 + [16] * 5
    assert deeds(view, 1, 3) == [(9, "reads", "9"), (9, "reads", "16"), (9, "writes", "25")]
    assert deeds(view, 10, 0)[-1] == (12, "atomic add", f"0 → {int(x @ x)}")


@pytest.mark.parametrize(
    ("declared", "halves", "fields", "firsts"),
    [("a[8], b[8]", "ab", [0, 1, 0, 1, 1], [0] * 5), ("s[2][8]", ["s[0]", "s[1]"], [0] * 5, [0, 8, 0, 8, 8])],
)
def test_the_flow_of_a_double_buffer_has_the_half_that_was_last_written(declared, halves, fields, firsts):
    a, b = halves
    rounds = "".join(
        f"{new}[t] = {old}[t] + (t < {d} ? 0 : {old}[t - {d}]); __syncthreads();"
        for old, new, d in ((a, b, 1), (b, a, 2), (a, b, 4))
    )
    body = f"__shared__ float {declared}; {a}[t] = 11; __syncthreads(); {rounds} y[t] = {b}[t];"
    flow = piece(cuda_view(body), "flow 0")
    assert [*flow["fields"].values()] == fields and [row[6] for row in flow["rows"].values()] == firsts
    assert [flow["svg"].count(f">{total}<") for total in (22, 44, 88)] == [10, 7, 2]


def test_a_large_tile_has_its_values_in_a_step_that_only_reads_it():
    view = cuda_view(
        "__shared__ float s[12288];"
        'for (int i = t; i < 12000; i += 256) s[i] = i == 7777 ? nanf("") : i;'
        "__syncthreads(); y[t] = s[9000 + t];",
        256,
    )
    values, card = shown(view, 1)["s"], piece(view, "step 1")["cards"][0]
    assert (values[0], values[7777], values[11999], values[12000]) == ("0", "nan", "11999", "never written")
    assert card["focus"] == 9000 and card["about"].endswith("from 0 to 11,999; 1 NaN")
    assert 'class="kl-i-error"' in card["svg"]


def test_structs_and_a_pool_show_each_member_and_each_type():
    view = cuda_view(
        "struct P { float x; bool on; short h[2]; }; __shared__ P s[2]; extern __shared__ float pool[];"
        "s[t].x = t + 0.5f; s[t].on = t; s[t].h[t] = 7; pool[t] = 1; ((int*)pool)[2] = 3;"
        "y[t] = ((int*)pool)[0];",
        2,
        shared_bytes=16,
    )
    never, other = "never written", "used as another type"
    assert shown(view, 0) == {
        "s.x": ["0.5", "1.5"],
        "s.on": ["False", "True"],
        "s.h": ["7", never, never, "7"],
        "pool": ["1", "1", other, never],
        "pool (int32)": [str(0x3F800000), other, "3", never],
        "y": [str(np.float32(0x3F800000)).removesuffix(".0")] * 2,
    }
    assert layout_of(view)["fields"][2]["pattern"] == "s[#].h[#]"


def test_arrays_are_named_as_the_source_names_them():
    view = cuda_view("__shared__ int n; __shared__ union { float f[2]; int i[2]; } u; n = 3; u.i[1] = n;", 1)
    assert [field["pattern"] for field in layout_of(view)["fields"]] == ["n", "u.f[#]", "u.i[#]"]
    assert [event["field"] for event in piece(view, "step 0")["events"]] == [0, 0, 2]
    assert shown(view, 0)["u.i"] == ["never written", "3"] and shown(view, 0)["n"] == ["3"]
    source = "def k(y):\n    s = cuda.shared.array(0, float32)\n    s[1] = 2"
    assert shown(view_of(source, 1, 1, np.zeros(1), shared_bytes=8), 0) == {"s": ["never written", "2"]}


@pytest.mark.parametrize(
    ("dtype", "value", "text"), [("complex64", "1 + 2j", "1+2j"), ("float16", "0.1", "0.1")]
)
def test_other_types_of_shared_memory(dtype, value, text):
    source = f"def k(y):\n    s = cuda.shared.array(2, {dtype})\n    s[0] = {value}\n    y[0] = s[0]"
    view = view_of(source, 1, 1, np.zeros(1, dtype))
    assert shown(view, 0) == {"s": [text, "never written"], "y": [text]}


def test_a_thread_is_followed_through_more_accesses_than_a_step_keeps(monkeypatch):
    monkeypatch.setattr(trace, "MOST_ACCESSES_A_STEP", 20)
    view = cuda_view("for (int k = 0; k < 300; ++k) y[t] = k + t;\ny[8 + t] = 0;")
    assert "Only 21 of this step's 301" in piece(view, "step 0")["remarks"]
    assert shown(view, 0)["y"] == ["written too often to keep"] * 8
    assert piece(view, "thread 0 2 1")["total"] == 301
    assert deeds(view, 0, 2, 1)[-2:] == [(2, "writes", "301"), (3, "fails to write", "y[10]: out of bounds")]


def test_lanes_that_are_out_of_range_or_absent():
    view = cuda_view("if (t < 40) y[t] = __shfl_down_sync(t < 32 ? ~0u : 0xff, t, 4, 16);", 64)
    first, second = (piece(view, f"lanes 0 {warp}")["rounds"][0] for warp in (0, 1))
    assert first[3][:4] == [3, "3", 7, "7"]
    assert "gets 13, as lane 17 is outside its group of 16" in first[13][4]
    assert len(second) == 8
    assert "gets undefined, as lane 9 is not in the mask; mask 0x000000ff" in second[5][4]


@pytest.mark.parametrize(("kind", "answer"), [("count", "14"), ("and", "False"), ("or", "True")])
@pytest.mark.parametrize("schedule", [None, 1])
def test_the_vote_of_a_barrier_is_a_step(kind, answer, schedule):
    view = cuda_view(f"y[t] = 1;\ny[t] = __syncthreads_{kind}(t % 3 == 0);", 40)
    view.study.run.simulate(schedule)
    step = piece(view, "step 1")
    assert step["title"] == f"Step 2 of 3, syncthreads_{kind} on line 3: true in 14 of 40 threads"
    lanes = piece(view, "lanes 1 1")["rounds"][1]
    assert [lane[1] for lane in lanes] == [*"01001001"] and "votes false" in step["legend"]
    assert lanes[1][4] == f"(lane 1) gives 1 and gets {answer}"


def test_a_step_names_each_barrier_that_threads_wait_at():
    view = cuda_view("if (t < 3) __syncthreads();\nelse __syncthreads();")
    assert "up to the barriers on lines 2 and 3" in piece(view, "step 0")["title"]


def test_threads_whose_access_fails_are_marked_even_after_a_long_loop(monkeypatch):
    monkeypatch.setattr(trace, "MOST_ACCESSES_A_STEP", 3)
    step = piece(cuda_view("float a = 0; for (int k = 0; k < 9; ++k) a += y[k];\ny[t] = a;"), "step 0")
    assert "an access fails" in step["legend"] and "kl-i-error-bold" in step["threads"]["svg"]


def test_only_a_kernel_with_atomics_is_told_of_their_order():
    for line, is_told in (("cuda.cg.this_grid().sync()", False), ("cuda.atomic.add(y, 0, 1)", True)):
        view = kl.compile(f"def k(y):\n    {line}")[2, 1].inspect(np.zeros(1, "i4"))
        assert ("Atomics" in words_of(panel_of(view))) == is_told


@pytest.mark.parametrize(("dtype", "unit"), [("uint8", 1), ("float32", 1 / 255)])
def test_a_tile_of_an_image_and_the_part_that_it_came_from_are_in_colour(dtype, unit):
    source = f"""def k(image):
    tile = cuda.shared.array((18, 18, 3), {dtype})
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    for c in range(3):
        tile[y, x, c] = image[40 + y, 70 + x, c]"""
    image = np.random.default_rng(0).integers(0, 256, (75, 100, 3))
    cards = piece(view_of(source, 1, (18, 17), (image * unit).astype(dtype)), "step 0")["cards"]
    tile, part = (
        np.array(Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]*)', card["svg"])[1]))))
        for card in cards
    )
    assert (tile[:17, :, :3] == image[40:57, 70:88]).all() and (part == tile[:17]).all()
    assert (tile[:17, :, 3] == 255).all() and (tile[17, :, 3] == 0).all()


def test_a_tile_of_cooperative_groups_reduces_in_rounds():
    source = """#include <cooperative_groups.h>
    namespace cg = cooperative_groups;
    __global__ void k(float* y) {
        auto tile = cg::tiled_partition<8>(cg::this_thread_block());
        float v = threadIdx.x;
        for (int d = 4; d; d /= 2) v += tile.shfl_down(v, d);
        y[threadIdx.x] = v; }"""
    view = view_of(source, 1, 16, np.zeros(16, "f4"), show="timeline")
    assert "Step 2 of 4 (d = 2), round 2 of 3, shfl_down on line 6: 16 of 16 threads active" in str(view)
    assert piece(view, "lanes 0 0")["rounds"][2][8][:4] == [8, "44", 9, "48"]


@pytest.mark.parametrize(
    ("shape", "label", "second"), [((18, 18, 3), "[:, :, 2]", 1), ((3, 5, 8), "[2, :, :]", 40)]
)
def test_three_axes_are_planes_with_their_own_indices(shape, label, second):
    source = f"def k(y):\n    s = cuda.shared.array({shape}, float32)\n    s[1, 2, 2] = y[0]"
    (card, _) = piece(view_of(source, 1, 1, np.zeros(1, "f4")), "step 0")["cards"]
    assert f">{label}<" in card["svg"]
    assert [region[6] for region in card["regions"]] == [0, second, 2 * second]


def test_the_timeline_has_the_values_of_the_result_under_each_schedule():
    source = "def k(y):\n    t = cuda.threadIdx.x\n    y[t] += y[(t + 1) % 8] + 1"
    answers = set()
    for schedule in range(4):
        view = view_of(source, 1, 8, np.arange(8, dtype="i4"))
        view.study.run.simulate(schedule)
        assert shown(view, 0)["y"] == [str(value) for value in view.outputs["y"]]
        assert f"under schedule {schedule}" in words_of(panel_of(view))
        answers.add(view.outputs["y"].tobytes())
    assert len(answers) > 1


def test_it_opens_on_the_step_and_the_thread_of_a_finding():
    view = sum_view(RACY_SUM, run=False)
    site = view.report.errors[0].witness.second.site
    layout = layout_of(view)
    assert view.compute("timeline").steps[layout["step"]].variables == dict(site.iterations[-1].variables)
    assert layout["thread"] == site.thread.rank and "`race`" in view.study.timelines.opening.why


def opening(source, grid, block, args, pick, expected):
    view = view_of(source, grid, block, *args)
    view.study.run.expectations = [Expectation("it", expected, pick)]
    view.study.run.simulate()
    return view.study.timelines.opening


@pytest.mark.parametrize(
    "pick", [lambda a: a[0], lambda a: a[0][::-1][200:], lambda a: a[0][700], lambda a: a[0][[3, 700]]]
)
def test_it_opens_on_who_wrote_the_first_wrong_element(pick):
    x = np.arange(1000, dtype="f4")
    expected = x * x
    expected[700] = 0
    found = opening(SQUARE_CUDA, 4, 256, (0 * x, x, 1000), pick, pick([expected]))
    assert (found.block, found.moment.rank) == (2, 188) and "thread 188 writes `y[700]`" in found.why


def test_it_says_when_no_one_thread_wrote_what_is_wrong():
    x = np.ones(1000, "f4")
    unwritten = opening(SQUARE_CUDA, 4, 256, (0 * x, x, 600), lambda a: a[0], x)
    assert unwritten.why.startswith("No thread writes `y[600]`") and unwritten.block == 2
    for pick in (lambda a: a[0].sum(), lambda a: a[0].max()):
        assert "no one element" in opening(SQUARE_CUDA, 4, 256, (0 * x, x, 1000), pick, -1).why
    added = opening(TREE_SUM, 3, 32, (np.zeros(1, "f4"), x), lambda a: a[0], 0)
    assert "the last of 3 blocks" in added.why and "atomically" in added.why


def test_the_writer_in_a_large_launch_is_found_among_a_few_blocks(monkeypatch):
    a, started = np.zeros((1024, 2048), "f4"), []
    bound = kl.compile(TRANSPOSE)[(128, 64), (16, 16)].bind(a.T.copy(), a)
    monkeypatch.setattr(writers._Search, "begin", lambda _, batch: started.extend(batch.blocks))
    writer = writers.writers_of(
        trace.Execution(bound.program, bound.geometry, bound.values), 0, (1500, 700)
    ).last
    assert (writer.block, writer.moment.rank) == (700 // 16 * 128 + 1500 // 16, 1500 % 16 * 16 + 700 % 16)
    assert len(started) < 16


def test_the_saved_form_is_small_whole_and_readable_with_no_script():
    saved = panel_of(sum_view(run=False, block=1), 1)
    pieces = json.loads(zlib.decompress(base64.b64decode(saved.select_one(".kl-timeline")["data-pieces"])))
    assert len(str(saved)) < 12_000 and {"flow 0", *(f"step {n}" for n in range(6))} <= pieces.keys()
    assert [words_of(step).split(": ")[1].split()[0] for step in saved.select("li")] == [
        "32",
        "16",
        "8",
        "4",
        "2",
        "1",
    ]
    assert words_of(saved.select("li")[-1]).endswith("part[0] = 193")


def test_the_saved_form_says_which_steps_it_lacks():
    view = cuda_view("for (int k = 0; k < 99; ++k) { y[t] = k; __syncthreads(); }")
    assert "Steps 49 to 100 are not in this saved copy" in words_of(panel_of(view, 1))
    assert "saved copy" not in words_of(panel_of(view)) and deeds(view, 98, 0) == [(2, "writes", "98")]
