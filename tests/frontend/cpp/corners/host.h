// Just enough of CUDA for g++ to judge the corners that run on one thread.
#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#define __global__ extern "C"
#define __device__
#define __host__
#define __constant__
#define __shared__ static
#define __align__(n) alignas(n)
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) int4 { int x, y, z, w; };
struct alignas(4) uchar4 { unsigned char x, y, z, w; };
