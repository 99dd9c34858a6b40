// What nvcc finds in the host's headers, and NVRTC lacks. Only NVRTC is given this.

#define INFINITY (1.0f / 0.0f)
#define NAN (-(0.0f / 0.0f))
#define register

// Math on integers, or on a float and a double, is done in double. An exact overload is still preferred.
template <class T> using __kraise_integer = decltype(T() % 1 + 0.0);
template <class... T> using __kraise_numbers = decltype((0.0 + ... + T()));
#define KRAISE_WIDEN1(name) template <class T> __kraise_integer<T> name(T x) { return name(double(x)); }
#define KRAISE_WIDEN2(name) \
    template <class A, class B> __kraise_numbers<A, B> name(A a, B b) { return name(double(a), double(b)); }

KRAISE_WIDEN1(sqrt) KRAISE_WIDEN1(cbrt) KRAISE_WIDEN1(exp) KRAISE_WIDEN1(exp2) KRAISE_WIDEN1(fabs)
KRAISE_WIDEN1(log) KRAISE_WIDEN1(log2) KRAISE_WIDEN1(log10) KRAISE_WIDEN1(sin) KRAISE_WIDEN1(cos) KRAISE_WIDEN1(tan)
KRAISE_WIDEN1(acos) KRAISE_WIDEN1(atan) KRAISE_WIDEN1(tanh) KRAISE_WIDEN1(floor) KRAISE_WIDEN1(ceil) KRAISE_WIDEN1(round)
KRAISE_WIDEN2(pow) KRAISE_WIDEN2(fmin) KRAISE_WIDEN2(fmax) KRAISE_WIDEN2(fmod)
KRAISE_WIDEN2(atan2) KRAISE_WIDEN2(hypot) KRAISE_WIDEN2(copysign)

// For a `using namespace` whose header the kernel does not need.
namespace nvcuda { namespace wmma {} }
namespace cub {}
