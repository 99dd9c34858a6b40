#include "corner.h"

CORNER(small_types_promote_to_int) {
    unsigned char a = 200 + in[0], b = 100 + in[0];
    short s = -30000 + in[0];
    PUT(a + b); PUT((unsigned char)(a + b)); PUT(a * b); PUT(-a); PUT(~a); PUT(s + s); PUT(a << 4); PUT(sizeof(a + b));
}

CORNER(unsigned_wraps_around) {
    unsigned zero = in[0], big = 0xfffffff0u + in[3];
    unsigned long long wide = in[0];
    PUT(zero - 1); PUT(big + 100); PUT(big * big); PUT(-big); PUT(wide - 2); PUT((wide - 1) * 3);
}

CORNER(signed_meets_unsigned) {
    int minus = -in[1];
    unsigned one = in[1];
    PUT(minus < one); PUT(minus + one); PUT(minus / (one + 1)); PUT(minus < (long long)one);
    PUT(minus < sizeof(int)); PUT(in[1] ? minus : one); PUT(minus % 7u);
}

CORNER(division_truncates) {
    for (int a = -in[7]; a <= 7; a += 14)
        for (int b = -in[2]; b <= 2; b += 4) { PUT(a / b); PUT(a % b); }
    PUT(-9000000000LL / in[7]); PUT(-9000000000LL % in[7]); PUT(in[1] / 2 * 2.0f);
}

CORNER(shifts_take_the_left_type) {
    long long by = in[3];
    unsigned char byte = 0x81 + in[0];
    PUT(-in[17] >> by); PUT((0x80000000u + in[0]) >> by); PUT(1LL << in[40]); PUT(1u << in[31]);
    byte <<= in[1]; PUT(byte); byte >>= by - 2; PUT(byte); PUT(sizeof(1 << by));
}

CORNER(compound_assignment_computes_wide) {
    int i = in[7];
    i *= 1.5; PUT(i); i -= 0.5f; PUT(i); i /= -2; PUT(i); i %= 3; PUT(i); i /= 2u; PUT(i);
    signed char c = 100 + in[0];
    c += 100; PUT(c); c /= 2; PUT(c); c ^= 0x1ff; PUT(c);
    float f = in[1];
    f += 1e-9; REAL(f); f /= in[3]; REAL(f);
}

CORNER(narrowing_keeps_the_low_bits) {
    long long wide = 0x1234567890abcdefLL + in[0];
    PUT((int)wide); PUT((unsigned)wide); PUT((short)wide); PUT((char)wide); PUT((uint8_t)wide);
    PUT((unsigned long long)(signed char)wide); PUT((long long)(unsigned)(int)wide); PUT((int)(short)(int)wide);
}

CORNER(floats_to_integers_truncate) {
    float x = in[27] / 10.0f;
    PUT((int)x); PUT((int)-x); PUT((unsigned char)(x * 50)); PUT((long long)(x * -1e10)); PUT((unsigned)(x * 1e9));
    REAL((float)(16777216 + in[1])); REAL((double)(~0ull - in[0])); REAL((float)(0xffffffffu - in[0]));
    PUT((int)(float)(16777216 + in[1])); PUT((float)(0.1 * in[1]) == 0.1 * in[1]);
}

CORNER(double_literals_widen) {
    float x = in[1] / 3.0f;
    PUT(x * 0.1 == x * 0.1f); PUT(sizeof(x * 0.1)); PUT(x == 1.0 / 3); PUT((long long)(x * 3e15));
    REAL(1e-3f); REAL(0x1.8p1); REAL(.5e1f);
}

CORNER(bools_are_zero_or_one) {
    bool b = in[5], none = in[0], from_float = in[1] * 0.25f;
    PUT(b + b); PUT(from_float); PUT(!in[5]); PUT(!!in[5]); PUT(~b); PUT(-b); PUT(b ^ none); PUT(b > none);
    b += 1; PUT(b); b &= 2; PUT(b); none |= in[4]; PUT(none); PUT((bool)(in[1] << 8)); PUT(in[3] > in[2] > in[1]);
}

CORNER(increments) {
    int i = in[5];
    PUT(i++); PUT(i); PUT(++i); PUT(i--); PUT(--i); ++++i; PUT(i);
    unsigned char c = 255 + in[0]; c++; PUT(c); --c; PUT(c);
    float f = in[2] * 0.25f; REAL(f++); REAL(--f);
    PUT(in[9]++); PUT(++in[9]); in[9] = 9;
}

CORNER(short_circuits) {
    int calls = 0;
    PUT(in[0] && ++calls); PUT(in[1] || ++calls); PUT(calls);
    PUT(in[1] && ++calls); PUT(in[0] || calls++); PUT(calls);
    PUT(in[0] != 0 && 10 / in[0] > 1); PUT(in[0] ? 10 / in[0] : -1);
    in[2] && (calls = 40); in[2] || (calls = 50); PUT(calls);
}

CORNER(assignment_is_an_expression) {
    int a, b; signed char c; float f;
    a = b = c = 300 + in[0]; PUT(a); PUT(b);
    f = a = in[7] * 0.5f; REAL(f);
    (a = in[3]) += 4; PUT(a); PUT((a += 2) * 10); PUT(a);
    int cells[4] = {}, i = in[1];
    cells[i++] = i; PUT(cells[1]); cells[i++] += 5; PUT(cells[2]); PUT(i);
}

CORNER(comma_and_conditional) {
    int a = in[1], b = in[2];
    PUT((a += 10, b += a, b)); PUT(a < b ? a > 5 ? 1 : 2 : 3); REAL(in[1] ? 1 : 2.5f);
    (in[0] ? a : b) = 99; PUT(a); PUT(b); (in[1] ? a : b)++; PUT(a);
    in[1] ? (void)(a = 5) : (void)(b = 6); PUT(a + b); (a++, b) = 3; PUT(a * b);
}

