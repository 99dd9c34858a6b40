// Enough of CUDA for g++ to compile a kernel. It includes nothing, so that each compile is quick.
typedef decltype(sizeof 0) size_t;
typedef decltype((char*)0 - (char*)0) ptrdiff_t;
typedef unsigned long long Bits;
struct uint3 { unsigned x, y, z; };
struct Place { uint3 thread, block, block_dim, grid_dim; unsigned lane, shared_bytes; char* shared; };

extern "C" {
int printf(const char*, ...);
void* memcpy(void*, const void*, size_t);
void host_yield();
int host_barrier(int predicate, int* living);
unsigned host_exchange(unsigned mask, Bits value, Bits* all);
unsigned host_active(void* site);
void host_fault(const char* code, const char* message);
Place* host_place();
}
static __thread uint3 threadIdx, blockIdx, blockDim, gridDim;

#define __CUDA_ARCH__ 700
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __shared__ thread_local
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(...)
#define assert(condition) ((condition) ? (void)0 : host_fault("CUDA_ERROR_ASSERT", #condition))

template <class To, class From> To host_cast(From value) {
    To bits{};
    memcpy(&bits, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return bits;
}

typedef _Float16 __half;
struct __nv_bfloat16 {
    unsigned short bits;
    __nv_bfloat16() = default;
    __nv_bfloat16(float value) {
        unsigned word = host_cast<unsigned>(value);
        bits = value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
    }
    operator float() const { return host_cast<float>((unsigned)bits << 16); }
};

#define UNARY(name) extern "C" float name##f(float); extern "C" double name(double); \
    inline float name(float x) { return name##f(x); }
#define BINARY(name) extern "C" float name##f(float, float); extern "C" double name(double, double); \
    inline float name(float x, float y) { return name##f(x, y); }
UNARY(sqrt) UNARY(cbrt) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh)
UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma) UNARY(fabs)
UNARY(j0) UNARY(j1) UNARY(y0) UNARY(y1)
UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(round)
BINARY(pow) BINARY(fmod) BINARY(fmin) BINARY(fmax) BINARY(atan2) BINARY(hypot) BINARY(copysign) BINARY(nextafter)
#define fma __builtin_fma
#define fmaf __builtin_fmaf
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double erfinv(double y) {
    if (!(fabs(y) < 1) || y == 0) return y == 0 ? y : fabs(y) == 1 ? y / 0 : 0. / 0;
    double x = 0;
    for (int step = 0; step < 60; ++step) x -= (erf(x) - y) * exp(x * x) * 0.886226925452758;
    return x;
}
inline float erfinvf(float y) { return erfinv(y); }
inline double normcdf(double x) { return erfc(x * -0.7071067811865476) / 2; }
inline float normcdff(float x) { return normcdf(x); }
extern "C" int fesetround(int);
#ifdef __aarch64__
enum { MODE_ru = 0x400000, MODE_rd = 0x800000, MODE_rz = 0xc00000 };
#else
enum { MODE_rd = 0x400, MODE_ru = 0x800, MODE_rz = 0xc00 };
#endif
#define IN_MODE(T, name, mode, formula) inline T name##_##mode(volatile T a, volatile T b = 0, volatile T c = 0) { \
    fesetround(MODE_##mode); volatile T result = formula; fesetround(0); return result; }
#define FOR_MODES(T, name, formula) \
    IN_MODE(T, name, rd, formula) IN_MODE(T, name, ru, formula) IN_MODE(T, name, rz, formula)
#define DIRECTED(name, formula) FOR_MODES(float, __f##name, formula) FOR_MODES(double, __d##name, formula)
DIRECTED(add, a + b) DIRECTED(mul, a * b) DIRECTED(div, a / b) DIRECTED(sqrt, sqrt(+a))
FOR_MODES(float, __fmaf, fmaf(a, b, c)) FOR_MODES(double, __fma, fma(a, b, c))
#define HINTED_LOAD(name) template <class T> T name(const T* pointer) { return *pointer; }
#define HINTED_STORE(name) template <class T, class V> void name(T* pointer, V value) { *pointer = value; }
HINTED_LOAD(__ldca) HINTED_LOAD(__ldcg) HINTED_LOAD(__ldcs) HINTED_LOAD(__ldlu)
HINTED_STORE(__stcg) HINTED_STORE(__stcs) HINTED_STORE(__stwb) HINTED_STORE(__stwt)
template <class T> T __hfma(T a, T b, T c) { return T(fma((double)a, (double)b, (double)c)); }
inline __nv_bfloat16 __ll2bfloat16_rn(long long n) { return (float)n; }
inline __nv_bfloat16 __ull2bfloat16_rn(unsigned long long n) { return (float)n; }

template <class A, class B> auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> auto max(A a, B b) { return a > b ? a : b; }
template <class T> T abs(T a) { return a < 0 ? -a : a; }
inline float __int_as_float(int bits) { return host_cast<float>(bits); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(Bits x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline Bits __brevll(Bits x) {
    Bits reversed = 0;
    for (int bit = 0; bit < 64; ++bit) reversed |= (x >> bit & 1) << (63 - bit);
    return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (Bits)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline Bits __umul64hi(Bits a, Bits b) { return (unsigned __int128)a * b >> 64; }

// Other threads of the block run during each of these, so the caller's index is put back afterwards.
template <class Wait> auto host_wait(Wait wait) {
    struct Restore { ~Restore() { threadIdx = host_place()->thread; } } restore;
    return wait();
}
inline void __threadfence() { __sync_synchronize(); host_wait(host_yield); }
#define __threadfence_block __threadfence
#define __threadfence_system __threadfence
inline int __syncthreads_count(int p, int* living = nullptr) { return host_wait([=] { return host_barrier(p, living); }); }
inline int __syncthreads_or(int p) { return __syncthreads_count(p) > 0; }
inline int __syncthreads_and(int p) { int living, count = __syncthreads_count(p, &living); return count == living; }
inline void __syncthreads() { __syncthreads_count(0); }
__attribute__((noinline)) inline unsigned __activemask() {
    void* site = __builtin_return_address(0);
    return host_wait([=] { return host_active(site); });
}

struct Lanes {
    Bits values[32];
    unsigned present;
    template <class T> Lanes(unsigned mask, T value) {
        present = host_wait([&] { return host_exchange(mask, host_cast<Bits>(value), values); });
    }
    unsigned holding(Bits value) const {
        unsigned lanes = 0;
        for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(values[lane] == value) << lane;
        return lanes & present;
    }
};
inline void __syncwarp(unsigned mask = ~0u) { Lanes(mask, 0); }
inline unsigned __ballot_sync(unsigned mask, int p) { return Lanes(mask, !!p).holding(1); }
inline int __any_sync(unsigned mask, int p) { return __ballot_sync(mask, p) != 0; }
inline int __all_sync(unsigned mask, int p) { return __ballot_sync(mask, !p) == 0; }
inline int __uni_sync(unsigned mask, int p) { return Lanes(mask, !!p).holding(!p) == 0; }
template <class T> unsigned __match_any_sync(unsigned mask, T v) { return Lanes(mask, v).holding(host_cast<Bits>(v)); }
template <class T> unsigned __match_all_sync(unsigned mask, T v, int* equal) {
    Lanes lanes(mask, v);
    return (*equal = lanes.holding(host_cast<Bits>(v)) == lanes.present) ? mask : 0;
}
#define SHUFFLE(name, source, valid) template <class T> T name(unsigned mask, T value, int b, int width = 32) { \
    int lane = host_place()->lane, first = lane & -width, from = (b &= 31, source); \
    return host_cast<T>(Lanes(mask, value).values[valid ? from : lane]); }
SHUFFLE(__shfl_sync, first + (b & (width - 1)), true)
SHUFFLE(__shfl_up_sync, lane - b, from >= first)
SHUFFLE(__shfl_down_sync, lane + b, from < first + width)
SHUFFLE(__shfl_xor_sync, lane ^ b, from < first + width)

template <class T, class Update> T host_atomic(T* element, Update update) {
    T old = *element, fresh;
    do fresh = update(old); while (!__atomic_compare_exchange(element, &old, &fresh, false, 5, 5));
    host_wait(host_yield);
    return old;
}
template <class T> T host_add(T a, T b) { return a + b; }
inline int host_add(int a, int b) { return (unsigned)a + b; }
#define SCOPED(name, result) template <class T, class... V> T name(T* element, V... operands) { \
    T given[] = {(T)operands...}, v = given[sizeof...(V) - 1]; \
    return host_atomic(element, [&](T old) -> T { return result; }); }
#define ATOMIC(name, result) SCOPED(name, result) SCOPED(name##_block, result) SCOPED(name##_system, result)
ATOMIC(atomicAdd, host_add(old, v)) ATOMIC(atomicSub, (unsigned)old - v) ATOMIC(atomicExch, v)
ATOMIC(atomicMin, min(old, v)) ATOMIC(atomicMax, max(old, v))
ATOMIC(atomicAnd, old & v) ATOMIC(atomicOr, old | v) ATOMIC(atomicXor, old ^ v)
ATOMIC(atomicInc, old >= v ? 0 : old + 1) ATOMIC(atomicDec, old == 0 || old > v ? v : old - 1)
ATOMIC(atomicCAS, old == given[0] ? v : old)

// The sanitizer calls these. A signed overflow that wraps here may do anything on a GPU.
#define OVERFLOW(kind) extern "C" __attribute__((visibility("hidden"))) void __ubsan_handle_##kind##_overflow( \
    void*, void*, void*) { host_fault("signed overflow", #kind); }
OVERFLOW(add) OVERFLOW(sub) OVERFLOW(mul)

template <int... I> struct Positions {};
template <class... A, int... I> void host_call(void (*kernel)(A...), char** table, Positions<I...>) {
    Place* place = host_place();
    threadIdx = place->thread, blockIdx = place->block, blockDim = place->block_dim, gridDim = place->grid_dim;
    kernel(*(A*)table[I]...);
}
template <class... A> void host_call(void (*kernel)(A...), char** table) {
    host_call(kernel, table, Positions<__integer_pack((int)sizeof...(A))...>{});
}
template <class... A> int host_sizes(void (*)(A...), size_t* sizes) {
    ((*sizes++ = sizeof(A)), ...);
    return sizeof...(A);
}
