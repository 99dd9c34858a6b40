"""How fast each GPU is: its published figures, and what microbenchmarks measured on an H100.

``python -m tests.bench.calibration`` derives the measured ones. Other cards are taken to reach the same
shares of their peaks, and to need as many cycles.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from kraise_lab.errors import LaunchError
from kraise_lab.hardware.gpus import GPUS, KB, Gpu, find_gpu


@dataclass(frozen=True)
class Speed:
    clock: float
    """Cycles a second, at the boost clock."""
    bandwidth: float
    """Bytes a second, of main memory."""
    l2_bytes: int
    l1_bytes: int
    """Of one multiprocessor, with its shared memory."""
    float32_lanes: int
    float64_lanes: int
    """The results that a multiprocessor gives in a cycle."""


SPEEDS = {
    name: Speed(megahertz * 1e6, gigabytes * 1e9, l2 * KB * KB, l1 * KB, single, double)
    for name, megahertz, gigabytes, l2, l1, single, double in [
        ("V100", 1530, 900, 6, 128, 64, 32),
        ("T4", 1590, 320, 4, 96, 64, 2),
        ("A100", 1410, 2039, 40, 192, 64, 32),
        ("A10", 1695, 600, 6, 128, 128, 2),
        ("RTX 3090", 1695, 936, 6, 128, 128, 2),
        ("L4", 2040, 300, 48, 128, 128, 2),
        ("L40S", 2520, 864, 96, 128, 128, 2),
        ("RTX 4090", 2520, 1008, 72, 128, 128, 2),
        ("H100", 1980, 3350, 50, 256, 128, 64),
        ("H200", 1980, 4800, 50, 256, 128, 64),
        ("B200", 1965, 8000, 126, 256, 128, 64),
        ("RTX 5090", 2410, 1792, 96, 128, 128, 2),
    ]
}

SCHEDULERS = 4
"""Each issues one instruction of one warp in a cycle."""
INTEGER_LANES, SPECIAL_LANES = 64, 16

LAUNCH_SECONDS = 3.1e-6
DRAM_SHARE = 0.91
"""Of the published bandwidth."""
L2_SHARE = 0.5
"""Of its size, which holds what every multiprocessor reads."""
SCATTERED_READ_BYTES, SCATTERED_WRITE_BYTES = 93, 220
"""What main memory could have streamed in the time of one lone sector."""

# The cycles for which one multiprocessor is busy.
BLOCK_CYCLES = 157
L2_READ_CYCLES, L2_WRITE_CYCLES = 0.96, 2.05
"""For a sector."""
L2_REQUEST_CYCLES, L1_TAG_CYCLES = 1.9, 0.25
"""For a line."""
BARRIER_CYCLES, CONSTANT_CYCLES = 2, 2
ATOMIC_CYCLES = 2.9
"""For each turn at a sector of global memory."""
SWAP_CYCLES, RETRY_CYCLES = 13, 3.6
"""For an atomic on shared memory that is a loop round a swap, and for each further lane on one address."""

# The cycles for which one warp waits.
BLOCK_LATENCY = 440
ARITHMETIC_LATENCY, BRANCH_LATENCY, BARRIER_LATENCY = 4.2, 23, 15
SHARED_LATENCY, L1_LATENCY, L2_LATENCY, DRAM_LATENCY, ATOMIC_LATENCY = 29, 38, 280, 690, 490
SLICE_TURN, FLOAT_TURN = 1.45, 3.5
"""From one atomic to the next: in one slice of the L2 cache, and on one sector of floats."""


def speed_of(gpu: Gpu) -> Speed:
    """This machine's own GPU goes by the name that its driver gives it."""
    with suppress(LaunchError):
        gpu = find_gpu(gpu.name)
    if gpu.name not in SPEEDS:
        alike = [card.name for card in GPUS.values() if card.capability == gpu.capability]
        raise LaunchError(
            f"the speed of {gpu.name} is not known, so there is no estimate for it",
            hint=f"name a card, such as {' or '.join(alike)}"
            if alike
            else f"choose from {', '.join(SPEEDS)}",
        )
    return SPEEDS[gpu.name]
