"""Seeded kernels that may or may not race: a few threads touch a few elements, with random synchronisation.

No address, branch or stored value depends on a racy read, and a thread that polls a flag waits for every
signal on it, so the verdict is the same under every schedule.
"""

from random import Random

import numpy as np

from tests.differential.arguments import Array, Sample
from tests.differential.dialects import DIALECTS

ELEMENTS = 4
FLAGS = 16
WIDTHS = {"unsigned char": 4, "short": 2, "long long": 0.5}
"""How many of each fit in an int."""


def generate(seed, language=None):
    """Even seeds give Python and odd ones CUDA C++, unless the language is named."""
    return Generator(Random(seed), language or ("python", "cuda")[seed % 2]).sample()


class Generator:
    def __init__(self, random, language):
        self.random, self.w, self.python = random, DIALECTS[language](), language == "python"
        self.width, self.blocks = self.pick(2, 8, 32, 34, 64), self.pick(1, 1, 2, 3)
        ranks = random.sample(range(self.width), min(self.width, 3))
        if self.chance(0.5):
            ranks = [rank % 32 for rank in ranks]
        everyone = sorted({block * self.width + rank for block in range(self.blocks) for rank in ranks})
        self.actors = random.sample(everyone, min(len(everyone), self.pick(2, 3, 3, 4)))
        self.current = self.actors[0]
        self.arrays = self.pick(["g"], ["g"], ["s"], ["g", "alias"], ["g", "s"])
        self.elements = self.pick(1, 1, 2, ELEMENTS)
        self.care = self.pick(0.7, 0.9, 1)
        """The chance that each piece of synchronisation is done properly."""
        self.flags = 0
        self.in_loop = False

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def careful(self):
        return self.chance(self.care)

    def sample(self):
        w = self.w
        w.declare("t", "int32", w.builtin("threadIdx.x"))
        w.declare("i", "int32", f"{w.builtin('blockIdx.x')} * {self.width} + t")
        w.declare("seen", "int32", w.literal("int32", 0))
        if "s" in self.arrays:
            w.array("shared", "s", "int32", ELEMENTS)
            with w.block("if", "t == 0"), w.count("e", 0, ELEMENTS):
                w.do("s[e] = 0")
            w.do(w.call("syncthreads"))
        self.access()
        self.events(self.random.randint(1, 5))
        w.do("out[i] = seen")
        return self.finish()

    def finish(self):
        bases = [np.zeros(size, np.int32) for size in (self.width * self.blocks, ELEMENTS + 2, FLAGS)]
        shift = self.pick(0, 0, 2)
        views = {
            "out": (0, lambda base: base),
            "g": (1, lambda base: base[:ELEMENTS]),
            "alias": (1, lambda base: base[shift : shift + ELEMENTS]),
            "flags": (2, lambda base: base),
        }
        parameters = [Array(name, "int32", (), (), base, view) for name, (base, view) in views.items()]
        kernel = self.w.function("generated", None, [(name, "int32", True) for name in views], self.w.lines)
        launch = {"grid": self.blocks, "block": self.width}
        return Sample(self.w.language, self.w.module([kernel]), launch, bases, parameters)

    def events(self, count):
        for _ in range(count):
            if not self.in_loop and self.chance(0.12):
                self.loop()
                continue
            for _ in range(self.pick(1, 1, 1, 2)):
                self.hand_over(
                    self.pick(*(actor for actor in self.actors if actor != self.current), self.current)
                )
            for _ in range(self.pick(1, 1, 2)):
                self.access()

    def loop(self):
        first, self.in_loop = self.current, True
        with self.w.count("k", 0, 2):
            self.events(self.pick(1, 2))
            self.hand_over(first)
        self.in_loop = False

    def acting(self, *actors):
        return self.w.block("if", f" {self.w.either} ".join(f"i == {actor}" for actor in actors))

    def access(self):
        w, name, index = self.w, self.pick(*self.arrays), self.random.randrange(self.elements)
        kind = self.pick("read", "read", "write", "write", "update", "atomic")
        element = f"{name}[{index}]"
        if not self.python and self.chance(0.15):
            element = f"((volatile int*){name})[{index}]"
        elif not self.python and name != "s" and self.chance(0.15):
            type = self.pick(*WIDTHS)
            element = f"(({type}*){name})[{int((index + self.random.random()) * WIDTHS[type])}]"
        crowd = self.chance(0.3) if kind in ("read", "atomic") else not self.careful()
        guard = self.pick(self.acting(*self.actors), self.acting(self.current, self.pick(*self.actors)))
        if crowd and self.chance(0.3):
            guard = w.block(
                "if", self.pick("t < 3", f"i {w.quotient} {self.width} == {self.current // self.width}")
            )
        with guard if crowd else self.acting(self.current):
            if kind == "atomic":
                w.do(self.atomic("add", name, index, 1, may_be_narrow=self.chance(0.3)))
            elif kind == "write":
                w.do(f"{element} = {self.pick('7', '7', 'i + 100')}")
            else:
                w.do(f"seen ^= {element}" if kind == "read" else f"{element} += 1")

    def atomic(self, kind, name, index, value, may_be_narrow):
        call = self.w.atomic(kind, name, index, value)
        return call.replace("(", "_block(", 1) if may_be_narrow and not self.python else call

    def hand_over(self, to):
        """Orders what the current actor did before what the next does, unless it is done carelessly."""
        same_block = to // self.width == self.current // self.width
        same_warp = same_block and to % self.width // 32 == self.current % self.width // 32
        sound = [self.warp_sync] * 3 * same_warp + [self.barrier] * 2 * same_block
        if self.flags + 2 <= FLAGS:
            sound += [self.message] * 3
        if self.python:
            sound.append(self.grid_sync)
        unsound = [self.barrier, self.warp_sync, self.shuffle, self.fence_alone]
        self.pick(*(sound if sound and self.careful() else unsound))(to)
        self.current = to

    def barrier(self, to):
        self.w.do(self.w.call("syncthreads"))

    def grid_sync(self, to):
        self.w.do("cuda.cg.this_grid().sync()")

    def full_warps(self):
        return self.w.block("if", f"t < {self.width // 32 * 32}")

    def warp_sync(self, to):
        if self.chance(0.3):
            self.w.do(self.w.call("syncwarp"))
            return
        warp = self.current % self.width // 32
        ranks = {actor % self.width for actor in (self.current, to, self.pick(*self.actors))}
        ranks = sorted(rank for rank in ranks if rank // 32 == warp)
        call = self.w.call("syncwarp", hex(sum(1 << rank % 32 for rank in ranks)))
        # Lanes may meet at different calls.
        for group in [ranks] if self.chance(0.7) else [ranks[:1], ranks[1:]]:
            if group:
                with self.w.block("if", f" {self.w.either} ".join(f"t == {rank}" for rank in group)):
                    self.w.do(call)

    def shuffle(self, to):
        with self.full_warps():
            self.w.do(f"seen ^= {self.w.call('shfl_xor_sync', '0xFFFFFFFF', 't', 1)}")

    def fence_alone(self, to):
        self.w.do(self.w.call("threadfence"))

    def fence(self, same_block):
        narrow = self.chance(0.4) if same_block else not self.careful()
        if self.careful():
            self.w.do(
                self.w.call("threadfence_block" if narrow else self.pick("threadfence", "threadfence_system"))
            )

    def message(self, to):
        w, same_block = self.w, to // self.width == self.current // self.width
        flag = f"{self.flags} + k" if self.in_loop else self.flags
        self.flags += 1 + self.in_loop
        senders = sorted({self.current, *([self.pick(*self.actors)] if self.chance(0.3) else [])})
        narrow = self.chance(0.3) and (same_block or not self.careful())
        volatile = f"((volatile int*)flags)[{flag}]"
        with self.acting(*senders):
            self.fence(same_block)
            if len(senders) == 1 and not self.python and self.chance(0.25):
                w.do(f"{volatile} = 1")
            else:
                w.do(
                    self.atomic(
                        "add" if len(senders) > 1 else self.pick("add", "exch"), "flags", flag, 1, narrow
                    )
                )
        poll = self.atomic("add", "flags", flag, 0, narrow)
        with self.acting(to):
            with w.block(
                "while", f"{poll if self.python or self.chance(0.7) else volatile} < {len(senders)}"
            ):
                pass
            self.fence(same_block)
            if len(senders) == 1 and self.chance(0.15):
                w.do(f"flags[{flag}] = 0")
