// The usual names of <type_traits> and <limits>.

namespace std {

template <class T, T constant> struct integral_constant {
    using value_type = T;
    using type = integral_constant;
    static constexpr T value = constant;
    constexpr operator T() const { return constant; }
    constexpr T operator()() const { return constant; }
};
template <bool truth> using bool_constant = integral_constant<bool, truth>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;

template <class T> struct type_identity { using type = T; };
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> : type_identity<T> {};
template <bool, class Then, class Else> struct conditional : type_identity<Then> {};
template <class Then, class Else> struct conditional<false, Then, Else> : type_identity<Else> {};
template <bool truth, class T = void> using enable_if_t = typename enable_if<truth, T>::type;
template <bool truth, class Then, class Else> using conditional_t = typename conditional<truth, Then, Else>::type;

#define KRAISE_TRANSFORM(name) \
    template <class T> struct name : type_identity<T> {}; \
    template <class T> using name##_t = typename name<T>::type;
KRAISE_TRANSFORM(remove_const) KRAISE_TRANSFORM(remove_volatile) KRAISE_TRANSFORM(remove_cv)
KRAISE_TRANSFORM(remove_reference) KRAISE_TRANSFORM(remove_pointer) KRAISE_TRANSFORM(remove_extent)
KRAISE_TRANSFORM(make_signed) KRAISE_TRANSFORM(make_unsigned)
template <class T> struct remove_const<const T> : type_identity<T> {};
template <class T> struct remove_volatile<volatile T> : type_identity<T> {};
template <class T> struct remove_cv<const T> : type_identity<T> {};
template <class T> struct remove_cv<volatile T> : type_identity<T> {};
template <class T> struct remove_cv<const volatile T> : type_identity<T> {};
template <class T> struct remove_reference<T&> : type_identity<T> {};
template <class T> struct remove_reference<T&&> : type_identity<T> {};
template <class T> struct remove_pointer<T*> : type_identity<T> {};
template <class T> struct remove_pointer<T* const> : type_identity<T> {};
template <class T> struct remove_pointer<T* __restrict__> : type_identity<T> {};
template <class T, size_t n> struct remove_extent<T[n]> : type_identity<T> {};

#define KRAISE_SIGNS(T) \
    template <> struct make_signed<unsigned T> : type_identity<signed T> {}; \
    template <> struct make_unsigned<signed T> : type_identity<unsigned T> {};
KRAISE_SIGNS(char) KRAISE_SIGNS(short) KRAISE_SIGNS(int) KRAISE_SIGNS(long) KRAISE_SIGNS(long long)
template <> struct make_signed<char> : type_identity<signed char> {};
template <> struct make_unsigned<char> : type_identity<unsigned char> {};

template <class T> T&& declval();
template <class T> T __decayed(T);
template <class T> struct decay : type_identity<decltype(std::__decayed(declval<T>()))> {};
template <class T> using decay_t = typename decay<T>::type;
template <class T> struct underlying_type : type_identity<__underlying_type(T)> {};
template <class T> using underlying_type_t = typename underlying_type<T>::type;
template <class First, class... Rest> struct common_type : decay<First> {};
template <class A, class B, class... Rest>
struct common_type<A, B, Rest...> : common_type<decltype(true ? declval<A>() : declval<B>()), Rest...> {};
template <class... T> using common_type_t = typename common_type<T...>::type;

template <class A, class B> struct is_same : false_type {};
template <class T> struct is_same<T, T> : true_type {};
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;
template <class A, class B> struct is_base_of : bool_constant<__is_base_of(A, B)> {};
template <class A, class B> constexpr bool is_base_of_v = __is_base_of(A, B);
template <class A, class B> struct is_convertible : bool_constant<__is_convertible_to(A, B)> {};
template <class A, class B> constexpr bool is_convertible_v = __is_convertible_to(A, B);
template <class T, class... Set> constexpr bool __one_of = (is_same_v<remove_cv_t<T>, Set> || ...);

#define KRAISE_TRAIT(name, ...) \
    template <class T> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <class T> constexpr bool name##_v = name<T>::value;
KRAISE_TRAIT(is_void, __one_of<T, void>)
KRAISE_TRAIT(is_floating_point, __one_of<T, float, double>)
KRAISE_TRAIT(is_unsigned, __one_of<T, bool, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>)
KRAISE_TRAIT(is_signed, __one_of<T, char, signed char, short, int, long, long long, float, double>)
KRAISE_TRAIT(is_arithmetic, is_signed_v<T> || is_unsigned_v<T>)
KRAISE_TRAIT(is_integral, is_arithmetic_v<T> && !is_floating_point_v<T>)
KRAISE_TRAIT(is_const, !is_same_v<T, remove_const_t<T>>)
KRAISE_TRAIT(is_volatile, !is_same_v<T, remove_volatile_t<T>>)
KRAISE_TRAIT(is_pointer, !is_same_v<T, remove_pointer_t<T>>)
KRAISE_TRAIT(is_reference, !is_same_v<T, remove_reference_t<T>>)
KRAISE_TRAIT(is_array, !is_same_v<T, remove_extent_t<T>>)
KRAISE_TRAIT(is_lvalue_reference, is_same_v<T, remove_reference_t<T>&>)
KRAISE_TRAIT(is_scalar, is_arithmetic_v<T> || is_pointer_v<T> || __is_enum(T))
KRAISE_TRAIT(is_trivial, __is_trivial(T))
KRAISE_TRAIT(is_standard_layout, __is_standard_layout(T))
KRAISE_TRAIT(is_enum, __is_enum(T))
KRAISE_TRAIT(is_class, __is_class(T))
KRAISE_TRAIT(is_empty, __is_empty(T))
KRAISE_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))

