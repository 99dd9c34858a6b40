// The math library. The fast forms mean the same as the accurate ones.

namespace __kraise {
template <class... T> using if_numbers = std::enable_if_t<(std::is_arithmetic<T>::value && ...), double>;
template <class T> using if_integer = std::enable_if_t<std::is_integral<T>::value, double>;
}

#define KRAISE_MATH1(name, op) \
    KRAISE_OP(apply op) float name##f(float); \
    KRAISE_OP(apply op) float name(float); \
    KRAISE_OP(apply op) double name(double); \
    template <class T> KRAISE_OP(apply op) __kraise::if_integer<T> name(T);

#define KRAISE_MATH2(name, op) \
    KRAISE_OP(apply op) float name##f(float, float); \
    KRAISE_OP(apply op) float name(float, float); \
    KRAISE_OP(apply op) double name(double, double); \
    template <class A, class B> KRAISE_OP(apply op) __kraise::if_numbers<A, B> name(A, B);

#define KRAISE_SAME_NAME(name) KRAISE_MATH1(name, name)
KRAISE_SAME_NAME(sqrt) KRAISE_SAME_NAME(rsqrt) KRAISE_SAME_NAME(cbrt)
KRAISE_SAME_NAME(exp) KRAISE_SAME_NAME(exp2) KRAISE_SAME_NAME(expm1)
KRAISE_SAME_NAME(log) KRAISE_SAME_NAME(log2) KRAISE_SAME_NAME(log10) KRAISE_SAME_NAME(log1p)
KRAISE_SAME_NAME(sin) KRAISE_SAME_NAME(cos) KRAISE_SAME_NAME(tan)
KRAISE_SAME_NAME(asin) KRAISE_SAME_NAME(acos) KRAISE_SAME_NAME(atan)
KRAISE_SAME_NAME(sinh) KRAISE_SAME_NAME(cosh) KRAISE_SAME_NAME(tanh)
KRAISE_SAME_NAME(asinh) KRAISE_SAME_NAME(acosh) KRAISE_SAME_NAME(atanh)
KRAISE_SAME_NAME(erf) KRAISE_SAME_NAME(erfc) KRAISE_SAME_NAME(erfinv)
KRAISE_SAME_NAME(tgamma) KRAISE_SAME_NAME(lgamma)
KRAISE_SAME_NAME(floor) KRAISE_SAME_NAME(ceil) KRAISE_SAME_NAME(trunc) KRAISE_SAME_NAME(rint) KRAISE_SAME_NAME(round)
KRAISE_MATH1(fabs, abs) KRAISE_MATH1(nearbyint, rint)
KRAISE_MATH2(pow, pow) KRAISE_MATH2(fmod, rem) KRAISE_MATH2(fmin, min) KRAISE_MATH2(fmax, max)
KRAISE_MATH2(atan2, atan2) KRAISE_MATH2(hypot, hypot) KRAISE_MATH2(copysign, copysign)
KRAISE_MATH2(nextafter, nextafter)

// A long odd exponent is rounded to an even float.
KRAISE_INLINE float pow(float x, int n) {
    return n & 1 && (n > 1 << 24 || n < -(1 << 24)) ? copysignf(powf(x, n), x) : powf(x, n);
}
KRAISE_OP(apply fma) float fmaf(float, float, float);
KRAISE_OP(apply fma) float fma(float, float, float);
KRAISE_OP(apply fma) double fma(double, double, double);
template <class A, class B, class C> KRAISE_OP(apply fma) __kraise::if_numbers<A, B, C> fma(A, B, C);

#define KRAISE_TEST(name) \
    KRAISE_OP(measure name) bool name(float); \
    KRAISE_OP(measure name) bool name(double); \
    template <class T, class = __kraise::if_integer<T>> KRAISE_INLINE bool name(T n) { return name(double(n)); }
KRAISE_TEST(isnan) KRAISE_TEST(isinf) KRAISE_TEST(isfinite) KRAISE_TEST(signbit)
KRAISE_OP(measure isnan) int __isnanf(float);
KRAISE_OP(measure isinf) int __isinff(float);
KRAISE_OP(measure signbit) int __signbitf(float);
KRAISE_OP(measure isnan) int __isnan(double);
KRAISE_OP(measure isinf) int __isinf(double);
KRAISE_OP(measure isfinite) int __finite(double);
KRAISE_OP(measure signbit) int __signbit(double);
KRAISE_OP(measure isfinite) int __finitef(float);

KRAISE_OP(apply abs) int abs(int);
KRAISE_OP(apply abs) long abs(long);
KRAISE_OP(apply abs) long long abs(long long);
KRAISE_OP(apply abs) float abs(float);
KRAISE_OP(apply abs) double abs(double);
KRAISE_OP(apply abs) long labs(long);
KRAISE_OP(apply abs) long long llabs(long long);

#define KRAISE_MIXED(op, Narrow, Wide) \
    KRAISE_OP(apply op) Narrow op(Narrow, Narrow); \
    KRAISE_OP(apply op) Wide op(Wide, Wide); \
    KRAISE_OP(apply op) Wide op(Narrow, Wide); \
    KRAISE_OP(apply op) Wide op(Wide, Narrow);