CORNER(literals) {
    PUT('a'); PUT('\n'); PUT('\xff'); PUT(0777); PUT(0b1011); PUT(1'000'000); PUT(0xffffffff); PUT(-1u);
    PUT(sizeof(2147483648)); PUT(sizeof(0x80000000)); PUT(18446744073709551615ULL); PUT(-2147483647 - 1);
    PUT("tab\tquote\"\\\0z\377"[in[3]]); PUT("caf\xc3\xa9"[in[4]]); PUT(sizeof "abc"); PUT(R"(a\n)"[in[1]]);
}

CORNER(nan_and_infinity) {
    float zero = in[0], nan = zero / zero, inf = 1 / zero;
    PUT(nan == nan); PUT(nan != nan); PUT(nan < 1); PUT(!(nan >= 1)); PUT((bool)nan); PUT(inf > FLT_MAX);
    REAL(fmaxf(nan, 2)); REAL(fminf(3, nan)); REAL(nan > 2 ? nan : 2); REAL(1 / -zero); REAL(-INFINITY); REAL(NAN);
    PUT(std::isnan(inf - inf)); PUT(std::isinf(inf)); PUT(std::signbit(-zero)); PUT(std::isfinite(zero));
}

CORNER(rounding_functions) {
    for (int n = -in[5]; n <= 5; n += 2) {
        float x = n * 0.5f;
        REAL(roundf(x)); REAL(rintf(x)); REAL(floorf(x)); REAL(ceilf(x)); REAL(truncf(x)); PUT(lroundf(x)); PUT(llrint(x));
        REAL(fmodf(x, 2)); REAL(remainderf(x * 2, 2)); REAL(remainder(n * 1.3, 2.0)); REAL(copysignf(3, x)); REAL(fdimf(x, 1));
    }
}

CORNER(math_functions) {
    float x = in[3] * 0.25f;
    REAL(sqrtf(x)); REAL(expf(x)); REAL(logf(x)); REAL(sinf(x)); REAL(cosf(x)); REAL(tanhf(x)); REAL(erff(x));
    REAL(powf(x, 2.5f)); REAL(std::pow(x, 3)); REAL(std::sqrt(in[2])); REAL(atan2f(x, -1)); REAL(hypotf(x, 2));
    REAL(log1p(x)); REAL(expm1f(x)); REAL(exp2f(x)); REAL(log10f(x)); REAL(cbrtf(-x)); REAL(lgammaf(x)); REAL(fmaf(x, x, 1));
    REAL(std::abs(-x)); PUT(std::abs(-in[4])); PUT(sizeof(std::exp(x))); PUT(sizeof(std::exp(1))); REAL(M_PI * M_SQRT2);
}

CORNER(exponents_and_fractions) {
    int exponent; float whole;
    REAL(frexpf(in[48] * -1.0f, &exponent)); PUT(exponent); REAL(frexp(in[3] * 1e-30, &exponent)); PUT(exponent);
    REAL(frexpf(in[0], &exponent)); PUT(exponent);
    REAL(ldexpf(1.5f, in[10])); REAL(ldexp(1.0, -in[50] * 20)); REAL(scalbnf(3, 200 + in[0]));
    REAL(modff(in[11] * -0.25f, &whole)); REAL(whole); PUT(ilogbf(in[33])); REAL(logb(in[1] * 0.1));
    PUT(nextafterf(in[1], 2) > 1);
}

CORNER(limits) {
    PUT(INT_MAX); PUT(INT_MIN); PUT(UINT_MAX); PUT(LLONG_MIN); PUT(UINT64_MAX); PUT(CHAR_MIN); PUT(INT16_MIN); PUT(SIZE_MAX);
    PUT(std::numeric_limits<short>::min()); PUT(std::numeric_limits<unsigned>::max()); PUT(std::numeric_limits<long>::lowest());
    PUT(std::numeric_limits<float>::digits); PUT(std::numeric_limits<int>::digits); PUT(std::numeric_limits<bool>::max());
    REAL(FLT_MAX); REAL(FLT_MIN * 1e38); REAL(DBL_EPSILON * 1e16); REAL(std::numeric_limits<float>::epsilon() * 1e7);
    REAL(std::numeric_limits<double>::lowest()); REAL(-std::numeric_limits<float>::infinity());
    PUT(sizeof(long)); PUT(sizeof(size_t)); PUT(sizeof(void*)); PUT(alignof(double));
}

namespace enums {
enum Colour { red, green = 5, blue };
enum class Bits : unsigned char { low = 1, high = 128 };
__device__ Bits operator|(Bits a, Bits b) { return Bits(unsigned(a) | unsigned(b)); }
CORNER(enumerations) {
    Colour c = Colour(in[6]);
    Bits bits = in[1] ? Bits::high : Bits::low;
    PUT(c == blue); PUT(c + green); PUT(bits | Bits::low); PUT(bits > Bits::low); PUT(sizeof bits);
    enum { local = -3 };
    PUT(local * in[2]);
}
}

CORNER(hashing) {
    uint64_t state = 0x9e3779b97f4a7c15ULL * in[3];
    uint32_t small = 2166136261u;
    for (int round = 0; round < in[4]; ++round) {
        state ^= state >> 12; state ^= state << 25; state ^= state >> 27;
        small = (small ^ (uint8_t)state) * 16777619;
        small = small << 13 | small >> 19;
        PUT(state * 0x2545F4914F6CDD1DULL >> 32); PUT(small); REAL((small >> 8) / 16777216.0f);
    }
}
