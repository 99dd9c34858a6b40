"""A table of a benchmark, printed a row at a time. A figure that is missing says why."""

import statistics

from tests.bench.worker import Failure

WIDTH = 11


def first_failure(*values):
    return next((value for value in values if isinstance(value, Failure)), None)


def ratio(ours, theirs):
    if ours is None or theirs is None:
        return None
    return first_failure(ours, theirs) or ours / theirs


def scaled(value, factor):
    return value * factor if isinstance(value, float) else value


def least(*values):
    """The best of those that were measured, or else why none was."""
    return min((value for value in values if isinstance(value, float)), default=first_failure(*values))


def _cell(value):
    if isinstance(value, Failure):
        return value.split(":")[0]
    return "-" if value is None else f"{value:.2f}" if value < 1000 else f"{value:.0f}"


class Table:
    """`mean` and `worst` are the targets for the ratios. `highest_is_worst` is False for a speed-up."""

    def __init__(self, title, columns, mean=None, worst=None, highest_is_worst=True):
        self.title, self.targets, self._pick_worst = title, (mean, worst), max if highest_is_worst else min
        self._ratios, self._missing, self._reasons = {}, [], []
        print(f"\n{title}\n{'workload':20}" + "".join(f"{column:>{WIDTH}}" for column in columns))

    def row(self, name, figures, ratios, counted=True):
        """`ratios` is by language."""
        cells = [*figures, *ratios.values()]
        line = f"{name:20}" + "".join(f"{_cell(cell):>{WIDTH}}" for cell in cells)
        print(line + ("" if counted else "  not counted"), flush=True)
        self._reasons += dict.fromkeys(f"{name}: {cell}" for cell in cells if isinstance(cell, Failure))
        for language, value in ratios.items() if counted else ():
            if isinstance(value, Failure):
                self._missing.append(name)
            elif value is not None:
                self._ratios[f"{name}, {language}"] = value

    def finish(self):
        """Prints the summary, and returns it."""
        summary = f"{self.title}: {self._outcome()}"
        print(*self._reasons, summary, sep="\n", flush=True)
        return summary

    def _outcome(self):
        missing = f"; no figure for {', '.join(dict.fromkeys(self._missing))}" if self._missing else ""
        if not self._ratios:
            return f"nothing was measured{missing}"
        # A launch may need no memory at all, and zero has no logarithm.
        mean = statistics.geometric_mean(max(value, 1e-3) for value in self._ratios.values())
        case, worst = self._pick_worst(self._ratios.items(), key=lambda item: item[1])
        for_mean, for_worst = map(self._verdict, (mean, worst), self.targets)
        return f"geometric mean {mean:.2f}{for_mean}, worst {worst:.2f} on {case}{for_worst}{missing}"

    def _verdict(self, value, target):
        if target is None:
            return ""
        return f" (target {target:g}: {'met' if value <= target and not self._missing else 'MISSED'})"
