#include "corner.h"
#include <cuComplex.h>
#include <cuda/atomic>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math_constants.h>

CORNER(bit_intrinsics) {
    EACH_THREAD;
    unsigned x = t == 0 ? 0 : 0x9e3779b9u * t << t % 7;
    unsigned long long wide = x * 0x100000001b3ULL << t % 5;
    PUT(__popc(x)); PUT(__popcll(wide)); PUT(__clz(x)); PUT(__clzll(wide)); PUT(__ffs(x)); PUT(__ffsll(wide));
    PUT(__brev(x)); PUT(__brevll(wide)); PUT(__byte_perm(x, ~x, 0x7140 + t % 8)); PUT(__fns(x, t % 32, t % 7 - 3));
    PUT(__funnelshift_l(x, ~x, t)); PUT(__funnelshift_r(x, ~x, t)); PUT(__funnelshift_lc(x, ~x, t)); PUT(__funnelshift_rc(x, ~x, t));
}

CORNER(integer_intrinsics) {
    EACH_THREAD;
    unsigned a = 0x9e3779b9u * t, b = 0x85ebca6bu * (t + 3);
    PUT(__mulhi(a, b)); PUT(__umulhi(a, b)); PUT(__mul64hi((long long)(int)a << 30, (long long)(int)b << 20));
    PUT(__umul64hi(a * 0x100000001ULL, b * 0x100000001ULL)); PUT(__mul24(a, b)); PUT(__umul24(a, b));
    PUT(__sad(a, b, 5)); PUT(__usad(a, b, 5)); PUT(__rhadd(int(a), int(b))); PUT(__uhadd(a, b)); PUT(__urhadd(a, b));
    PUT(__dp4a(int(a), int(b), 7)); PUT(__dp4a(a, b, 7u));
    PUT(min(int(a), int(b))); PUT(min(int(a), b)); PUT(max(-1LL, (long long)int(a))); REAL(max(t * 0.5f, 3.0)); PUT(abs(30 - t));
}

CORNER(conversion_intrinsics) {
    EACH_THREAD;
    float x = t == 0 ? 3e10f : t == 1 ? -3e10f : t == 2 ? NAN : (t - 30) * 0.25f;
    PUT(__float2int_rn(x)); PUT(__float2int_rz(x)); PUT(__float2int_ru(x)); PUT(__float2int_rd(x)); PUT(__float2uint_rn(x));
    double d = (t - 30) / 7.0;
    PUT(__float2ll_rd(d * 1e9)); PUT(__double2int_rn(d)); PUT(__double2ull_ru(d));
    PUT(__float_as_int(__double2float_rd(d))); PUT(__float_as_uint(__double2float_ru(d))); PUT(__float_as_int(__double2float_rz(d)));
    int n = (t - 30) * 33554433;
    PUT(__int2float_rz(n)); PUT(__int2float_ru(n)); PUT(__int2float_rn(n)); PUT(__uint2float_rd(n));
    PUT(__double2hiint(d)); PUT(__double2loint(d)); REAL(__hiloint2double(0x40000000 + t, t)); REAL(__int_as_float(0x3f800000 + t));
    REAL(__saturatef(x)); REAL(CUDART_INF_F); REAL(CUDART_PI_F);
}

CORNER(cuda_math) {
    EACH_THREAD;
    float x = (t + 1) * 0.11f, sine, cosine;
    sincosf(x, &sine, &cosine); REAL(sine); REAL(cosine); sincospif(x, &sine, &cosine); REAL(sine); REAL(cosine);
    REAL(rsqrtf(x)); REAL(rcbrtf(x)); REAL(exp10f(x / 4)); REAL(normcdff(x - 3)); REAL(erfinvf(x / 8)); REAL(rhypotf(x, 2));
    REAL(norm3df(x, 1, 2)); REAL(rnorm4df(x, 1, 2, 3)); REAL(sinpi(t * 0.5)); REAL(cospi(t * 0.5)); REAL(pow(x, 2));
    REAL(erfcinvf(x / 4)); REAL(normcdfinvf(x / 8)); REAL(erfcxf(x - 1)); REAL(erfcinv(exp(-10.0 * t - 7))); REAL(erfcx(t + 0.5));
    REAL(__expf(x)); REAL(__logf(x + 2)); REAL(__powf(x, 1.5f)); REAL(__fdividef(1, x)); REAL(__frcp_rn(x)); REAL(__fsqrt_rn(x));
    REAL(__fmaf_rn(x, x, 1)); REAL(__dadd_rn(x, 1)); PUT(sizeof(pow(x, 2))); PUT(sizeof(sqrt(x))); PUT(sizeof(fmax(x, 1.0))); PUT(sizeof(abs(x)));
}

