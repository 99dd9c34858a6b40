"""Each solution passes. Each starter, and a typical wrong answer, fails for the reason that it should."""

import pytest

from kraise_lab.course import catalogue, cells, grade, last_grade
from tests.course.answers import ANSWERS
from tests.course.lessons import SOLUTIONS, STARTERS, code_cells

EXERCISES = catalogue.built_in()

STARTER_FAILS = {
    "scale": ("out-of-bounds", 1),
    "accumulate": ("result", 65),
    "invert": ("result", (8, 16)),
    "count_above": ("race", 7),
    "keep_positive": ("race", 3),
    "reverse_blocks": ("uninitialized-read", 1),
    "smooth": ("budget", 5),
    "histogram": ("budget", 17),
    "block_max": ("race", 1),
    "odd_block_sum": ("result", 3),
    "relative": ("exit-before-barrier", 1),
    "ranks": ("uninitialized-read", 1),
    "warp_sums": ("warp-mask", 1),
    "count_even": ("budget", 9),
    "partial_sums": ("race", 1),
    "mean": ("race", 33),
    "half_sums": ("result", (3, 40)),
    "repeatable_sum": ("judge", 19),
    "scan": ("race", 1),
    "matmul": ("out-of-bounds", (1, 1, 1)),
    "halve": ("budget", 65),
    "transpose": ("budget", (32, 32)),
    "ragged_sums": ("judge", (1, 9)),
    "growth": ("judge", 2),
    "sum_of_squares": ("uninitialized-read", (1, 32)),
}

# The exercise, an edit of its solution, why the result fails, and at what size.
WRONG_ANSWERS = [
    ("scale", "i < x.size", "i <= x.size", "out-of-bounds", 1),
    ("scale", "y[i] =", "y[i] +=", "result", 1),
    ("scale", "i = cuda.grid(1)", "i = min(cuda.grid(1), x.size - 1)", "same-value-race", 1),
    ("accumulate", "gridDim.x * blockDim.x", "blockDim.x", "race", 33),
    ("invert", " and ", " or ", "out-of-bounds", (1, 1)),
    ("count_above", "> threshold", ">= threshold", "result", 7),
    ("count_above", "> threshold", "> 3", "result", 7),
    ("keep_positive", "> 0", ">= 1", "result", 8),
    ("keep_positive", "atomicAdd(count, 1)", "(*count)++", "race", 3),
    ("keep_positive", "out[slot]", "out[i]", "judge", 8),
    ("reverse_blocks", "__syncthreads();", "", "race", 2),
    ("reverse_blocks", "n - start)", "n)", "out-of-bounds", 65),
    ("smooth", "x[i - 1] if i > 0 else 0", "x[i - 1]", "negative-index", 1),
    ("smooth", "x[i + 1] if i + 1 < x.size else 0", "0", "result", 33),
    ("histogram", "__syncthreads();  // cleared", "", "race", 1),
    ("histogram", "if (t < 16) own[t] = 0;", "", "uninitialized-read", 1),
    ("block_max", "-math.inf", "0", "result", 1),
    ("block_max", "-math.inf", "-1e30", "result", 300),
    ("block_max", "i < x.size", "i < x.size and t != 31", "result", 4100),
    ("block_max", "= part[0]", "= block_reduce(part[0], 'max')", "banned", None),
    ("odd_block_sum", "t + half < live", "t < half", "uninitialized-read", 3),
    ("odd_block_sum", "part[t] += part[t + half]", "atomicAdd_block(part, 1)", "banned", None),
    ("odd_block_sum", "part[t] += part[t + half]", "\n#define ADD atomicAdd\nADD(part, 1)", "banned", None),
    ("relative", "__syncthreads();", "if (i < n) __syncthreads();", "exit-before-barrier", 1),
    ("ranks", "        cuda.syncthreads()\n    if i", "    if i", "race", 33),
    ("warp_sums", " && i < n", "", "out-of-bounds", 1),
    ("warp_sums", "float v", "int v", "result", 1),
    ("count_even", "cuda.laneid", "cuda.threadIdx.x", "result", 33),
    ("partial_sums", "] = total", "] += total", "judge", 1),
    ("mean", "__threadfence();  // publish", "", "race", 33),
    ("mean", "__threadfence();  // observe", "", "race", 33),
    ("half_sums", "float32(0)", "np.float16(0)", "result", (3, 40)),
    ("half_sums", "float32(0)", "0.0", "result", (3, 40)),
    ("repeatable_sum", "part[t] += part[t + s]", "atomicAdd(part, part[t + s])", "judge", 19),
    ("scan", "tile[t - 1] if t > 0 else 0", "tile[t]", "result", 1),
    ("matmul", "__syncthreads();  // used", "", "race", (8, 16, 8)),
    ("halve", "cuda.grid(1), x.size, cuda.gridsize(1)", "cuda.threadIdx.x, x.size, 32", "budget", 1),
    ("transpose", "[33]", "[32]", "budget", (3, 5)),
    ("transpose", "float tile", "int tile", "result", (1, 1)),
    ("ragged_sums", "c < length[r]", "c <= length[r]", "result", (1, 9)),
    ("growth", "1 + x[i] / 2", "1 + x[i]", "judge", 2),
    ("growth", "x[i] == 0", "fabsf(x[i]) < 0.4f", "result", 45),
    ("sum_of_squares", "if cuda.threadIdx.x == 0", "if i == 0", "result", (100, 32)),
]


def failure(result):
    return result.message.partition(":")[0] if result.reason == "finding" else result.reason, result.size


