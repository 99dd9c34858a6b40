// What device code uses of <cmath>, <cstdint>, <algorithm>, <utility> and <array>.

namespace std {

using ::size_t, ::ptrdiff_t, ::intptr_t, ::uintptr_t, ::printf, ::memcpy, ::memset;
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::abs, ::fabs, ::fabsf, ::fmin, ::fminf, ::fmax, ::fmaxf, ::fmod, ::fma, ::fmaf, ::fdim, ::remainder, ::copysign;
using ::sqrt, ::sqrtf, ::cbrt, ::hypot, ::pow, ::powf, ::exp, ::expf, ::exp2, ::expm1;
using ::log, ::logf, ::log2, ::log10, ::log1p, ::erf, ::erfc, ::tgamma, ::lgamma;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
using ::floor, ::ceil, ::trunc, ::round, ::rint, ::nearbyint, ::lround, ::lrint, ::llround, ::llrint;
using ::modf, ::frexp, ::ldexp, ::scalbn, ::logb, ::ilogb, ::nextafter, ::isnan, ::isinf, ::isfinite, ::signbit;
using nullptr_t = decltype(nullptr);

// By value, so that no choice between addresses is needed.
template <class T> constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> constexpr T clamp(T x, T low, T high) { return x < low ? low : high < x ? high : x; }

#ifndef __CUDACC_RTC__
template <class T> constexpr remove_reference_t<T>&& move(T&& x) { return static_cast<remove_reference_t<T>&&>(x); }
template <class T> constexpr T&& forward(remove_reference_t<T>& x) { return static_cast<T&&>(x); }
template <class T> class initializer_list {
    const T* first;
    size_t count;

public:
    constexpr const T* begin() const { return first; }
    constexpr const T* end() const { return first + count; }
    constexpr size_t size() const { return count; }
};
#endif

template <class T> constexpr void swap(T& a, T& b) {
    T kept = a;
    a = b;
    b = kept;
}

template <class A, class B> struct pair {
    A first;
    B second;
    constexpr pair() : first(), second() {}
    constexpr pair(A first, B second) : first(first), second(second) {}
};
template <class A, class B> constexpr pair<A, B> make_pair(A first, B second) { return {first, second}; }

template <class T, size_t length> struct array {
    using value_type = T;
    T __items[length];
    constexpr T& operator[](size_t n) { return __items[n]; }
    constexpr const T& operator[](size_t n) const { return __items[n]; }
    constexpr T* data() { return __items; }
    constexpr const T* data() const { return __items; }
    constexpr T* begin() { return __items; }
    constexpr const T* begin() const { return __items; }
    constexpr T* end() { return __items + length; }
    constexpr const T* end() const { return __items + length; }
    constexpr size_t size() const { return length; }
    constexpr void fill(T value) {
        for (size_t n = 0; n < length; ++n) __items[n] = value;
    }
};

}

#ifndef __CUDACC_RTC__
namespace cuda { namespace std { using namespace ::std; } }
#endif
