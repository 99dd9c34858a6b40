"""Derives the constants of ``kraise_lab.hardware`` from the recorded microbenchmarks, and prints them."""

import json

from tests.bench.microbenchmarks import RECORDED

MEGAHERTZ, MULTIPROCESSORS, BANDWIDTH = 1980, 132, 3350e9
TABLES = {"FLOAT32": "float", "FLOAT64": "double", "INTEGERS": "int", "LONG_INTEGERS": "long long"}
_ONE_INSTRUCTION = ("none", "mul", "fmin", "popc", "cast")


def constants(path=RECORDED):
    times = json.loads(path.read_text())["microseconds"]
    launch = times["empty, 1 x 32"]

    def cycles(name, power):
        return (times[name] - launch) * MEGAHERTZ / 2**power

    def busy(name, power):
        return cycles(name, power) * MULTIPROCESSORS

    def in_bytes(name, power):
        """What a copy would have moved in the time of one access."""
        return (times[name] - launch) / (times["copy4, 1 GB"] - launch) * 2**31 / 2**power

    step = json.loads(path.read_text())["functions"]["none float"][-1] * MEGAHERTZ / 1000
    alone, together = (busy(f"2^26 writes of 8 MB, stride {stride}", 26) for stride in (32, 8))
    one, all = (busy(f"2^20 warps add_shared<float>, {ways}-way", 20) for ways in (1, 32))
    missed = times["2^26 random reads of 64 MB"] / times["2^26 random reads of 1024 MB"]
    return {
        "LAUNCH_SECONDS": launch / 1e6,
        "DRAM_SHARE": 2**31 / (times["copy4, 1 GB"] - launch) * 1e6 / BANDWIDTH,
        "L2_SHARE": (1 - missed) * 64 / 50,
        "SCATTERED_READ_BYTES": in_bytes("2^26 random reads of 1024 MB", 26),
        "SCATTERED_WRITE_BYTES": in_bytes("2^26 random writes of 1024 MB", 26),
        "BLOCK_CYCLES": busy("empty, 1048576 x 256", 20),
        "L2_READ_CYCLES": busy("2^28 reads of 8 MB, stride 8", 28),
        "L2_REQUEST_CYCLES": busy("2^26 random reads of 8 MB", 26),
        "L2_WRITE_CYCLES": (4 * together - alone) / 3,
        "L1_TAG_CYCLES": busy("2^25 warp reads of L1, stride 33", 25) / 32,
        "BARRIER_CYCLES": busy("2^25 warp barriers", 25),
        "CONSTANT_CYCLES": busy("2^25 warp reads of constants, 32-way", 25) / 32,
        "ATOMIC_CYCLES": busy("2^24 int adds to 1048576 bins, stride 1", 24),
        "SWAP_CYCLES": one,
        "RETRY_CYCLES": (all - one) / 31,
        "ARITHMETIC_LATENCY": step,
        "BRANCH_LATENCY": cycles("2^14 trips of a loop", 14) - 2 * step,
        "BARRIER_LATENCY": cycles("2^14 barriers of 32 threads", 14),
        "SHARED_LATENCY": cycles("2^14 dependent reads of shared", 14),
        **{
            f"{level}_LATENCY": cycles(f"2^14 dependent reads of {level}", 14) - 2 * step
            for level in ("L1", "L2", "DRAM")
        },
        "ATOMIC_LATENCY": cycles("2^14 dependent atomics", 14),
        "BLOCK_LATENCY": cycles("copy, 1 kB", 0),
        "SLICE_TURN": cycles("2^24 int adds to 1 bins, stride 1", 24),
        "FLOAT_TURN": cycles("2^24 float adds to 1 bins, stride 1", 24),
    }


def tables(path=RECORDED):
    """Each function's price, less that of the step that feeds it."""
    rows = json.loads(path.read_text())["functions"]
    found = {table: {} for table in TABLES}
    for table, type in TABLES.items():
        for key, row in rows.items():
            name, _, own = key.partition(" ")
            if own == type and name not in _ONE_INSTRUCTION:
                *counts, nanoseconds = (a - b for a, b in zip(row, rows[f"none {type}"], strict=True))
                found[table][name] = (*map(round, counts), round(nanoseconds * MEGAHERTZ / 1000))
    return found


if __name__ == "__main__":
    for name, value in constants().items():
        print(f"{name} = {value:.3g}")
    for name, table in tables().items():
        print(f"{name} = {{", *(f'    "{key}": Price{row},' for key, row in table.items()), "}", sep="\n")