def test_every_exercise_is_in_its_lesson_and_in_these_tests():
    for number, exercises in catalogue.lessons().items():
        in_lesson = [cells.split(cell.source)[0] for cell in code_cells(number) if cell.is_exercise]
        assert in_lesson == [exercise.name for exercise in exercises]
    assert set(EXERCISES) == set(SOLUTIONS) == set(STARTER_FAILS) == {row[0] for row in WRONG_ANSWERS}
    tried = {(each.exercise, "__global__" in each.text, each.outcome == "right") for each in ANSWERS}
    assert all({(name, False, False), (name, True, False)} <= tried for name in EXERCISES)
    assert len(EXERCISES) >= 20 and all(len(each.hints) >= 2 and each.task for each in EXERCISES.values())


@pytest.mark.parametrize("name", EXERCISES)
@pytest.mark.parametrize("seed", [0, 2024])
def test_the_solution_passes(name, seed):
    result = grade(EXERCISES[name], SOLUTIONS[name], seed=seed)
    assert result.passed and not result.warnings, result


@pytest.mark.parametrize("name", EXERCISES)
def test_the_starter_fails_in_its_cell(name, notebook):
    notebook.run(STARTERS[name])
    assert failure(last_grade()) == STARTER_FAILS[name]
    assert f"{name}: {last_grade().headline}" in notebook.output


@pytest.mark.parametrize(("name", "old", "new", "why", "size"), WRONG_ANSWERS)
def test_a_typical_wrong_answer_fails(name, old, new, why, size):
    assert old in SOLUTIONS[name]
    assert failure(grade(EXERCISES[name], SOLUTIONS[name].replace(old, new))) == (why, size)


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: f"{answer.exercise}, {answer.label}")
def test_what_a_student_might_write_gets_its_due(answer):
    result = grade(EXERCISES[answer.exercise], answer.text)
    assert (failure(result)[0] or "right") == answer.outcome, result


def test_the_starter_of_ranks_is_right_on_whole_blocks_as_its_lesson_says():
    exercise = catalogue.Exercise("ranks", "", (32, 64), EXERCISES["ranks"].make_case)
    assert grade(exercise, cells.split(STARTERS["ranks"])[1]).passed


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        (
            "scale",
            """__global__ void k(int n, float factor, const float* x, float* y) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) y[i] = factor * x[i];
            }""",
        ),
        (
            "odd_block_sum",
            """__global__ void dynamic(float* out, const float* x) {
                extern __shared__ float part[];
                int t = threadIdx.x;
                part[t] = x[blockIdx.x * blockDim.x + t];
                for (int live = blockDim.x; live > 1; live /= 2) {
                    __syncthreads();
                    if (t < live / 2) part[t] += part[t + live / 2];
                    if (t == 0 && live % 2) part[0] += part[live - 1];
                }
                if (t == 0) out[blockIdx.x] = part[0];
            }""",
        ),
        (
            "histogram",
            """def one_thread_clears_and_adds(bins, x):
                own = cuda.shared.array(16, int32)
                i, first = cuda.grid(1), cuda.threadIdx.x == 0
                for b in range(16 * first):
                    own[b] = 0
                cuda.syncthreads()
                if i < x.size:
                    cuda.atomic.add(own, x[i], 1)
                cuda.syncthreads()
                for b in range(16 * first):
                    cuda.atomic.add(bins, b, own[b])""",
        ),
        (
            "relative",
            """def relative(x):
                i = cuda.grid(1)
                first = x[cuda.blockIdx.x * 64]
                cuda.syncthreads()
                if i < x.size:
                    x[i] -= first""",
        ),
        (
            "scan",
            """__global__ void up_and_down(int* y, const int* x, int n) {
                __shared__ int a[64];
                int t = threadIdx.x, i = blockIdx.x * 64 + t;
                a[t] = i < n ? x[i] : 0;
                for (int d = 1; d < 64; d *= 2) {
                    __syncthreads();
                    int right = 2 * d * (t + 1) - 1;
                    if (right < 64) a[right] += a[right - d];
                }
                if (t == 0) a[63] = 0;
                for (int d = 32; d > 0; d /= 2) {
                    __syncthreads();
                    int right = 2 * d * (t + 1) - 1;
                    if (right < 64) {
                        int left = a[right - d];
                        a[right - d] = a[right];
                        a[right] += left;
                    }
                }
                __syncthreads();
                if (i < n) y[i] = a[t];
            }""",
        ),
    ],
)
def test_an_answer_may_use_another_language_or_method(name, answer):
    assert grade(EXERCISES[name], answer).passed


def test_one_thread_may_not_do_all_the_work():
    answer = """def block_max(out, x):
        if cuda.threadIdx.x == 0:
            best = x[cuda.grid(1)]
            for i in range(cuda.grid(1), min(cuda.grid(1) + 64, x.size)):
                best = max(best, x[i])
            out[cuda.blockIdx.x] = best"""
    result = grade(EXERCISES["block_max"], answer)
    assert failure(result) == ("budget", 33) and "the busiest thread: 35" in result.message


@pytest.mark.parametrize(
    ("name", "parameters", "step"),
    [
        ("scale", "y, x, factor", "y[i] = factor * x[i]"),
        ("invert", "out, image", "for j in range(image.shape[1]): out[i, j] = 255 - image[i, j]"),
        ("count_above", "count, x, threshold", "count[0] += x[i] > threshold"),
        ("keep_positive", "out, count, x", "if x[i] > 0: out[count[0]] = x[i]; count[0] += 1"),
    ],
)
def test_a_serial_loop_is_no_way_round_a_guard_or_a_race(name, parameters, step):
    answer = f"""def serial({parameters}):
        if cuda.grid(2) == (0, 0):
            for i in range(len({"image" if name == "invert" else "x"})):
                {step}"""
    assert "Share the work among the threads" in grade(EXERCISES[name], answer).message
