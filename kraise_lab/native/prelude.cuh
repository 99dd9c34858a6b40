// What nvcc's host headers give to device code, and NVRTC lacks. The sizes are those of 64-bit Linux.
#pragma once

#ifdef __LP64__
#define KRAISE_INT64 long
#else
#define KRAISE_INT64 long long
#endif
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef KRAISE_INT64 int64_t, intptr_t, ssize_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t, ushort;
typedef unsigned uint32_t, uint;
typedef unsigned KRAISE_INT64 uint64_t, uintptr_t, ulong;

#define CHAR_BIT 8
#define CHAR_MIN (-128)
#define CHAR_MAX 127
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295u
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX ((long)(ULONG_MAX >> 1))
#define ULONG_MAX (~0ul)
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 9223372036854775807ll
#define ULLONG_MAX 18446744073709551615ull
#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN ((int64_t)LLONG_MIN)
#define INT64_MAX ((int64_t)LLONG_MAX)
#define UINT64_MAX ((uint64_t)ULLONG_MAX)
#define SIZE_MAX UINT64_MAX
#define INT32_C(x) x
#define UINT32_C(x) x##u
#define INT64_C(x) ((int64_t)x##ll)
#define UINT64_C(x) ((uint64_t)x##ull)

#define FLT_MIN 0x1p-126f
#define FLT_MAX 0x1.fffffep127f
#define FLT_EPSILON 0x1p-23f
#define FLT_MANT_DIG 24
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#define INFINITY __builtin_huge_valf()
#define HUGE_VALF __builtin_huge_valf()
#define HUGE_VAL __builtin_huge_val()
#define NAN __builtin_nanf("")

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::size_t, ::ptrdiff_t, ::intptr_t, ::uintptr_t, ::memcpy, ::memset, ::printf;
using ::abs, ::fabs, ::fmin, ::fmax, ::fmod, ::fma, ::fdim, ::remainder, ::copysign, ::nextafter, ::hypot;
using ::sqrt, ::cbrt, ::pow, ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::ldexp, ::frexp, ::modf;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
using ::erf, ::erfc, ::tgamma, ::lgamma, ::floor, ::ceil, ::trunc, ::round, ::rint, ::nearbyint, ::lround;
using ::isnan, ::isinf, ::isfinite, ::signbit, ::fabsf, ::fminf, ::fmaxf, ::sqrtf, ::expf, ::logf, ::powf;

template <class T> constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> constexpr const T& clamp(const T& x, const T& low, const T& high) {
    return x < low ? low : high < x ? high : x;
}
template <class T> constexpr void swap(T& a, T& b) {
    T saved = a;
    a = b;
    b = saved;
}
}
