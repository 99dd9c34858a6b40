#pragma once
#include "cuda_fp16.h"

#define ONE __nv_bfloat16
#define TWO __nv_bfloat162
#define BITS __nv_bfloat16_raw
#define RAW __kraise::bfloat16
#define NAMED(before, after) before##bfloat16##after
#define NAMED_PAIR(before, after) before##bfloat162##after
#include "kraise/narrow_float.h"

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
KRAISE_INLINE __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 a) { return {a, a}; }

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
