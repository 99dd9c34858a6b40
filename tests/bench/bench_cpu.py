"""The CPU back end, a plain launch and the raiser, beside PoCL, hand-written JAX and Numba.

Every result is verified before it is timed. For tuning: --table cpu --rounds 3 --no-check NAME ...
"""

import argparse
import importlib.util
import os
import re
import sys
import tempfile
from pathlib import Path

from tests.bench.table import Table, first_failure, least, ratio, scaled
from tests.bench.worker import Failure, Worker
from tests.samples import WORKLOAD_FOLDER, workload_at

MEASUREMENTS = "tests.bench.cpu_measurements"
LANGUAGES = {"python": "PYTHON", "cuda": "CUDA"}
POCL_FORMS = ("PoCL", "PoCL by warps")


def _declared(path, name, default):
    try:
        return getattr(workload_at(path), name, default)
    except Exception:  # The worker meets the same error, and reports it in the workload's row.
        return default


class Comparison:
    """One of our ways to run a kernel, over the best of some peers."""

    def __init__(self, title, ours, peers, mean=None, worst=None, only_irregular=False):
        self.title, self.ours, self.peers, self.targets = title, ours, peers, (mean, worst)
        self.only_irregular = only_irregular

    def covers(self, path):
        return not self.only_irregular or _declared(path, "IRREGULAR", False)

    def counts(self, path):
        """Tensors cannot express a lock, or an atomic whose result is used."""
        uses_result = r"([=(\[,!&|+?:]|return)\s*atomic[A-Z]"
        return self.ours != "jit" or not re.search(uses_result, _declared(path, "CUDA", ""))


COMPARISONS = {
    "cpu": Comparison('"cpu" over PoCL', "cpu", ["PoCL"], 0.4, 1.5),
    "plain": Comparison("A plain launch over the better of PoCL and JAX", "plain", ["PoCL", "JAX"], 0.8, 2.5),
    "irregular": Comparison("The same on irregular kernels", "plain", ["PoCL", "JAX"], 0.7, 1.5, True),
    "jit": Comparison("jit(as_jax()) over JAX", "jit", ["JAX"], 1.25, 4),
    "numba": Comparison("A plain launch over parallel Numba", "plain", ["Numba"], only_irregular=True),
}


def _has_pocl():
    try:
        import pyopencl as cl
    except ImportError:
        return False
    try:
        return any("Portable Computing Language" in platform.name for platform in cl.get_platforms())
    except cl.Error:
        return False


def present_peers():
    return {
        peer
        for peer, present in (
            ("JAX", True),
            ("PoCL", _has_pocl()),
            ("Numba", importlib.util.find_spec("numba")),
        )
        if present
    }


def entrants_of(ours, peers, options):
    forms = [
        form for peer in peers if peer in options.peers for form in (POCL_FORMS if peer == "PoCL" else [peer])
    ]
    return [(form, None) for form in forms] + [(ours, LANGUAGES[each]) for each in options.languages]


def side_by_side(worker, path, entrants, options, *extra):
    """Seconds by entrant. If one takes the worker down, the rest are timed again without it."""
    lost = {}
    while remaining := [entrant for entrant in entrants if entrant not in lost]:
        times = worker.call(MEASUREMENTS, "repeated", path, remaining, options, *extra)
        if not isinstance(times, Failure):
            return times | lost
        lost |= dict.fromkeys([worker.last_step] if worker.last_step else remaining, times)
    return lost


def time_of(peer, times):
    return least(*(times.get((form, None)) for form in (POCL_FORMS if peer == "PoCL" else [peer])))


def compare(comparisons, paths, options):
    """The first table is printed as it is measured, and the rest from the same rounds."""
    measured, summaries = {}, []
    with Worker(options.timeout) as worker:

        def times_of(path):
            if path not in measured:
                wanted = (entrants_of(c.ours, c.peers, options) for c in comparisons if c.covers(path))
                entrants = list(dict.fromkeys(entrant for each in wanted for entrant in each))
                measured[path] = side_by_side(worker, path, entrants, options)
            return measured[path]

        for comparison in comparisons:
            peers = [peer for peer in comparison.peers if peer in options.peers]
            columns = [*(f"{name} ms" for name in (*peers, *options.languages)), *options.languages]
            absent = "".join(f", without {peer}" for peer in comparison.peers if peer not in peers)
            title = comparison.title.replace('"cpu"', f'"{options.backend}"') + absent
            table = Table(title, columns, *comparison.targets)
            for path in filter(comparison.covers, paths):
                times = times_of(path)
                theirs = [time_of(peer, times) for peer in peers]
                ours = {each: times[comparison.ours, LANGUAGES[each]] for each in options.languages}
                ratios = {each: ratio(time, least(*theirs)) for each, time in ours.items()}
                milliseconds = [scaled(time, 1e3) for time in (*theirs, *ours.values())]
                table.row(path.stem, milliseconds, ratios, comparison.counts(path))
            summaries.append(table.finish())
    return summaries


def in_fresh_process(options, function, *args):
    with Worker(options.timeout) as worker:
        return worker.call(MEASUREMENTS, function, *args)