#define KRAISE_EXTREME(op) \
    KRAISE_MIXED(op, int, unsigned) \
    KRAISE_MIXED(op, long, unsigned long) \
    KRAISE_MIXED(op, long long, unsigned long long) \
    KRAISE_MIXED(op, float, double) \
    KRAISE_OP(apply op) unsigned u##op(unsigned, unsigned); \
    KRAISE_OP(apply op) long long ll##op(long long, long long); \
    KRAISE_OP(apply op) unsigned long long ull##op(unsigned long long, unsigned long long);
KRAISE_EXTREME(min) KRAISE_EXTREME(max)

// Functions that are made of the others.

#define KRAISE_DERIVED(T, f) \
    KRAISE_OP(apply exp10) T exp10##f(T); \
    KRAISE_OP(apply sinpi) T sinpi##f(T); \
    KRAISE_OP(apply cospi) T cospi##f(T); \
    KRAISE_OP(apply normcdf) T normcdf##f(T); \
    KRAISE_OP(apply normcdfinv) T normcdfinv##f(T); \
    KRAISE_OP(apply erfcx) T erfcx##f(T); \
    KRAISE_OP(apply erfcinv) T erfcinv##f(T); \
    KRAISE_OP(apply logb) T logb##f(T); \
    KRAISE_OP(apply fdim) T fdim##f(T, T); \
    KRAISE_OP(apply remainder) T remainder##f(T, T); \
    KRAISE_INLINE T rcbrt##f(T x) { return 1 / cbrt(x); } \
    KRAISE_INLINE void sincos##f(T x, T* sine, T* cosine) { *sine = sin(x); *cosine = cos(x); } \
    KRAISE_INLINE void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi##f(x); *cosine = cospi##f(x); } \
    KRAISE_INLINE T modf##f(T x, T* whole) { *whole = trunc(x); return copysign(isinf(x) ? T(0) : x - trunc(x), x); } \
    KRAISE_OP(apply ldexp) T ldexp##f(T x, int exponent); \
    KRAISE_OP(apply ldexp) T scalbn##f(T x, int exponent); \
    KRAISE_INLINE T frexp##f(T x, int* exponent) { \
        *exponent = x == 0 || !isfinite(x) ? 0 : int(logb##f(x)) + 1; \
        return ldexp##f(x, -*exponent); \
    } \
    KRAISE_INLINE int ilogb##f(T x) { return isinf(x) ? INT_MAX : x == 0 || x != x ? INT_MIN : int(logb##f(x)); } \
    KRAISE_INLINE long lrint##f(T x) { return long(rint(x)); } \
    KRAISE_INLINE long long llrint##f(T x) { return (long long)rint(x); } \
    KRAISE_INLINE long lround##f(T x) { return long(round(x)); } \
    KRAISE_INLINE long long llround##f(T x) { return (long long)round(x); }
KRAISE_DERIVED(float, f) KRAISE_DERIVED(float, ) KRAISE_DERIVED(double, )

// CUDA has no overloads of these for float.
#define KRAISE_NORMS(T, f) \
    KRAISE_INLINE T rhypot##f(T x, T y) { return 1 / hypot(x, y); } \
    KRAISE_INLINE T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); } \
    KRAISE_INLINE T rnorm3d##f(T x, T y, T z) { return 1 / hypot(hypot(x, y), z); } \
    KRAISE_INLINE T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); } \
    KRAISE_INLINE T rnorm4d##f(T x, T y, T z, T w) { return 1 / hypot(hypot(x, y), hypot(z, w)); }
KRAISE_NORMS(float, f) KRAISE_NORMS(double, )

KRAISE_INLINE float nanf(const char*) { return NAN; }
KRAISE_INLINE double nan(const char*) { return NAN; }

KRAISE_OP(apply exp) float __expf(float);
KRAISE_OP(apply log) float __logf(float);
KRAISE_OP(apply log2) float __log2f(float);
KRAISE_OP(apply log10) float __log10f(float);
KRAISE_OP(apply sin) float __sinf(float);
KRAISE_OP(apply cos) float __cosf(float);
KRAISE_OP(apply tan) float __tanf(float);
KRAISE_OP(apply tanh) float __tanhf(float);
KRAISE_OP(apply pow) float __powf(float, float);
KRAISE_OP(apply div) float __fdividef(float, float);
KRAISE_OP(apply div) float fdividef(float, float);
KRAISE_OP(apply rsqrt) float __frsqrt_rn(float);
KRAISE_OP(apply fma) float __fmaf_rn(float, float, float);
KRAISE_OP(apply fma) float __fmaf_ieee_rn(float, float, float);
KRAISE_OP(apply fma) double __fma_rn(double, double, double);
KRAISE_OP(apply exp10) float __exp10f(float);
KRAISE_INLINE void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
KRAISE_OP(apply saturate) float __saturatef(float);

#define KRAISE_TO_NEAREST(T, prefix) \
    KRAISE_OP(apply add_rn) T prefix##add_rn(T, T); \
    KRAISE_OP(apply sub_rn) T prefix##sub_rn(T, T); \
    KRAISE_OP(apply mul_rn) T prefix##mul_rn(T, T); \
    KRAISE_OP(apply div) T prefix##div_rn(T, T); \
    KRAISE_OP(apply sqrt) T prefix##sqrt_rn(T); \
    KRAISE_INLINE T prefix##rcp_rn(T x) { return 1 / x; }
KRAISE_TO_NEAREST(float, __f) KRAISE_TO_NEAREST(double, __d)
