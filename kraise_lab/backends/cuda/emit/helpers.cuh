// The definitions that generated kernels use. Blank lines separate them. Each starts with a comment that
// lists the names it provides, and comes after those that it needs.

// __half
#include <cuda_fp16.h>

// __nv_bfloat16
#include <cuda_bf16.h>

// INFINITY
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif

// NAN
#ifndef NAN
#define NAN __int_as_float(0x7fc00000)
#endif

// Pack: consecutive elements that one instruction moves.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T at[N]; };

// bit_cast
template <class To, class From> __device__ To bit_cast(From value) {
    To bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// wrap_index: a negative index counts from the end.
template <class I, class N> __device__ auto wrap_index(I index, N extent) {
    return index < 0 ? index + extent : index;
}

// wrapping_add: Python kernels wrap around, where signed overflow in C++ is undefined.
template <class T> __device__ T wrapping_add(T a, T b) { return (T)((unsigned long long)a + b); }

// wrapping_sub
template <class T> __device__ T wrapping_sub(T a, T b) { return (T)((unsigned long long)a - b); }

// wrapping_mul
template <class T> __device__ T wrapping_mul(T a, T b) { return (T)((unsigned long long)a * b); }

// wrapping_shl
template <class T> __device__ T wrapping_shl(T a, T b) { return (T)((unsigned long long)a << b); }

// wrapping_abs
template <class T> __device__ T wrapping_abs(T a) { return a < 0 ? wrapping_sub((T)0, a) : a; }

// integer_div: dividing the least integer by -1 overflows.
template <class T> __device__ T integer_div(T a, T b) { return b == -1 ? wrapping_sub((T)0, a) : a / b; }

// integer_rem
template <class T> __device__ T integer_rem(T a, T b) { return b == -1 ? 0 : a % b; }

// integer_floordiv: Python rounds a quotient down, and C++ towards zero.
template <class T> __device__ T integer_floordiv(T a, T b) {
    return integer_div(a, b) - (integer_rem(a, b) != 0 && (a < 0) != (b < 0));
}

// integer_mod: Python's remainder has the sign of the divisor.
template <class T> __device__ T integer_mod(T a, T b) {
    T rest = integer_rem(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// Unsigned
template <int Bytes> struct Unsigned { using type = unsigned long long; };
template <> struct Unsigned<4> { using type = unsigned; };
template <> struct Unsigned<2> { using type = unsigned short; };
template <> struct Unsigned<1> { using type = unsigned char; };

// atomic_update: any atomic operation, by compare-and-swap on the word that holds the element.
template <bool System, class T, class Update> __device__ T atomic_update(T* element, Update update) {
    using Own = typename Unsigned<sizeof(T)>::type;
    using W = typename Unsigned<sizeof(T) == 8 ? 8 : 4>::type;
    const int offset = (unsigned long long)element % sizeof(W), shift = 8 * offset;
    const W mask = ~W(0) >> 8 * (sizeof(W) - sizeof(T));
    W* word = (W*)((char*)element - offset);
    for (W seen = *(volatile W*)word;;) {
        T old = bit_cast<T>((Own)(seen >> shift));
        W wanted = (seen & ~(mask << shift)) | (W)bit_cast<Own>(update(old)) << shift;
        W found = System ? atomicCAS_system(word, seen, wanted) : atomicCAS(word, seen, wanted);
        if (found == seen) return old;
        seen = found;
    }
}

// private_update: a GPU has no atomics on a thread's own memory, and needs none.
template <class T, class Update> __device__ T private_update(T* element, Update update) {
    T old = *element;
    *element = update(old);
    return old;
}

// match_all
template <class T> __device__ unsigned match_all(unsigned mask, T value) {
    int all_equal;
    return __match_all_sync(mask, value, &all_equal);
}

// reduce_by_shuffles: for GPUs before Ampere, which lack the instruction.
template <class T, class Combine> __device__ T reduce_by_shuffles(unsigned mask, T value, Combine combine) {
    unsigned lanes = __ballot_sync(mask, true);
    T total = __shfl_sync(mask, value, __ffs(lanes) - 1);
    while (lanes &= lanes - 1) total = combine(total, __shfl_sync(mask, value, __ffs(lanes) - 1));
    return total;
}

// warp_reduce
#if __CUDA_ARCH__ >= 800
#define warp_reduce(instruction, mask, value, combined) instruction(mask, value)
#else
#define warp_reduce(instruction, mask, value, combined) \
    reduce_by_shuffles(mask, value, [](auto a, auto b) { return combined; })
#endif

// grid_enter, grid_sync, grid_leave: a grid barrier at which threads that have ended count as arrived.
// Its state holds three counts of 20 bits: blocks that wait, blocks that have ended, and barriers passed.
__device__ unsigned long long grid_state;
__shared__ unsigned grid_living, grid_leader;
__device__ unsigned long long grid_arrive(unsigned long long step) {
    __threadfence();
    unsigned long long state = atomicAdd(&grid_state, step) + step;
    unsigned long long waiting = state & 0xfffff, ended = state >> 20 & 0xfffff;
    if (waiting + ended == gridDim.x * gridDim.y * gridDim.z) {
        __threadfence();
        atomicAdd(&grid_state, waiting ? (1ULL << 40) - waiting : -state);
    }
    return state >> 40;
}
__device__ void grid_enter() {
    grid_living = __syncthreads_count(true);
    __syncthreads();
}
__device__ void grid_sync() {
    unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    atomicExch(&grid_leader, thread);
    __syncthreads();
    if (grid_leader == thread) {
        unsigned long long passed = grid_arrive(1);
        while (*(volatile unsigned long long*)&grid_state >> 40 == passed) {}
        __threadfence();
    }
    __syncthreads();
}
__device__ void grid_leave() {
    __threadfence();
    if (atomicSub(&grid_living, 1u) == 1) grid_arrive(1 << 20);
}

// dynamic_shared_bytes
__device__ int dynamic_shared_bytes() {
    int bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    return bytes;
}
