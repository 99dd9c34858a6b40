// CUDA's names in OpenCL C.

#define __global__ __kernel
// PoCL 3.1 gives wrong results for a barrier in a static function that was not inlined early.
#define __device__ static __attribute__((always_inline))
#define __host__
#define __forceinline__ inline
#define __restrict__ restrict
#define __launch_bounds__(...)
#define __shared__ __local
#define __constant__ __constant
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define __threadfence() mem_fence(CLK_GLOBAL_MEM_FENCE)
#define warpSize 32
#define OVERLOADED __device__ __attribute__((overloadable))

#define __popc(x) ((int)popcount((uint)(x)))
#define __popcll(x) ((int)popcount((ulong)(x)))
#define __clz(x) ((int)clz((uint)(x)))
#define __umulhi(a, b) mul_hi((uint)(a), (uint)(b))
#define __fdividef(a, b) ((a) / (b))
#define __saturatef(x) clamp(x, 0.0f, 1.0f)
#define __float_as_int as_int
#define __float_as_uint as_uint
#define __int_as_float as_float
#define __uint_as_float as_float
#define __expf native_exp
#define __logf native_log
#define __sinf native_sin
#define __cosf native_cos
#define sincosf(x, s, c) (*(s) = sin(x), *(c) = cos(x))

static inline int __ffs(uint x) { return 32 - clz(x & -x); }

static inline uint __brev(uint x) {
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
    return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
}

#define atomicSub atomic_sub
#define atomicMin atomic_min
#define atomicMax atomic_max
#define atomicAnd atomic_and
#define atomicOr atomic_or
#define atomicXor atomic_xor
#define atomicExch atomic_xchg
#define atomicCAS atomic_cmpxchg
#define ATOMIC_ADD(space)                                                                           \
    OVERLOADED int atomicAdd(volatile space int* total, int x) { return atomic_add(total, x); }     \
    OVERLOADED uint atomicAdd(volatile space uint* total, uint x) { return atomic_add(total, x); }  \
    OVERLOADED float atomicAdd(volatile space float* total, float x) {                              \
        volatile space int* bits = (volatile space int*)total;                                      \
        int seen = FIRST_GUESS(bits), before;                                                       \
        do {                                                                                        \
            before = seen;                                                                          \
            seen = atomic_cmpxchg(bits, before, as_int(as_float(before) + x));                      \
        } while (seen != before);                                                                   \
        return as_float(before);                                                                    \
    }
// A plain load saves a compare-and-swap, but a race detector would report it.
#ifdef DETECTING_RACES
#define FIRST_GUESS(bits) 0
#else
#define FIRST_GUESS(bits) *bits
#endif
ATOMIC_ADD(__global)
ATOMIC_ADD(__local)

// PoCL 3 has no sub-groups, so lanes meet in local memory. The whole work-group must take part.
#define THREAD ((int)(get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2))))
#define LANE (THREAD & 31)
#define SHUFFLE(type)                                                   \
    OVERLOADED type shuffle_by(__local uint* lanes, type x, int step) { \
        lanes[THREAD] = as_uint(x);                                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                   \
        type theirs = as_##type(lanes[THREAD + step]);                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                   \
        return theirs;                                                  \
    }
SHUFFLE(float)
SHUFFLE(int)
SHUFFLE(uint)

__device__ uint ballot(__local uint* lanes, bool vote) {
    lanes[THREAD] = (uint)vote << LANE;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (LANE == 0) {
        uint votes = 0;
        for (int lane = 0; lane < 32; ++lane) votes |= lanes[THREAD + lane];
        lanes[THREAD] = votes;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint votes = lanes[THREAD & ~31];
    barrier(CLK_LOCAL_MEM_FENCE);
    return votes;
}

#define __shfl_sync(mask, x, lane) shuffle_by(warp_lanes, x, (int)((lane) & 31) - LANE)
#define __shfl_xor_sync(mask, x, bits) shuffle_by(warp_lanes, x, (int)(LANE ^ (bits)) - LANE)
#define __shfl_down_sync(mask, x, delta) shuffle_by(warp_lanes, x, LANE + (delta) < 32 ? (int)(delta) : 0)
#define __shfl_up_sync(mask, x, delta) shuffle_by(warp_lanes, x, LANE >= (delta) ? -(int)(delta) : 0)
#define __ballot_sync(mask, vote) ballot(warp_lanes, vote)
#define __any_sync(mask, vote) (ballot(warp_lanes, vote) != 0)
#define __all_sync(mask, vote) (ballot(warp_lanes, !(vote)) == 0)
#define __syncwarp(...) __syncthreads()
