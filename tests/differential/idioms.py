"""Statements that only one of the two languages has."""

from tests.differential.cooperation import Cooperation
from tests.differential.dialects import C_TYPES, INTEGERS


class Idioms(Cooperation):
    def idiom(self):
        python = [self.tuple_loop, self.slice_loop, self.loop_with_else, self.simultaneous_assignment]
        cuda = [self.switch, self.do_while, self.pointer_walk, self.vector_access, self.narrow_update]
        self.pick(*(python if self.python else cuda))()

    def accumulator(self):
        return self.define("uint32", self.value("uint32", 1), mutable=True)

    def mix_into(self, total, term=None):
        """Depends on the order of its terms."""
        mixed = f"{total.name} * 3 + {self.w.cast('uint32', term or self.value('int32', 1))}"
        self.w.do(f"{total.name} = {self.w.cast('uint32', mixed)}")

    def tuple_loop(self):
        total, k = self.accumulator(), self.fresh("k")
        with self.scope(self.w.block("for", f"{k} in {self.pick((4, 2, 1), (7,), (0, 9, 9))}"), counter=k):
            with self.w.block("if", self.condition()):
                self.w.do(self.pick("break", "continue", "pass"))
            self.mix_into(total)
        self.store(total)

    def slice_loop(self):
        total, item = self.accumulator(), self.fresh("item")
        array = self.array("x", "int32", (self.blocks, self.pick(0, 1, 6)))
        part = self.pick("", "[1:]", "[::-1]", "[:-2]", "[t % 4 :: 2]", "[-3 : t]")
        with self.w.block("for", f"{item} in {array.name}[b]{part}"):
            self.mix_into(total, item)
        self.store(total)

    def loop_with_else(self):
        total, k = self.accumulator(), self.fresh("k")
        with self.scope(self.w.count(k, 0, self.pick(0, 3, "t % 3")), counter=k):
            with self.w.block("if", f"0 < {self.affine()} <= {self.affine()}"):
                self.w.do("break")
            self.mix_into(total)
        with self.w.block("else"):
            self.mix_into(total)
        self.store(total)

    def simultaneous_assignment(self):
        a, b = self.accumulator(), self.accumulator()
        with self.w.count(self.fresh("k"), 0, self.pick(1, 4, "t % 4")):
            self.w.do(f"{a.name}, {b.name} = {b.name}, uint32({a.name} + {b.name})")
        self.store(a)

    def switch(self):
        total = self.accumulator()
        labels = self.random.sample(["case 0", "case 1", "case 3", "default"], 3)
        with self.w.block("switch", f"{self.value('int32', 1)} & 3"):
            for label in labels:
                self.w.line(f"{label}:")
                self.mix_into(total)
                if self.chance(0.5):
                    self.w.do("break")
        self.store(total)

    def do_while(self):
        total, k = self.accumulator(), self.fresh("k")
        self.w.declare(k, "int32", "0")
        with self.scope(self.w.block("do"), counter=k):
            with self.w.block("if", self.condition()):
                self.w.do(self.pick("break", "continue"))
            self.mix_into(total)
        self.w.do(f"while (++{k} < {self.pick(0, 3, 't % 4')})")
        self.store(total)

    def pointer_walk(self):
        total, p, step = self.accumulator(), self.fresh("p"), self.pick(1, 2)
        type = self.pick("int32", "uint8", "int64")
        start = f"{self.array('x', type, (self.threads + 8,)).name} + {self.pick('i', 'b', '0')}"
        header = (
            f"const {C_TYPES[type]}* {p} = {start}; {p} {self.pick('<', '!=')} {start} + 6; {p} += {step}"
        )
        with self.w.block("for", header):
            self.mix_into(total, self.pick(f"*{p}", f"{p}[1]"))
        self.store(total)

    def vector_access(self):
        type, count, name = self.pick("int32", "float32"), self.pick(2, 4), self.fresh("wide")
        source, target = (self.array(stem, type, (count * self.threads,)).name for stem in "xy")
        vector = f"{C_TYPES[type]}{count}"
        self.w.do(
            f"{vector} {name} = reinterpret_cast<const {vector}*>({source})[{self.index(self.threads, 0)}]"
        )
        self.w.do(f"{name}.{self.pick(*'xyzw'[:count])} = {self.value(type, 1)}")
        self.w.do(f"(({vector}*){target})[i] = {name}")

    def narrow_update(self):
        """It is computed as an int, and wraps on the way back."""
        type = self.pick(*(type for type in INTEGERS if type[-2:] not in ("32", "64")))
        variable = self.define(type, self.value(type, 1))
        for update in self.random.sample(["++", "--", " += 200", " *= 77", " >>= 2", " /= -3", " %= 5"], 2):
            self.w.do(variable.name + update)
        self.store(variable)
