// Arithmetic on vector types, for kernels from NVIDIA's samples, which include a header of this name.
// A copy of the real one in include_dirs is found first. NVRTC is given this text too.
#ifndef KRAISE_HELPER_MATH
#define KRAISE_HELPER_MATH

#define KRAISE_HD inline __host__ __device__
#define KRAISE_EACH2(F, ...) F(x, __VA_ARGS__), F(y, __VA_ARGS__)
#define KRAISE_EACH3(F, ...) KRAISE_EACH2(F, __VA_ARGS__), F(z, __VA_ARGS__)
#define KRAISE_EACH4(F, ...) KRAISE_EACH3(F, __VA_ARGS__), F(w, __VA_ARGS__)
#define KRAISE_BOTH(c, op) __a.c op __b.c
#define KRAISE_CALL1(c, function) function(__a.c)
#define KRAISE_CALL2(c, function) function(__a.c, __b.c)
#define KRAISE_SAME(c, value) value
#define KRAISE_ADD_PRODUCT(c, total) total += __a.c * __b.c

#define KRAISE_OPERATOR(Vector, Scalar, count, op) \
    KRAISE_HD Vector operator op(Vector __a, Vector __b) { return {KRAISE_EACH##count(KRAISE_BOTH, op)}; } \
    KRAISE_HD Vector operator op(Vector __a, Scalar __b) { return __a op make_##Vector(__b); } \
    KRAISE_HD Vector operator op(Scalar __a, Vector __b) { return make_##Vector(__a) op __b; } \
    KRAISE_HD void operator op##=(Vector& __a, Vector __b) { __a = __a op __b; } \
    KRAISE_HD void operator op##=(Vector& __a, Scalar __b) { __a = __a op __b; }

#define KRAISE_VECTOR(Vector, Scalar, count, least, most) \
    KRAISE_HD Vector make_##Vector(Scalar __a) { return {KRAISE_EACH##count(KRAISE_SAME, __a)}; } \
    KRAISE_OPERATOR(Vector, Scalar, count, +) KRAISE_OPERATOR(Vector, Scalar, count, -) \
    KRAISE_OPERATOR(Vector, Scalar, count, *) KRAISE_OPERATOR(Vector, Scalar, count, /) \
    KRAISE_HD Vector operator-(Vector __a) { return {KRAISE_EACH##count(KRAISE_CALL1, -)}; } \
    KRAISE_HD Vector least(Vector __a, Vector __b) { return {KRAISE_EACH##count(KRAISE_CALL2, least)}; } \
    KRAISE_HD Vector most(Vector __a, Vector __b) { return {KRAISE_EACH##count(KRAISE_CALL2, most)}; } \
    KRAISE_HD Vector clamp(Vector __a, Vector __low, Vector __high) { return most(__low, least(__a, __high)); } \
    KRAISE_HD Vector clamp(Vector __a, Scalar __low, Scalar __high) { return clamp(__a, make_##Vector(__low), make_##Vector(__high)); } \
    KRAISE_HD Scalar dot(Vector __a, Vector __b) { Scalar __sum = 0; return KRAISE_EACH##count(KRAISE_ADD_PRODUCT, __sum); }

#define KRAISE_SCALAR(word, Scalar, least, most) \
    KRAISE_HD Scalar clamp(Scalar __a, Scalar __low, Scalar __high) { return most(__low, least(__a, __high)); } \
    KRAISE_VECTOR(word##2, Scalar, 2, least, most) \
    KRAISE_VECTOR(word##3, Scalar, 3, least, most) \
    KRAISE_VECTOR(word##4, Scalar, 4, least, most) \
    KRAISE_HD word##2 make_##word##2(word##3 __a) { return {__a.x, __a.y}; } \
    KRAISE_HD word##3 make_##word##3(word##4 __a) { return {__a.x, __a.y, __a.z}; } \
    KRAISE_HD word##3 make_##word##3(word##2 __a, Scalar __last = 0) { return {__a.x, __a.y, __last}; } \
    KRAISE_HD word##4 make_##word##4(word##3 __a, Scalar __last = 0) { return {__a.x, __a.y, __a.z, __last}; }
KRAISE_SCALAR(float, float, fminf, fmaxf)
KRAISE_SCALAR(int, int, min, max)
KRAISE_SCALAR(uint, unsigned, min, max)

#define KRAISE_SMOOTH(Type) \
    KRAISE_HD Type lerp(Type __a, Type __b, float __t) { return __a + __t * (__b - __a); } \
    KRAISE_HD Type fracf(Type __a) { return __a - floorf(__a); } \
    KRAISE_HD Type smoothstep(Type __a, Type __b, Type __x) { \
        Type __t = clamp((__x - __a) / (__b - __a), 0.0f, 1.0f); \
        return __t * __t * (3.0f - 2.0f * __t); \
    }

#define KRAISE_GEOMETRY(count) \
    KRAISE_HD float##count make_float##count(int##count __a) { return {KRAISE_EACH##count(KRAISE_CALL1, float)}; } \
    KRAISE_HD float##count make_float##count(uint##count __a) { return {KRAISE_EACH##count(KRAISE_CALL1, float)}; } \
    KRAISE_HD int##count make_int##count(float##count __a) { return {KRAISE_EACH##count(KRAISE_CALL1, int)}; } \
    KRAISE_HD int##count make_int##count(uint##count __a) { return {KRAISE_EACH##count(KRAISE_CALL1, int)}; } \
    KRAISE_HD uint##count make_uint##count(int##count __a) { return {KRAISE_EACH##count(KRAISE_CALL1, unsigned)}; } \
    KRAISE_HD int##count abs(int##count __a) { return {KRAISE_EACH##count(KRAISE_CALL1, abs)}; } \
    KRAISE_HD float##count fabs(float##count __a) { return {KRAISE_EACH##count(KRAISE_CALL1, fabsf)}; } \
    KRAISE_HD float##count floorf(float##count __a) { return {KRAISE_EACH##count(KRAISE_CALL1, floorf)}; } \
    KRAISE_HD float##count fmodf(float##count __a, float##count __b) { return {KRAISE_EACH##count(KRAISE_CALL2, fmodf)}; } \
    KRAISE_HD float length(float##count __a) { return sqrtf(dot(__a, __a)); } \
    KRAISE_HD float##count normalize(float##count __a) { return __a * rsqrtf(dot(__a, __a)); } \
    KRAISE_SMOOTH(float##count)
KRAISE_SMOOTH(float) KRAISE_GEOMETRY(2) KRAISE_GEOMETRY(3) KRAISE_GEOMETRY(4)

KRAISE_HD float3 cross(float3 __a, float3 __b) {
    return {__a.y * __b.z - __a.z * __b.y, __a.z * __b.x - __a.x * __b.z, __a.x * __b.y - __a.y * __b.x};
}
KRAISE_HD float3 reflect(float3 __ray, float3 __normal) { return __ray - 2.0f * dot(__normal, __ray) * __normal; }

#endif