def cold(paths, options):
    imports = "with the imports that a launch makes" if options.lazy_imports else "without imports"
    title = f'Source to first result in a fresh process, "auto" over "xla", {imports}'
    columns = [f"{backend} ms" for _ in options.languages for backend in ("xla", "auto")]
    table = Table(title, [*columns, *options.languages], 0.5, 1)
    for path in paths:
        figures, ratios = [], {}
        for each in options.languages:
            xla, auto = (
                in_fresh_process(options, "first_result", path, LANGUAGES[each], backend, options)
                for backend in ("xla", "auto")
            )
            figures += [scaled(xla, 1e3), scaled(auto, 1e3)]
            ratios[each] = ratio(auto, xla)
        table.row(path.stem, figures, ratios)
    return table.finish()


def tiny(_, options):
    entrants = entrants_of("cpu", ["JAX", "PoCL"], options) + entrants_of("plain", [], options)
    with Worker(options.timeout) as worker:
        times = side_by_side(worker, WORKLOAD_FOLDER / "square.py", entrants, options, "test", 500)
    figures = []
    for (kind, language), time in times.items():
        name = " ".join(filter(None, [f'"{options.backend}"' if kind == "cpu" else kind, language])).replace(
            "PYTHON", "Python"
        )
        figures.append(f"{name} {time if isinstance(time, Failure) else format(1e6 * time, '.1f')}")
    summary = f"A repeated launch on 1,000 elements, in µs (aim 20): {', '.join(figures)}"
    print(f"\n{summary}", flush=True)
    return summary


def cores(paths, options):
    if not hasattr(os, "sched_setaffinity"):
        return "Speed-up with cores: skipped, as this system cannot pin a process"
    count, entrants = len(os.sched_getaffinity(0)), entrants_of("cpu", [], options)
    columns = [f"on {n}, ms" for _ in options.languages for n in (1, count)]
    title = f'Speed-up of "{options.backend}" from 1 core to {count}'
    table = Table(title, [*columns, *options.languages], highest_is_worst=False)
    with Worker(options.timeout, cores=1) as pinned, Worker(options.timeout) as free:
        for path in paths:
            one, every = (side_by_side(worker, path, entrants, options) for worker in (pinned, free))
            figures = [scaled(times[entrant], 1e3) for entrant in entrants for times in (one, every)]
            ratios = [ratio(one[entrant], every[entrant]) for entrant in entrants]
            table.row(path.stem, figures, dict(zip(options.languages, ratios, strict=True)))
    return table.finish()


def memory(paths, options):
    if sys.platform != "linux":
        return "Peak memory: skipped, as it needs Linux"
    title = f'Peak extra memory of a repeated "{options.backend}" launch, in % of its arguments'
    columns = [f"{which} MB" for _ in options.languages for which in ("first", "again")]
    table = Table(title, ["args MB", *columns, *options.languages], worst=10)
    for path in paths:
        sizes, figures, ratios = [], [], {}
        for each in options.languages:
            found = in_fresh_process(options, "extra_memory", path, LANGUAGES[each], options)
            size, first, again = [found] * 3 if first_failure(found) else [n / 1e6 for n in found]
            sizes.append(size)
            figures += [first, again]
            ratios[each] = scaled(ratio(again, size), 100)
        table.row(path.stem, [least(*sizes), *figures], ratios)
    return table.finish()


REPORTS = {report.__name__: report for report in (cold, tiny, cores, memory)}


def parse():
    tables = [*COMPARISONS, *REPORTS]
    parser = argparse.ArgumentParser(prog="python -m tests.bench.bench_cpu", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="workloads; all by default")
    add("--table", action="append", choices=tables, help="may be repeated; all by default")
    add("--language", action="append", choices=LANGUAGES, help="both by default")
    add("--folder", type=Path, default=WORKLOAD_FOLDER, help="where the workloads are")
    add("--rounds", type=int, default=9)
    add("--timeout", type=float, default=60, help="seconds for one compilation or call")
    add("--backend", default="cpu", help='a back end to put in the place of "cpu"')
    add("--no-check", dest="check", action="store_false", help='launch "cpu" with check=False')
    add("--cold-size", choices=["test", "cpu"], default="test", help="the size of a first launch")
    add("--lazy-imports", action="store_true", help="count the imports that a first launch makes")
    options = parser.parse_args()
    options.tables, options.languages = options.table or tables, options.language or list(LANGUAGES)
    found = {path.stem: path for path in sorted(options.folder.absolute().rglob("[!_]*.py"))}
    if unknown := [name for name in options.names if name not in found]:
        parser.error(f"{options.folder} has no workload {', '.join(unknown)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options, [found[name] for name in options.names or found]


def main():
    options, paths = parse()
    # Numba's idle threads would spin through the next contender's turn.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    options.peers = present_peers()
    with tempfile.TemporaryDirectory() as options.cache:
        comparisons = [each for name, each in COMPARISONS.items() if name in options.tables]
        summaries = compare(comparisons, paths, options)
        summaries += [report(paths, options) for name, report in REPORTS.items() if name in options.tables]
    if len(options.tables) > 1:
        print("\nSummary", *summaries, sep="\n")


if __name__ == "__main__":
    main()
