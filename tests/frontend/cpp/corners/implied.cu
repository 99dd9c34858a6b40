// Code that C++ implies, and that libclang does not show.
#include "corner.h"

struct Shape {
    static constexpr int sides = 4;
    static __device__ int corners() { return 3; }
};
__device__ Shape counted(int& calls) { ++calls; return {}; }

CORNER(the_object_of_a_static_member_is_evaluated) {
    int calls = in[0];
    PUT(counted(calls).corners());
    PUT(counted(calls).sides);
    PUT(calls);
}

struct Header { int length; short words[4]; };

CORNER(constants_that_the_compiler_provides) {
    PUT(offsetof(float4, w));
    PUT(offsetof(Header, words[2]));
    PUT(__is_class(Header));
    PUT(std::numeric_limits<int>::digits10);
    PUT(std::conjunction_v<std::is_scalar<int>, std::is_trivial<Header>>);
}

constexpr int depth(Header header) { return header.length ? depth({header.length - 1}) + 2 : 0; }

CORNER(a_constexpr_variable_may_recurse) {
    constexpr int found = depth({3});
    PUT(found);
}

template <class... T> __device__ int sum_of_copies(T... items) {
    auto sum = [=] { return (0 + ... + items); };
    ((items = 0), ...);
    return sum();
}
template <size_t... n> __device__ int sum_at(int* items, std::index_sequence<n...>) { return sum_of_copies(items[n]...); }

CORNER(a_lambda_copies_a_whole_pack) {
    PUT(sum_at(in + 1, std::make_index_sequence<4>{}));
    PUT(std::max({in[1], in[5], in[3]}));
}

template <class T> struct Root { T value = 1; };
template <class T> struct Middle : Root<T> { __device__ Middle() { this->value += 4; } };
template <class T> struct Top : Middle<T> {};
template <class T> struct Other { T other = 2; };
template <class... Bases> struct All : Bases... {};

CORNER(bases_that_depend_on_template_parameters) {
    Top<int> top;
    PUT(top.value);
    All<Root<int>, Other<int>> all;
    PUT(all.value * 10 + all.other);
}

CORNER(null_stays_null_as_a_base) {
    All<Root<int>, Other<int>> all, *none = nullptr, *maybe = in[0] ? &all : nullptr;
    Other<int> *a = none, *b = maybe;
    PUT(a == nullptr);
    PUT(b == nullptr);
}

struct Variadic { int value; template <class... T> __device__ Variadic(T...) : value(6) {} };
struct Late { int value = 3; __device__ Late(); };
__device__ Late::Late() = default;
struct Holder { Variadic variadic; Late late; };

CORNER(default_constructors_in_disguise) {
    Holder holder;
    PUT(holder.variadic.value * 10 + holder.late.value);
}

struct Strided {
    int first, last, step;
    struct Iterator {
        int at, step;
        __device__ int operator*() const { return at; }
        __device__ void operator++() { at += step; }
        __device__ bool operator!=(const Iterator& end) const { return at < end.at; }
    };
    __device__ Iterator begin() const { return {first, step}; }
    __device__ Iterator end() const { return {last, step}; }
};
struct View { int* items; int length; };
__device__ int* begin(View view) { return view.items; }
__device__ int* end(View view) { return view.items + view.length; }

CORNER(range_for_over_a_class) {
    for (int n : Strided{1, in[20], 3}) {
        if (n == 4) continue;
        if (n > 10) break;
        for (int& item : View{in + n, 2}) PUT(item++);
    }
    PUT(in[8]);
}

union Tagged { char letter; double number; };

CORNER(copying_the_narrow_member_of_a_union) {
    Tagged first;
    first.letter = in[65];
    Tagged second = first;
    PUT(second.letter);
}
