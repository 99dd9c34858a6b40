#include "corner.h"

namespace overloads {
__device__ int which(int) { return 1; }
__device__ int which(float) { return 2; }
__device__ int which(double) { return 3; }
__device__ int which(const int*) { return 4; }
template <class T> __device__ int which(T) { return 5; }
template <> __device__ int which<char>(char) { return 6; }
__device__ int later(int a, int b = 10, float c = 0.5f);
CORNER(overloads_and_default_arguments) {
    PUT(which(in[0])); PUT(which(1.f * in[0])); PUT(which(in[0] * 1.)); PUT(which((const int*)in)); PUT(which(in)); PUT(which('a'));
    PUT(later(in[1])); PUT(later(in[1], 2)); PUT(later(in[1], 2, 9));
}
__device__ int later(int a, int b, float c) { return a + b * c; }
}

namespace recursion {
template <int N> __device__ int power(int x) { if constexpr (N == 0) return 1; else return x * power<N - 1>(x); }
template <int N> struct Factorial { static constexpr long value = N * Factorial<N - 1>::value; };
template <> struct Factorial<0> { static constexpr long value = 1; };
constexpr __host__ __device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
constexpr __host__ __device__ int log2_of(int n) { int bits = 0; while (n >>= 1) ++bits; return bits; }
CORNER(recursion_while_compiling) {
    constexpr int eighth = fibonacci(8);
    int sized[log2_of(64)];
    PUT(power<5>(in[3])); PUT(Factorial<15>::value); PUT(eighth); PUT(fibonacci(10)); PUT(sizeof sized); PUT(log2_of(in[33]));
}
}

namespace containers {
template <class T, int N = 3> struct Stack {
    T items[N]; int count;
    __device__ Stack() : count(0) {}
    __device__ void push(T item) { if (count < N) items[count++] = item; }
    template <class U> __device__ U total() const { U sum{}; for (int i = 0; i < count; ++i) sum += items[i]; return sum; }
};
template <class T> struct Stack<T*, 1> { static constexpr int special = 42; };
template <class T> struct Twin { Stack<T, 2> left, right; T scale = 2; };
CORNER(class_templates) {
    Stack<float> stack;
    for (int i = 1; i < in[6]; ++i) stack.push(i * 0.75f);
    PUT(stack.total<int>()); REAL(stack.total<double>()); PUT(Stack<int*, 1>::special);
    Twin<short> twin; twin.right.push(in[7]); PUT(twin.left.count); PUT(twin.right.total<int>() * twin.scale);
}
}

namespace traits {
template <class T> __device__ std::enable_if_t<std::is_integral<T>::value, T> halve(T x) { return x >> 1; }
template <class T> __device__ std::enable_if_t<std::is_floating_point_v<T>, T> halve(T x) { return x / 2; }
template <class T> using Wider = std::conditional_t<sizeof(T) < 4, int, long long>;
template <class T> constexpr T third = T(1) / 3;
CORNER(type_traits) {
    auto x = in[7] * 1.0f; decltype(x) y = 3; using Small = uint8_t;
    PUT(halve(in[7])); REAL(halve(x + y)); PUT(sizeof(Wider<Small>)); REAL(third<double>); PUT(third<int>);
    PUT(std::is_same_v<std::decay_t<const int&>, int>); PUT(std::is_signed<char>::value); PUT(std::make_unsigned_t<short>(-in[1]));
    PUT(sizeof(std::common_type_t<int, double>)); PUT(std::is_pointer_v<decltype(ints)> || true); PUT(std::integral_constant<int, 4>{} + 1);
}
}

namespace packs {
__device__ int largest(int a) { return a; }
template <class... Rest> __device__ int largest(int a, Rest... rest) { int b = largest(rest...); return a > b ? a : b; }
template <int... N> __device__ int weigh(const int* items) { int picked[] = {items[N]...}; return picked[sizeof...(N) - 1] + (items[N] + ...); }
template <class... T> __device__ void clear(T&... items) { ((items = 0), ...); }
template <char C, bool B, unsigned long U> __device__ long long constants() { return B ? C + U : 0; }
CORNER(parameter_packs) {
    int a = in[1]; float b = 2;
    PUT(largest(in[3], in[9], 4)); PUT(weigh<2, 5, 7>(in)); clear(a, b); PUT(a + b); PUT(constants<'a', true, 1ul << 40>());
}
}

CORNER(lambda_captures) {
    int a = in[1], b = in[2], table[2] = {3, 4};
    const int fixed = 5;
    auto by_value = [=](int x) { return a + b + x + table[1]; };
    auto by_reference = [&] { a += 10; return b++; };
    auto mixed = [a, &b, c = a * 100, &d = table[0]] { d++; return a + b + c; };
    auto uncaptured = [] { return fixed; };
    PUT(by_reference()); table[1] = 0; PUT(by_value(1000)); PUT(mixed()); PUT(a); PUT(table[0]); PUT(uncaptured());
    for (int i = 0; i < in[3]; ++i) PUT([=] { return i * a; }() + by_reference());
}

namespace closures {
template <class F> __device__ int call_twice(F f) { f(); return f(); }
template <class F> __device__ void repeat(int n, const F& f) { for (int i = 0; i < n; ++i) f(i); }
__device__ auto adder(int n) { return [n](auto x) { return x + n; }; }
struct Scaler { int factor; __device__ int apply(int x) { return [this](int y) { return factor++ * y; }(x); } };
template <class F> struct Wrapped { int extra; F inner; __device__ int operator()(int x) const { return inner(x) + extra; } };
CORNER(lambdas_as_values) {
    auto counter = [n = in[0]]() mutable { return ++n; };
    PUT(counter()); PUT(call_twice(counter)); PUT(counter());
    int total = 0;
    repeat(in[4], [&](int i) { repeat(i, [&](int j) { if (j == 1) return; total += 10 * i + j; }); });
    PUT(total);
    auto plus_three = adder(in[3]); PUT(plus_three(4)); REAL(plus_three(0.5f));
    Scaler scaler{in[2]}; PUT(scaler.apply(5)); PUT(scaler.factor);
    Wrapped<decltype(plus_three)> wrapped{100, plus_three}; PUT(wrapped(1));
}
}

namespace outer {
constexpr int level = 1;
namespace inner { constexpr int level = 2; struct Tag { int n; }; __device__ int found(Tag t) { return t.n * level; } }
namespace { __device__ int hidden() { return 7; } }
namespace alias = inner;
CORNER(namespaces) {
    using inner::Tag; typedef unsigned short Word;
    PUT(level); PUT(alias::level); PUT(found(Tag{in[4]})); PUT(hidden()); PUT(Word(-in[1])); PUT(::outer::level);
}
}

namespace computed {
struct Table { int squares[5]; };
constexpr __host__ __device__ Table make_table() { Table t{}; for (int i = 0; i < 5; ++i) t.squares[i] = i * i; return t; }
__device__ constexpr Table table = make_table();
struct Shape { int rows, columns; constexpr __host__ __device__ int size() const { return rows * columns; } };
constexpr Shape shape{3, 4};
CORNER(constexpr_objects) {
    constexpr Shape local{2, 5};
    float sized[local.size()];
    PUT(table.squares[in[3]]); PUT(table.squares[4]); PUT(shape.rows * in[2]); PUT(sizeof sized); PUT(local.size());
    PUT(std::min(in[3], 2)); REAL(std::max(1.5f, in[1] * 1.f)); PUT(std::clamp(in[9], 0, 5));
}
}
