#include "corner.h"

CORNER(pointer_arithmetic) {
    const int* p = in + 10;
    PUT(*p); PUT(p[-3]); PUT(*(2 + p)); PUT(3[p]); PUT(*(p - in[4])); PUT((&p[5])[1]); PUT(p + 7 - in); PUT(in - p);
    PUT(*p++); PUT(*++p); PUT(*p--); p += in[5]; PUT(*p); p -= 2u; PUT(*p); PUT((const char*)p - (const char*)in);
}

CORNER(pointer_loops) {
    int total = 0;
    for (const int *p = in + in[2], *end = in + 9; p != end; ++p) total += *p;
    PUT(total);
    for (const int* p = in + 20; p > in + in[4]; p -= 5) PUT(*p);
    const int *low = in, *high = in + 40;
    while (low < high) { const int* middle = low + (high - low) / 2; if (*middle < 23) low = middle + 1; else high = middle; }
    PUT(low - in);
}

CORNER(null_pointers) {
    int* p = nullptr;
    int* q = in[1] ? in + 3 : NULL;
    int* r = in[0] ? in : 0;
    PUT(!p); PUT(p == nullptr); PUT(q != nullptr); PUT(q ? *q : -1); PUT(r ? *r : -1); PUT(p == r); PUT(q == in + 3); PUT(r && *r);
    if (in[1]) p = q + 1;
    PUT(p && *p == 4); PUT((bool)in);
}

CORNER(swapping_buffers) {
    int a[4] = {1, 2, 3, 4}, b[4] = {};
    int *from = a, *to = b;
    for (int step = 0; step < in[3]; ++step) {
        for (int i = 0; i < 4; ++i) to[i] = from[i] + from[(i + 1) % 4];
        if (step == 1) std::swap(from, to); else { int* kept = from; from = to; to = kept; }
    }
    PUT(from == b); PUT(from == a); PUT(from[0]); PUT(to[3]);
}

namespace addresses {
__device__ void split(int n, int* tens, int* ones) { *tens = n / 10; *ones = n % 10; }
__device__ void advance(const int*& cursor, int by) { cursor += by; }
__device__ void aim(const int** cursor, const int* at) { *cursor = at; }
__device__ int& smaller(int& a, int& b) { if (a < b) return a; return b; }
__device__ int twice(int& a, int& b) { a += 1; b += 1; return a; }
CORNER(addresses_of_locals) {
    int tens, digits[2];
    split(in[47], &tens, &digits[in[1]]); PUT(tens); PUT(digits[1]);
    const int* cursor = in;
    advance(cursor, 5); PUT(*cursor); aim(&cursor, &tens); PUT(*cursor);
    int a = in[3], b = in[2];
    smaller(a, b) = 50; PUT(a); PUT(b); PUT(twice(a, a));
    int* either = in[1] ? &a : &b;
    *either += 100; PUT(a);
}
}

CORNER(references) {
    int x = in[1], &alias = x, &cell = in[30];
    const int& widened = in[2] * 2.5;
    int&& temporary = in[3] + 1;
    alias += 5; cell += x; temporary *= 2;
    PUT(x); PUT(in[30]); PUT(widened); PUT(temporary); PUT(&alias == &x);
    const int& live = x; const long& copy = x;
    x = 77; PUT(live); PUT(copy); cell = 30;
}

namespace rows {
__device__ int trace(const int (*rows)[3], int n) { int t = 0; for (int i = 0; i < n; ++i) t += rows[i][i]; return t; }
__device__ int last(int items[], int n) { items += n - 1; return items[0] + sizeof(items + 0); }
template <int N> __device__ int length(int (&)[N]) { return N; }
CORNER(arrays_of_arrays) {
    int m[3][3] = {{1, 2, 3}, {4, in[5]}, 7, 8, 9}, (*row)[3] = m + 1, cube[2][3][4];
    PUT(trace(m, in[3])); PUT((*row)[2]); PUT((++row)[0][1]); PUT((&m[0][0])[in[7]]); PUT(last(m[2], 2)); PUT(length(m[0]));
    for (int i = 0; i < 24; ++i) cube[i / 12][i / 4 % 3][i % 4] = i;
    PUT(cube[in[1]][2][in[3]]); PUT(**cube[1]); PUT(sizeof cube[0]); PUT(row - m);
}
}

CORNER(array_initialisers) {
    int some[6] = {in[4], 2}, none[300] = {}, counted[] = {1, 2, 3}, zero[4] = {0};
    float minus[3] = {-0.0f};
    char word[8] = "hey", exact[] = {"ab"};
    for (int i = 0; i < in[6]; ++i) PUT(some[i] + none[50 * i] + word[i]);
    PUT(sizeof counted); PUT(zero[in[3]]); REAL(1 / minus[0]); REAL(1 / minus[1]); PUT(exact[1]);
    for (int i = 0; i < in[2]; ++i) { int again[2] = {}; again[i] += 5; PUT(again[0] + again[1]); }
}

CORNER(arrays_of_pointers) {
    int a[2] = {1, 2}, b[2] = {3, 4};
    int* both[2] = {a, b};
    const int* rows[3];
    for (int i = 0; i < in[2]; ++i) both[i][1 - i] += 10;
    for (int i = 0; i < in[3]; ++i) rows[i] = i == 1 ? b : in + 5 * i;
    PUT(a[1]); PUT(b[0]); PUT(rows[in[2]][1]); PUT(*rows[in[1]]);
}

