// A corner is a kernel that records integers with PUT and floats with REAL, for a judge to compare.
// in[k] is k, which no compiler knows. With several threads, each records into rows of its own.
#pragma once
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#define ROW 128
#define CORNER(name) \
    __global__ void name(long long* __restrict__ ints, double* __restrict__ reals, int* in)
#define PUT(...) (void)(*ints++ = (long long)(__VA_ARGS__))
#define REAL(...) (void)(*reals++ = (double)(__VA_ARGS__))
#define EACH_THREAD \
    const int t = threadIdx.x + blockDim.x * threadIdx.y; \
    ints += ROW * (blockIdx.x * blockDim.x * blockDim.y + t); \
    reals += ROW * (blockIdx.x * blockDim.x * blockDim.y + t)