template <class... B> struct conjunction : bool_constant<(B::value && ...)> {};
template <class... B> struct disjunction : bool_constant<(B::value || ...)> {};
template <class... B> constexpr bool conjunction_v = conjunction<B...>::value;
template <class... B> constexpr bool disjunction_v = disjunction<B...>::value;
template <class T> struct alignment_of : integral_constant<size_t, alignof(T)> {};
template <class T> constexpr size_t alignment_of_v = alignof(T);
template <class T> using add_const_t = const T;

template <class T> struct numeric_limits {
    static constexpr bool is_specialized = is_integral_v<T>, is_integer = is_specialized, is_exact = is_specialized;
    static constexpr bool is_signed = is_signed_v<T>, has_infinity = false, has_quiet_NaN = false;
    static constexpr int radix = 2, digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - is_signed;
    static constexpr int digits10 = digits * 301 / 1000;
    static constexpr T max() {
        static_assert(is_specialized, "std::numeric_limits knows nothing of this type, and would give zero");
        return T(~0ull >> (64 - digits));
    }
    static constexpr T min() { return is_signed ? T(-max() - 1) : T(0); }
    static constexpr T lowest() { return min(); }
    static constexpr T epsilon() { return T(0); }
    static constexpr T infinity() { return max() - max(); }
    static constexpr T quiet_NaN() { return max() - max(); }
};
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};

#define KRAISE_FLOAT_LIMITS(T, PREFIX) \
    template <> struct numeric_limits<T> { \
        static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_signed = true; \
        static constexpr bool has_infinity = true, has_quiet_NaN = true, is_iec559 = true; \
        static constexpr int radix = 2, digits = PREFIX##_MANT_DIG, digits10 = PREFIX##_DIG; \
        static constexpr int min_exponent = PREFIX##_MIN_EXP, max_exponent = PREFIX##_MAX_EXP; \
        static constexpr T max() { return PREFIX##_MAX; } \
        static constexpr T min() { return PREFIX##_MIN; } \
        static constexpr T lowest() { return -PREFIX##_MAX; } \
        static constexpr T epsilon() { return PREFIX##_EPSILON; } \
        static constexpr T denorm_min() { return PREFIX##_TRUE_MIN; } \
        static constexpr T infinity() { return INFINITY; } \
        static constexpr T quiet_NaN() { return NAN; } \
    };
KRAISE_FLOAT_LIMITS(float, FLT) KRAISE_FLOAT_LIMITS(double, DBL)

}