CORNER(vector_types) {
    EACH_THREAD;
    __shared__ float4 quads[64];
    __shared__ float3 triples[64];
    quads[t] = make_float4(t, t + 0.5f, -t, 1); triples[t] = make_float3(t, 2 * t, 3 * t);
    __syncthreads();
    float4 q = quads[63 - t]; int2 pair = reinterpret_cast<const int2*>(in)[t / 2]; dim3 shape(2, 3); uint3 where = threadIdx;
    REAL(q.y + q.z); REAL(triples[t ^ 1].z); REAL(((float*)triples)[t]); PUT(pair.y); PUT(shape.y * shape.z); PUT(where.y); PUT(dim3(blockDim).x);
    PUT(sizeof(float3)); PUT(alignof(float3)); PUT(alignof(double2)); PUT(alignof(char4)); PUT(alignof(short2)); PUT(alignof(longlong2)); PUT(warpSize);
    PUT(__ldg(in + t)); PUT(__ldcs((const int4*)in + t / 4).z); PUT(__ldcv(in + 3)); __stcg(ints++, 5LL);
}

#define NARROW_CORNER(name, One, Two, word) \
    CORNER(name) { \
        EACH_THREAD; \
        auto bits = [](One h) { return __##word##_as_ushort(h); }; \
        float x = (t - 20) * 0.3337f; \
        One a = __float2##word(x), b = 1.7f, nan = NAN, sum = 0; \
        PUT(bits(a)); PUT(bits(__float2##word##_rz(x))); PUT(bits(__float2##word##_ru(x))); PUT(bits(__float2##word##_rd(x))); \
        PUT(bits(a + b)); PUT(bits(__hmul(a, b))); PUT(bits(a / b)); PUT(bits(-b)); PUT(bits(__hfma(a, b, b))); PUT(bits(__habs(a))); \
        PUT(bits(__hmax(a, nan))); PUT(a < b); PUT(nan != nan); PUT(__hne(nan, a)); PUT(__hgeu(nan, a)); PUT(__hisnan(nan)); \
        PUT(bits(One(t * 1000))); PUT(__##word##2int_rn(a)); PUT(__##word##2uint_rz(a)); PUT(int(a)); PUT(bits(hfloor(a))); PUT(bits(__hadd_sat(a, b))); \
        for (int i = 0; i < in[9]; ++i) sum += b; \
        PUT(bits(sum)); PUT(bits(__shfl_xor_sync(~0u, a, 1))); \
        Two pair = __floats2##word##2_rn(x, 2), both = __hadd2(pair, __float2##word##2_rn(0.5f)); \
        PUT(*reinterpret_cast<unsigned*>(&both)); REAL(__high2float(pair * both)); REAL(__##word##22float2(__lowhigh2highlow(both)).y); \
        PUT(bits(__shfl_down_sync(~0u, both, 1).x)); PUT(bits(__hgt2(pair, Two(b, b)).y)); PUT(sizeof(Two)); \
    }
NARROW_CORNER(half_precision, __half, __half2, half)
NARROW_CORNER(bfloat16, __nv_bfloat16, __nv_bfloat162, bfloat16)

CORNER(atomics) {
    EACH_THREAD;
    __shared__ int n[7]; __shared__ unsigned u[2]; __shared__ unsigned long long wide[2];
    __shared__ float f; __shared__ double d; __shared__ __half2 pair; __shared__ unsigned short small;
    if (t == 0) { for (int& cell : n) cell = 0; n[4] = -1; u[0] = u[1] = wide[0] = wide[1] = f = d = small = 0; pair = __float2half2_rn(0); }
    __syncthreads();
    atomicAdd(n, t); atomicSub(n + 1, 2); atomicMin(&n[2], 9 - t); atomicMax_block(&n[3], t * 3 % 17);
    atomicAnd(n + 4, ~(1 << t % 9)); atomicOr(n + 5, 1 << t % 5); atomicXor_block(n + 6, t * t);
    atomicInc(u, 9); atomicDec(u + 1, 9); atomicAdd(wide, 1ull << 40); atomicMax(wide + 1, t * (1ull << 35));
    atomicAdd(&f, 0.5f); atomicAdd_block(&d, t); atomicAdd(&pair, __floats2half2_rn(1, 2));
    int winners = __syncthreads_count(atomicCAS(&small, (unsigned short)0, (unsigned short)7) == 0);
    for (int cell : n) PUT(cell);
    PUT(u[0]); PUT(u[1]); PUT(wide[0]); PUT(wide[1]); REAL(f); REAL(d); REAL(__high2float(pair)); PUT(winners);
    __threadfence(); __threadfence_block();
    PUT(__syncthreads_and(t < 64)); PUT(__syncthreads_or(t == 70)); PUT(__syncthreads_or(t) != 0);
}

CORNER(atomic_references) {
    EACH_THREAD;
    __shared__ int n[3]; __shared__ float f; __shared__ unsigned long wide;
    if (t == 0) n[0] = n[1] = n[2] = f = wide = 0;
    __syncthreads();
    cuda::atomic_ref<int, cuda::thread_scope_block> total(n[0]), least(n[1]), claimed(n[2]);
    total.fetch_add(t, cuda::memory_order_relaxed); total -= 2; least.fetch_min(5 - t);
    cuda::atomic_ref<float, cuda::thread_scope_device>(f).fetch_add(0.25f);
    cuda::atomic_ref<unsigned long>(wide).fetch_or(1ul << t);
    int expected = 0, winners = __syncthreads_count(claimed.compare_exchange_strong(expected, 9));
    PUT(total.load()); PUT(least.load(cuda::memory_order_acquire)); REAL(f); PUT(wide); PUT(winners); PUT(int(claimed));
}

CORNER(complex_numbers) {
    EACH_THREAD;
    cuFloatComplex a = make_cuFloatComplex(t, 2), b = make_cuComplex(-1, t * 0.5f);
    cuDoubleComplex wide = cuComplexFloatToDouble(a);
    REAL(cuCrealf(cuCmulf(a, b))); REAL(cuCimagf(cuCdivf(a, b))); REAL(cuCabsf(cuCaddf(a, cuConjf(b)))); REAL(cuCsubf(a, b).y);
    REAL(cuCreal(cuCfma(wide, wide, wide))); REAL(cuCabs(cuCdiv(wide, make_cuDoubleComplex(3, 4))));
}

CORNER(shuffles) {
    EACH_THREAD;
    const unsigned all = 0xffffffff;
    PUT(__shfl_sync(all, t, 5)); PUT(__shfl_sync(all, t, t + 3, 8)); PUT(__shfl_sync(all, t, -1)); PUT(__shfl_up_sync(all, t, 2));
    PUT(__shfl_up_sync(all, t, 3, 4)); PUT(__shfl_down_sync(all, t, 7)); PUT(__shfl_down_sync(all, t, 1, 16));
    PUT(__shfl_xor_sync(all, t, 9)); PUT(__shfl_xor_sync(all, t, 8, 8)); PUT(__shfl_xor_sync(all, (long long)t << 40, 1));
    REAL(__shfl_down_sync(all, t / 3.0, 1)); PUT(__shfl_sync(all, (char)(t * 9), 31)); PUT(__shfl_sync(all, t > 3, 4));
}

CORNER(votes_and_reductions) {
    EACH_THREAD;
    const unsigned all = 0xffffffff, odd = __ballot_sync(all, t & 1);
    int same;
    PUT(odd); PUT(__all_sync(all, t < 40)); PUT(__any_sync(all, t == 3)); PUT(__uni_sync(all, t > 50));
    PUT(__match_any_sync(all, t % 3)); PUT(__match_any_sync(all, t / 8 * 0.5f)); PUT(__match_all_sync(all, t / 48, &same)); PUT(same);
    PUT(__reduce_add_sync(all, t)); PUT(__reduce_min_sync(all, 5 - t)); PUT(__reduce_max_sync(all, 5u - t));
    PUT(__reduce_and_sync(all, t | 6)); PUT(__reduce_or_sync(all, t)); PUT(__reduce_xor_sync(all, t * t));
    if (t & 1) { PUT(__reduce_add_sync(odd, t)); PUT(__ballot_sync(odd, t % 3)); __syncwarp(odd); }
}

CORNER(carved_shared_memory) {
    EACH_THREAD;
    extern __shared__ __align__(16) unsigned char pool[];
    extern __shared__ int same_pool[];
    double* doubles = (double*)pool;
    short* shorts = (short*)&doubles[64];
    char* chars = reinterpret_cast<char*>(shorts + 64);
    doubles[t] = t / 4.0; shorts[t] = -t; chars[t] = t;
    __syncthreads();
    REAL(doubles[63 - t]); PUT(shorts[t ^ 1]); PUT(same_pool[160 + t / 4]);
}
