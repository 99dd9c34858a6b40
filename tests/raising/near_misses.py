"""Kernels one small change away from what each rule looks for. Whatever they raise to must be right.

``python -m tests.raising.near_misses 500`` also tries that many kernels with several changes each.
"""

import random
import re
import sys

import numpy as np

import kraise_lab as kl
from tests.raising.helpers import assert_close, copies

# Each «a¦b¦c» is a choice, and its first alternative is the textbook form.
FAMILIES = {
    "tree": """
        s[t] = i < n - «0¦1¦40» ? x[i] : «0¦1»; s[64 + t] = 1; __syncthreads();
        for (int d = «32¦16¦24¦31»; d > «0¦1»; d /= «2¦4¦3») {
            T v = s[t], far = s[t + d «¦- 1»];
            __syncthreads();
            if (t «<¦<=» d «¦&& t != 3¦&& t + d < 50¦&& x[t] != 2»)
                s[t] = «v + far¦v - far¦v + 2 * far¦max(v, far)¦far»;
            __syncthreads();
        }
        if (t == «0¦1») atomicAdd(y + «0¦b», s[«0¦1¦t»]);""",
    "interleaved tree": """
        s[t] = x[i]; __syncthreads();
        for (int d = «1¦2»; d < «64¦32»; d *= «2¦4») {
            if (t % (2 * d) == «0¦d - 1» «¦&& t < 40¦&& i + d < 150») s[t] += s[t + d];
            __syncthreads();
        }
        y[i] = s[«0¦t¦t & 48»];""",
    "butterfly": """
        T v = x[i];
        for (int d = «16¦8¦12»; d > «0¦1»; d /= «2¦4») {
            T other = __shfl_«xor¦down¦up»_sync(~0u, v, «d¦d + 1» «¦, 16¦, 8»);
            v = «v + other¦min(v, other)¦v - other¦t % 32 < 20 ? v + other : v»;
        }
        if («true¦t % 32 == 0¦t % 32 == 31») y[i] = v;""",
    "doubling scan": """
        s[t] = x[i];
        for (int d = «1¦2¦3»; d < «64¦16»; d *= «2¦3») {
            __syncthreads();
            T left = t >= d + «0¦1» ? s[t - «d¦1»] : «0¦1»;
            __syncthreads();
            s[t] = «s[t] + left¦max(s[t], left)¦left - s[t]»;
        }
        __syncthreads();
        y[i] = s[«t¦63 - t»];""",
    "halo": """
        s[t + 2] = x[i];
        if (t < 2) {
            s[t] = i >= «2¦3¦65» ? x[i - «2¦1»] : «0¦7»;
            s[t + 66] = i + 64 < n - «0¦1¦63» ? x[i + «64¦63»] : «0¦x[0]»;
        }
        __syncthreads();
        T total = «0¦1»;
        for (int k = «0¦1»; k < 5; k += «1¦2») «¦if (t + k != 9)» total += w[«k¦4 - k¦t % 5»] * s[t + «k¦4 - k»];
        y[i] = total;""",
    "border": """
        T total = 0;
        for (int k = -2; k <= 2; ++k) {
            int at = «min(max(i + k, 0), n - 1)¦min(max(i + k, 1), n - 2)¦(i + k + n) % n¦(i + 2 * k + n) % (n - 1)¦abs(i + k)»;
            «¦if (i + k >= 0)¦if (i + k > 0 && i + k < n)¦if (i > 1)» total += w[k + 2] * x[at];
        }
        y[i] = «total¦i == 0 ? x[0] : x[i]¦i == 0 ? x[1] : x[i]¦t < 2 ? x[64 * b] : x[i]»;""",
    "tiled product": """
        int r = t / 8, c = t % 8; T total = 0;
        s[t] = 3; s[64 + t] = 5; __syncthreads();
        for (int k0 = 0; k0 < «109¦16¦113»; k0 += «8¦7¦9») {
            «¦if (t != 5)¦if (k0 != 8)» s[t] = k0 + c < «109¦108» ? w[r * 109 + k0 + c] : «0¦1»;
            s[64 + t] = k0 + r < «109¦110» ? w[(k0 + r) * 8 + c] : «0¦2»;
            __syncthreads();
            for (int k = 0; k < «8¦7»; ++k)
                total += s[r * 8 + k] * s[64 + «k * 8 + c¦c * 8 + k»] «¦+ 1¦+ (total > 9)»;
            __syncthreads();
        }
        y[i] = total «¦+ s[t]»;""",
    "accumulator": """
        T total = «0¦x[i]», last = 0;
        for (int k = «0¦t % 3»; k < «20¦t¦5¦(int)x[i]»; k += «1¦2») {
            «¦if (k == 7) continue;¦if (k == 17) break;¦if (x[k] > 1)» total «+=¦-=¦=» x[«k¦k + t¦k * k % 50»] «¦+ last»;
            last = «x[k]¦total > 0¦k»;
            «¦y[i] = total;¦y[i] += total;¦w[i * 20 + k % 20] = total;»
        }
        y[i] += total «¦+ last»;""",
    "running extreme": """
        T top = «-9¦x[i]»; int where = 0;
        for (int k = 0; k < 30; ++k)
            if (x[k + t] «>¦>=¦<¦!=» top «¦&& k % 2¦+ 1») { top = x[k + t] «¦+ 1»; where = k; }
        y[i] = top «¦+ where»;""",
    "stores in a loop": """
        for (int k = 0; k < «14¦3»; ++k) {
            int at = «i * 14 + k¦i + 192 * k¦i * 14 + k / 2¦i * 14 + 13 - k¦i * 14¦i * 14 + k * k % 14»;
            «¦if (k != 2)¦if (x[k] > 0)» w[at] «=¦+=» x[i + k] «¦+ w[at] * 2¦+ w[i * 14]»;
        }""",
    "neighbouring stores": """
        w[«4¦5» * i] = x[i]; w[«4¦5» * i + «1¦2»] «=¦+=» x[i + «1¦2»];
        «¦if (t > 0)» w[4 * i + «2¦1¦3»] = «x[i + 2]¦x[i + 3]¦w[4 * i]¦2»;
        y[i] = w[4 * i + «0¦1¦2»];""",
    "triangle": """
        T total = «0¦x[i]»; int count = «0¦t»; «int¦unsigned¦short» j;
        for (j = «i¦i + 1¦t¦2 * t¦191 - i»; j < «n¦150¦i + 100 && j < n»; j += «1¦2¦3») {
            total «+=¦= total / 2 +» x[j] * «w[t * 20 + 1]¦w[j]¦count»; count += 2;
            «¦atomicAdd(&w[2000 + j], x[i]);¦if (j >= 100) break;¦if (j == 170) break;¦if (j > i + 40) break;»
        }
        y[i] = (int)total «¦+ j¦+ count»;""",
    "break": """
        T total = 0; «int¦unsigned char» k = «0¦t % 4»;
        for (; «k < 40¦¦k < t»; k += «1¦3») {
            «¦total += 1;¦w[i * 20 + k % 20] += 1;¦if (k == 5) continue;»
            if («k > t¦k >= t¦k + t > 70¦k == 3 * t || k > 90¦k > 30 || t == 9¦k > 50 || x[k + t] > 4¦k > 9 && t > 9 || k > 60»)
                «break;¦return;¦{ k += 7; break; }¦{ total = -total; break; }»
            total += x[k] * «2¦k¦x[i]»;
        }
        y[i] = total «¦+ k»;""",
    "ragged": """
        «int¦unsigned¦long long¦short» e, from = 8 + (int)x[«i¦b¦i / 2»], to = 9 + «3¦20» * abs((int)x[«i + 1¦b + 1»]);
        T total = «0¦x[i]», top = -3;
        «¦if (t % 3)¦if (x[i] > 0)» for (e = from «¦+ t % 4»; e «<¦<=» to «¦&& t != 7¦&& e < 20»; e += «1¦2¦3¦4») {
            «¦if (x[e] > 0)¦if (e % 2)» total «+=¦-=¦=¦= total / 2 +» x[e] * «x[8 + (int)x[e]]¦x[i]¦e¦(total > 0)»;
            «¦if (x[e] > top) top = x[e];¦top = min(top, x[e + t]);¦for (int k = 0; k < 14; ++k) top += x[e + k];»
            «¦atomicAdd(&w[e], x[i]);¦w[i] = x[e];¦w[i] += x[e];¦w[i * 20 + e % 7] = e;¦{ w[i] += 1; w[i] = -w[i]; }¦w[i * 20 + (int)atomicAdd(&w[i * 20 + 19], (T)0) % 2 + 1] = e;»
        }
        y[i] = (int)total + top «¦+ (t % 3 && x[i] > 0 ? e : 0)»;""",
    "tree scan": """
        s[«2 * t¦t»] = x[i]; s[«2 * t + 1¦t + 64»] = x[i + 64];
        for (int d = 1; d < «128¦64»; d *= 2) {
            __syncthreads();
            int r = (t + 1) * 2 * d - 1;
            if (r < 128 «¦&& r != 31¦&& b != 1¦&& x[t] < 5») s[r] = «s[r] + s[r - d]¦s[r] - s[r - d]¦max(s[r], s[r - d])¦s[r] + s[r - 1]»;
        }
        __syncthreads();
        if (t == 0) { «¦w[b] = s[127];» s[127] = «0¦1¦x[b]¦s[127]»; }
        for (int d = «64¦32»; d > «0¦1»; d /= 2) {
            __syncthreads();
            int r = (t + 1) * 2 * d - 1;
            if (r < 128) { T left = s[r - d]; s[r - d] = «s[r]¦left¦0»; s[r] += «left¦2 * left¦left + left»; }
        }
        __syncthreads();
        y[i] = s[«t¦127 - t¦8 + (int)x[i]»] «¦+ s[t + 64]»;""",
    "network": """
        s[t] = x[i]; «¦s[t + 64] = 1;¦if (t % 2) s[t / 2 + 64] = 2;» __syncthreads();
        «¦for (int pass = 0; pass < 13; ++pass)» for (int k = 2; k <= 16; k *= 2) for (int j = k / 2; j > 0; j /= 2) {
            int other = t ^ j;
            if (other > t «¦&& t < 50¦&& i < 150¦&& t % 5») {
                T mine = s[t], theirs = s[other];
                «if ((mine > theirs) == !(t & k))¦if (x[t] > 0)¦» { s[t] = «theirs¦max(theirs, mine) - 1¦x[i + j]»; s[other] «=¦= 1 -» mine; }
            }
            __syncthreads();
            «¦if (k == 8 && j == 2) w[i] = s[63 - t];¦if (j == 8 && t == 0) s[6 + (int)x[b]] = 9;¦if (j == 4) atomicAdd(&s[t / 2], 1);» __syncthreads();
        }
        y[i] = s[«t¦t / 2¦8 + (int)x[i]¦(t + b) % 64»];""",
    "winner": """
        T best = «-9¦x[i]¦5¦0»; int where = «-1¦t», last = 7;
        for (int k = 0; k < «30¦t¦t % 2»; ++k) {
            T v = x[k + t] «¦* -w[k]¦/ (T)2»;
            if («v > best¦v >= best¦v < best¦best >= v¦v > best + 1¦v + 1 > best» «¦&& k % 3¦&& w[k] > 0¦&& where < 9») {
                «best = v;¦best = v + 1;¦¦if (k != 4) best = v;» where = «k¦2 * k + t¦(int)w[k]¦where + 2»;
            }
            «¦if (v == 2) last = k;¦if (k + t < 40) last = (int)v;¦if (k > t && 3 * k < 70) last = (int)v + k;¦if (best == 4) last = k;»
        }
        y[i] = where + 100 * last «¦+ 1000 * best»;""",
    "rolling": """
        T behind = «x[t]¦0», here = x[t + 64], ahead = 1, q[3] = {x[t], x[t + «64¦1»], 2};
        s[t] = 3; s[t + 64] = x[i]; __syncthreads();
        for (int k = 1, side = 0; k < «19¦18¦15 + b»; ++k, side = «1 - side¦side¦(side + 1) % 3 % 2») {
            «¦if (t < 50)¦if (k < 17)¦if (k > 2 && k + t < 70)¦if (x[t] > 0)¦if (k % 2)» ahead = w[64 * (k + 1) + t];
            «¦if (k + 2 < 19)¦if (t % 8)» s[64 * «side¦(k & 1)¦(k % 3 / 2)¦0» + t] = «here¦ahead¦q[1]»;
            __syncthreads();
            if (b == 0) w[2000 + 64 * k + t] = behind + s[64 * «(1 - side)¦side¦(k % 2)» + (t + 1) % 64] + q[«0¦t % 3»];
            __syncthreads();
            behind = here; here = ahead «¦- here»; q[0] = q[1]; q[1] = q[2]; q[2] = ahead «¦- q[0]»;
        }
        y[i] = behind «¦+ ahead¦+ s[t]¦+ q[t % 3]»;""",
    "private histogram": """
        s[t] = «0¦1¦b»; __syncthreads();
        atomicAdd(&s[«(int)x[i] + 8¦t»], «1¦x[i]»); __syncthreads();
        «¦if (b != 1)¦if (s[t] > 1)» atomicAdd(&y[«t¦t / 2¦i»], s[t] «¦* 2»);""",
}

