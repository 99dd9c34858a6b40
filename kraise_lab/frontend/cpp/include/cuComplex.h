#pragma once

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define KRAISE_COMPLEX(Complex, Real, f) \
    __host__ KRAISE_INLINE Complex make_##Complex(Real re, Real im) { return {re, im}; } \
    KRAISE_INLINE Real cuCreal##f(Complex a) { return a.x; } \
    KRAISE_INLINE Real cuCimag##f(Complex a) { return a.y; } \
    KRAISE_INLINE Real cuCabs##f(Complex a) { return hypot(a.x, a.y); } \
    KRAISE_INLINE Complex cuConj##f(Complex a) { return {a.x, -a.y}; } \
    KRAISE_INLINE Complex cuCadd##f(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; } \
    KRAISE_INLINE Complex cuCsub##f(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; } \
    KRAISE_INLINE Complex cuCmul##f(Complex a, Complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
    KRAISE_INLINE Complex cuCfma##f(Complex a, Complex b, Complex c) { return cuCadd##f(cuCmul##f(a, b), c); } \
    KRAISE_INLINE Complex cuCdiv##f(Complex a, Complex b) { \
        Real size = cuCabs##f(b); \
        Complex turned = cuCmul##f(a, {b.x / size, -b.y / size}); \
        return {turned.x / size, turned.y / size}; \
    }
KRAISE_COMPLEX(cuFloatComplex, float, f)
KRAISE_COMPLEX(cuDoubleComplex, double, )

__host__ KRAISE_INLINE cuComplex make_cuComplex(float re, float im) { return {re, im}; }
KRAISE_INLINE cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex a) { return {a.x, a.y}; }
KRAISE_INLINE cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return {float(a.x), float(a.y)}; }
