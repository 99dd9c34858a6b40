// cuda::atomic_ref. A release is a fence before the atomic, and an acquire is a fence after it.
#pragma once

namespace cuda {

enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };
enum memory_order {
    memory_order_relaxed, memory_order_consume, memory_order_acquire,
    memory_order_release, memory_order_acq_rel, memory_order_seq_cst
};

namespace std {
using cuda::memory_order, cuda::memory_order_relaxed, cuda::memory_order_consume, cuda::memory_order_acquire;
using cuda::memory_order_release, cuda::memory_order_acq_rel, cuda::memory_order_seq_cst;
}

KRAISE_INLINE void atomic_thread_fence(memory_order __order, thread_scope __scope = thread_scope_system) {
    if (__order == memory_order_relaxed) return;
    if (__scope == thread_scope_system) __threadfence_system();
    else if (__scope == thread_scope_device) __threadfence();
    else __threadfence_block();
}

// The names are reserved ones because the user's macros may come before this header.
#define KRAISE_SCOPED(kind, ...) \
    template <class _T> KRAISE_OP(atomic kind system) _T __system_##kind(_T*, ##__VA_ARGS__, _T); \
    template <class _T> KRAISE_OP(atomic kind device) _T __device_##kind(_T*, ##__VA_ARGS__, _T); \
    template <class _T> KRAISE_OP(atomic kind block) _T __block_##kind(_T*, ##__VA_ARGS__, _T); \
    template <thread_scope _Scope, class... _Args> KRAISE_INLINE auto __scoped_##kind(_Args... __args) { \
        if constexpr (_Scope == thread_scope_system) return __system_##kind(__args...); \
        else if constexpr (_Scope == thread_scope_device) return __device_##kind(__args...); \
        else return __block_##kind(__args...); \
    }
KRAISE_SCOPED(add) KRAISE_SCOPED(sub) KRAISE_SCOPED(min) KRAISE_SCOPED(max)
KRAISE_SCOPED(and) KRAISE_SCOPED(or) KRAISE_SCOPED(xor) KRAISE_SCOPED(exch) KRAISE_SCOPED(cas, _T)

template <class _T, thread_scope _Scope = thread_scope_system> class atomic_ref {
    _T* __target;

    template <class _Step> __device__ _T __ordered(memory_order __order, _Step __step) const {
        if (__order >= memory_order_release) atomic_thread_fence(__order, _Scope);
        _T __old = __step();
        if (__order != memory_order_release) atomic_thread_fence(__order, _Scope);
        return __old;
    }

public:
    __device__ explicit atomic_ref(_T& __object) : __target(&__object) {}

#define KRAISE_FETCH(name, scoped) \
    __device__ _T name(_T __value, memory_order __order = memory_order_seq_cst) const { \
        return __ordered(__order, [&] { return scoped<_Scope>(__target, __value); }); \
    }
    KRAISE_FETCH(fetch_add, __scoped_add) KRAISE_FETCH(fetch_sub, __scoped_sub) KRAISE_FETCH(exchange, __scoped_exch)
    KRAISE_FETCH(fetch_min, __scoped_min) KRAISE_FETCH(fetch_max, __scoped_max)
    KRAISE_FETCH(fetch_and, __scoped_and) KRAISE_FETCH(fetch_or, __scoped_or) KRAISE_FETCH(fetch_xor, __scoped_xor)

    __device__ void store(_T __value, memory_order __order = memory_order_seq_cst) const { exchange(__value, __order); }
    // The IR has no atomic load. A swap of zero for zero reads the element and changes nothing.
    __device__ _T load(memory_order __order = memory_order_seq_cst) const {
        return __ordered(__order, [&] { return __scoped_cas<_Scope>(__target, _T(0), _T(0)); });
    }
    __device__ bool compare_exchange_strong(
        _T& __expected, _T __value, memory_order __order = memory_order_seq_cst, memory_order = memory_order_relaxed
    ) const {
        using _Bits = ::std::conditional_t<sizeof(_T) == 8, unsigned long, ::std::conditional_t<sizeof(_T) == 4, unsigned, _T>>;
        _T __hoped = __expected;
        __expected = __ordered(__order, [&] { return __scoped_cas<_Scope>(__target, __hoped, __value); });
        return __kraise::bits<_Bits>(__expected) == __kraise::bits<_Bits>(__hoped);
    }
    template <class... _Orders> __device__ bool compare_exchange_weak(_T& __expected, _T __value, _Orders... __orders) const {
        return compare_exchange_strong(__expected, __value, __orders...);
    }

    __device__ operator _T() const { return load(); }
    __device__ _T operator=(_T __value) const { return store(__value), __value; }
    __device__ _T operator+=(_T __value) const { return fetch_add(__value) + __value; }
    __device__ _T operator-=(_T __value) const { return fetch_sub(__value) - __value; }
    __device__ _T operator++() const { return *this += 1; }
    __device__ _T operator--() const { return *this -= 1; }
    __device__ _T operator++(int) const { return fetch_add(1); }
    __device__ _T operator--(int) const { return fetch_sub(1); }
};

}