CORNER(reinterpreting_memory) {
    unsigned char* bytes = reinterpret_cast<unsigned char*>(in + 32);
    bytes[1] = 0xab; PUT(in[32]); PUT(((short*)bytes)[0]); PUT(*(long long*)(in + 2));
    int4 quad = reinterpret_cast<int4*>(in)[in[2]]; PUT(quad.x + 10 * quad.w);
    void* anything = in + 6; PUT(*static_cast<int*>(anything));
    *(float*)(in + 33) = 1.5f; PUT(in[33]); in[32] = 32; in[33] = 33;
    const int* odd = (const int*)((const char*)in + 4 * in[3]); odd += 2; PUT(*odd);
}

CORNER(reinterpreting_locals) {
    float f = in[3] * 0.5f;
    int bits = *(int*)&f; PUT(bits);
    reinterpret_cast<unsigned&>(f) ^= 0x80000000u; REAL(f);
    unsigned word = 0x11223344 + in[0];
    PUT(((unsigned char*)&word)[2]); ((unsigned char*)&word)[1] = 0; PUT(word);
    uchar4 pixel = *reinterpret_cast<uchar4*>(&word); PUT(pixel.x); PUT(pixel.w);
    __align__(16) float lanes[4];
    *reinterpret_cast<float4*>(lanes) = float4{1, 2, f, 4}; REAL(lanes[2]);
    short halves[2] = {short(in[1]), -2}; int joined; memcpy(&joined, halves, 4); PUT(joined);
}

CORNER(unions) {
    union { float f; uint32_t u; unsigned char b[4]; struct { short low, high; } parts; } v;
    v.f = in[1]; PUT(v.u); PUT(v.b[3]); PUT(v.parts.high);
    v.b[in[2]] = 0; REAL(v.f);
    union Wide { double d; int halves[2]; } w = {2.0 * in[1]}, copy = w;
    PUT(copy.halves[1]); w.halves[1] += 1 << 20; REAL(w.d);
    struct { int tag; union { int i; float f; }; } tagged = {1, {in[9]}};
    PUT(tagged.i); tagged.f = 2; PUT(tagged.i);
}

CORNER(memcpy_and_memset) {
    double d = in[3]; uint64_t bits; memcpy(&bits, &d, sizeof d); PUT(bits);
    int copy[80]; memset(copy, 0, sizeof copy); memcpy(copy + 1, in + 4, in[3] * sizeof(int)); PUT(copy[3]); PUT(copy[4]);
    memset(copy, 0xff, 6); PUT(copy[0]); PUT(copy[1]);
    int unaligned; std::memcpy(&unaligned, (const char*)in + 7, 4); PUT(unaligned);
    memcpy((void*)copy, (const void*)(in + 9), in[6]); PUT(copy[0]); PUT(copy[1]);
    memset(copy, in[1], in[5]); PUT(copy[0]); PUT(copy[1]);
}

CORNER(pointers_as_integers) {
    PUT((uintptr_t)(in + 1) % 4); PUT((uintptr_t)(in + in[5]) - (uintptr_t)in);
    const int* rounded = (const int*)(((uintptr_t)(in + in[1]) + 15) & ~(uintptr_t)15);
    PUT(*rounded); PUT(rounded - in); PUT((size_t)(int*)nullptr);
}

namespace tables {
__constant__ const int primes[] = {2, 3, 5, 7};
__constant__ float weights[2][2] = {{0.5f, 1}, {-2}};
__device__ int counter = 40;
__device__ struct { short a; double b; } pair = {3, 4.5};
constexpr int base = 10;
CORNER(variables_outside_the_kernel) {
    static const unsigned char lookup[3] = {9, 8, 255};
    constexpr float local[2] = {1.5f, 2.5f};
    PUT(primes[in[3]]); PUT(primes[1]); REAL(weights[in[1]][0] + weights[1][1]); PUT(lookup[in[2]]); REAL(local[in[1]]);
    counter += 2; PUT(counter); counter = 40; REAL(pair.a * pair.b); PUT(base * in[2]);
}
}

CORNER(volatile_and_shared) {
    __shared__ int cells[4];
    __shared__ const int* remembered;
    volatile int* view = cells;
    volatile int local = in[2];
    view[in[1]] = 5; view[1] += local; local = view[1] * 2; remembered = in + local;
    PUT(cells[1]); PUT(remembered[1]);
}

namespace functions {
__device__ int add(int a, int b) { return a + b; }
__device__ int subtract(int a, int b) { return a - b; }
__device__ int apply(int (*op)(int, int), int a) { return op(a, 3); }
template <int (*op)(int, int)> __device__ int fixed(int a) { return op(a, a); }
template <class F> __device__ int generic(F&& op) { return op(9, 2); }
CORNER(function_pointers) {
    int (*chosen)(int, int) = in[1] ? subtract : &add, (*table[2])(int, int) = {add, subtract}, (*none)(int, int) = nullptr;
    PUT(apply(add, in[4])); PUT((*chosen)(10, 1)); PUT(table[in[0]](5, 6)); PUT(fixed<add>(in[7])); PUT(generic(subtract));
    PUT(!none); PUT(!chosen); PUT(chosen == subtract);
}
}
