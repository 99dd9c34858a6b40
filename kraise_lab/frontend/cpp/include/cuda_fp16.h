#pragma once

#define ONE __half
#define TWO __half2
#define BITS __half_raw
#define RAW __kraise::float16
#define NAMED(before, after) before##half##after
#define NAMED_PAIR(before, after) before##half2##after
#include "kraise/narrow_float.h"

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;
KRAISE_INLINE __half2 __half2half2(__half a) { return {a, a}; }

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