_CHOICE = re.compile("«(.*?)»")


def choices_of(family):
    return [choice.split("¦") for choice in _CHOICE.findall(FAMILIES[family])]


def single_changes(family):
    """The textbook form, then each with one choice changed."""
    return [{}] + [{n: k} for n, choice in enumerate(choices_of(family)) for k in range(1, len(choice))]


def compare(family, changes, type):
    """False if the kernel has an error, so that raising promises nothing. The data keeps floats exact."""
    picks = iter([choice[changes.get(n, 0)] for n, choice in enumerate(choices_of(family))])
    source = f"""
    typedef {type} T;
    __global__ void near_miss(T* y, const T* x, T* w, int n) {{
        __shared__ T s[128];
        int t = threadIdx.x, b = blockIdx.x, i = 64 * b + t;
        {_CHOICE.sub(lambda _: next(picks), FAMILIES[family])}
    }}"""
    rng, dtype = np.random.default_rng(0), {"int": np.int32, "float": np.float32}[type]
    args = [*(rng.integers(-5, 6, size).astype(dtype) for size in (192, 256, 3840)), np.int32(192)]
    launch = kl.compile(source).launch(grid=3, block=64, backend="xla", check=False)
    if not launch.check(*args).ok:
        return False
    actual = copies(args)
    launch(*actual)
    try:
        assert_close(actual, launch.replay(*args), rtol=1e-6)
    except AssertionError as error:
        raise AssertionError(f"{source}\n{launch.code('tensor', *args)}\n{error}") from None
    return True


def main(count, seed=0):
    rng = random.Random(seed)
    jobs = [(family, changes) for family in FAMILIES for changes in single_changes(family)] * (seed == 0)
    for family in rng.choices(list(FAMILIES), k=count):
        jobs.append(
            (
                family,
                {n: rng.randrange(len(c)) for n, c in enumerate(choices_of(family)) if rng.random() < 0.5},
            )
        )
    outcomes = []
    for family, changes in jobs:
        try:
            outcomes.append(compare(family, changes, rng.choice(["int", "float"])))
        except Exception as error:
            print(f"{family} {changes}: {error!r:.3000}".replace("\\n", "\n"), flush=True)
            outcomes.append(None)
    print(
        f"{outcomes.count(True)} agree, {outcomes.count(None)} fail, {outcomes.count(False)} have errors of their own"
    )
    return None in outcomes


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
