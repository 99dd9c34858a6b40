#include "corner.h"

CORNER(for_with_parts_missing) {
    int i = 0, n = 0;
    for (; i < in[3];) ++i;
    PUT(i);
    for (i = in[2];;) if (++i > 6) break;
    PUT(i);
    for (;; i--) if (i == in[1]) break;
    PUT(i);
    for (;;) if (++n == in[4]) break;
    for (i = 0;; i += 2) if (i > n) break;
    PUT(i);
    for (; i; i--) n += i;
    for (i = 3; i--;) n += 100;
    PUT(n);
}

#define FROM(start) for (i = (start);;)
#define DOWN for (;; --i)
CORNER(for_inside_macros) {
    int i;
    FROM(in[2]) if (++i > 8) break;
    PUT(i);
    DOWN if (i < in[4]) break;
    PUT(i);
}

CORNER(for_with_two_counters) {
    for (int a = 0, b = in[9]; a < b; a += 2, --b) { PUT(a); PUT(b); }
    for (unsigned k = in[3]; k < 100; --k) PUT(k);
    for (float x = 0; x < in[1]; x += 0.25f) REAL(x);
}

CORNER(break_and_continue) {
    for (int i = 0; i < in[6]; ++i) {
        if (i == 1) continue;
        for (int j = 0;; ++j) {
            if (j % 2) continue;
            if (j > i) break;
            PUT(10 * i + j);
        }
        if (i == 4) break;
    }
}

CORNER(do_while) {
    int i = in[10];
    do PUT(i); while (i < 5);
    do { if (--i % 2) continue; if (i == 2) break; PUT(i); } while (i > 0);
    do { if (in[1]) break; PUT(-1); } while (0);
    do { if (in[1]) continue; PUT(-2); } while (false);
    PUT(i);
}

CORNER(conditions_with_effects) {
    int n = in[4], tests = 0;
    while (++tests, n--) PUT(n);
    PUT(n); PUT(tests);
    while (int left = in[7] - tests++) PUT(left);
    if (int twice = 2 * in[3]) PUT(twice); else PUT(-twice);
    if (int k = in[2]; k > 5) PUT(k); else PUT(-k);
    if (n = 8; n > in[3]) PUT(n);
}

CORNER(switch_falls_through) {
    for (int i = 0; i < in[8]; ++i) {
        int total = 0;
        switch (i) {
            case 0: total += 1;
            case 1: total += 10; break;
            default: total += 100;
            case 3: case 4: total += 1000; if (i == 3) break;
            case 6: { total += 10000; break; }
            case 7: ;
        }
        PUT(total);
    }
}

namespace switches {
__device__ int classify(char c) {
    switch (c) {
        case 'a': return 1;
        case -1: return 2;
        case 'b': if (c > 0) return 3; [[fallthrough]];
        default: break;
    }
    return 4;
}
CORNER(switch_inside_loops_and_functions) {
    for (int i = 0; i < in[6]; ++i) {
        switch (i % 3) {
            int shared_by_cases;
            case 0: continue;
            case 1: shared_by_cases = i; for (;;) break; PUT(shared_by_cases); break;
            case 2: switch (i) { case 2: PUT(-2); break; default: PUT(-5); } shared_by_cases = 7; PUT(shared_by_cases);
        }
        PUT(100 + i);
    }
    PUT(classify('a' + in[0])); PUT(classify(255 + in[0])); PUT(classify('a' + in[1])); PUT(classify(in[9]));
    switch (4) { case 8: PUT(8); case 4: PUT(4); case 2: PUT(2); break; case 1: PUT(1); }
    switch (int k = in[2]) { case 2: PUT(k); }
}
}

namespace returns {
__device__ int find(const int* items, int count, int wanted) {
    for (int i = 0; i < count; ++i)
        for (int j = 0; j <= i; ++j)
            if (items[i] * items[j] == wanted) return 100 * i + j;
    return -1;
}
__device__ void clip(int& x) { if (x < 5) return; x = 5; }
CORNER(early_returns) {
    PUT(find(in, 10, 42)); PUT(find(in, 10, 97));
    int a = in[3], b = in[9];
    clip(a); clip(b); PUT(a); PUT(b);
    for (int i = 0; i < 9; ++i) { if (i == in[2]) return; PUT(i); }
    PUT(-1);
}
}

CORNER(scopes_and_shadowing) {
    int x = in[1];
    { int x = 2; { int x = 3; PUT(x); } PUT(x); }
    for (int x = 5; x < 7; ++x) { int fresh = 0; fresh += x; PUT(fresh); }
    if (x) if (!x) PUT(8); else PUT(9);
    PUT(x);
}

CORNER(values_carried_round_loops) {
    struct { int before, now, flag; } s = {0, 1, 0};
    int table[3] = {1, 2, 3};
    for (int i = 0; i < in[6]; ++i) {
        if (s.flag) table[2] += table[0];
        int next = s.before + s.now;
        s.before = s.now; s.now = next;
        if (table[1] > 3) s.flag = 1;
        table[1]++;
        PUT(table[2]);
    }
    PUT(s.now);
}

CORNER(values_set_in_one_branch) {
    int x = 1, y = 2, z[2] = {3, 4};
    if (in[0]) { x = 10; z[0] = 30; } else { y = x + 20; z[1] = z[0]; }
    PUT(x); PUT(y); PUT(z[0]); PUT(z[1]);
    for (int i = 0; i < in[0]; ++i) x = 7;
    PUT(x);
    do { x = 5; if (in[1]) break; x = 6; } while (0);
    PUT(x);
}

CORNER(range_for) {
    int items[4] = {in[3], in[1], in[4], in[1]}, grid[2][2] = {{1, 2}, {3, in[4]}};
    for (int& item : items) item *= 2;
    for (auto item : items) { if (item == 8) continue; PUT(item); }
    for (auto& row : grid) for (int cell : row) PUT(cell);
    for (int step : {16, 8, in[4]}) PUT(step);
    std::array<int, 3> boxed = {{7, in[8], 9}};
    for (int item : boxed) PUT(item);
}

#ifdef __CUDACC_RTC__  // It has no statement expressions.
#define LARGER(a, b) max(a, b)
#else
#define LARGER(a, b) ({ auto left = (a); auto right = (b); left > right ? left : right; })
#endif
#define GLUE(a, b) a##b
#define SUM(...) sum_of(__VA_ARGS__)
#define SQUARE(x) x * x
template <class... T> __device__ int sum_of(T... items) { return (0 + ... + items); }
CORNER(macros) {
    int GLUE(na, me) = in[3];
    PUT(LARGER(name++, 2)); PUT(name); PUT(SUM(1, in[2], 3)); PUT(SQUARE(in[1] + 2));
#if defined(ROW) && ROW > 64
    PUT(1);
#else
    PUT(2);
#endif
}
