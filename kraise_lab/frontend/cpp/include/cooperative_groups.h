// Cooperative groups, with reduce.h, scan.h and memcpy_async.h.
#pragma once

namespace __kraise {
KRAISE_OP(grid_sync) void grid_sync();
KRAISE_OP(refuse a tile of more than 32 threads) void wide_tile();

KRAISE_INLINE unsigned block_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
KRAISE_INLINE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
KRAISE_INLINE unsigned lane() { return block_rank() % 32; }
KRAISE_INLINE unsigned tile_mask(unsigned size) { return size == 32 ? ~0u : ((1u << size) - 1) << (lane() & -size); }

// Moves a value of any type, one word at a time.
template <size_t word = 0, class T, class Move> KRAISE_INLINE T moved(T value, Move move) {
    if constexpr (std::is_arithmetic<T>::value && sizeof(T) >= 4) {
        return move(value);
    } else if constexpr (4 * word < sizeof(T)) {
        using Word = std::conditional_t<sizeof(T) % 4 == 0, unsigned, unsigned char>;
        Word* words = reinterpret_cast<Word*>(&value) + 4 / sizeof(Word) * word;
        words[0] = move(unsigned(words[0]));
        if constexpr (sizeof(Word) == 1 && 4 * word + 1 < sizeof(T)) words[1] = move(unsigned(words[1]));
        if constexpr (sizeof(Word) == 1 && 4 * word + 2 < sizeof(T)) words[2] = move(unsigned(words[2]));
        if constexpr (sizeof(Word) == 1 && 4 * word + 3 < sizeof(T)) words[3] = move(unsigned(words[3]));
        return moved<word + 1>(value, move);
    } else {
        return value;
    }
}
}

namespace cooperative_groups {

// Any group, for code that does not care which. The others convert to it.
class thread_group {
public:
    enum __kind { __block, __grid, __lanes };
    __device__ thread_group(__kind kind, unsigned mask, unsigned long long rank, unsigned long long size)
        : __which(kind), __mask(mask), __rank(rank), __size(size) {}
    __device__ unsigned long long size() const { return __size; }
    __device__ unsigned long long num_threads() const { return __size; }
    __device__ unsigned long long thread_rank() const { return __rank; }
    __device__ void sync() const {
        if (__which == __block) __syncthreads();
        else if (__which == __grid) __kraise::grid_sync();
        else __syncwarp(__mask);
    }

    __kind __which;
    unsigned __mask;
    unsigned long long __rank, __size;
};

class thread_block {
public:
    static __device__ void sync() { __syncthreads(); }
    static __device__ unsigned size() { return __kraise::block_size(); }
    static __device__ unsigned num_threads() { return size(); }
    static __device__ unsigned thread_rank() { return __kraise::block_rank(); }
    static __device__ dim3 group_index() { return blockIdx; }
    static __device__ dim3 thread_index() { return threadIdx; }
    static __device__ dim3 group_dim() { return blockDim; }
    static __device__ dim3 dim_threads() { return blockDim; }
    __device__ operator thread_group() const { return {thread_group::__block, 0, thread_rank(), size()}; }
};

class grid_group {
public:
    static __device__ bool is_valid() { return true; }
    static __device__ void sync() { __kraise::grid_sync(); }
    static __device__ unsigned long long num_blocks() { return gridDim.x * (unsigned long long)(gridDim.y * gridDim.z); }
    static __device__ unsigned long long block_rank() {
        return blockIdx.x + gridDim.x * (unsigned long long)(blockIdx.y + gridDim.y * blockIdx.z);
    }
    static __device__ unsigned long long size() { return num_blocks() * __kraise::block_size(); }
    static __device__ unsigned long long num_threads() { return size(); }
    static __device__ unsigned long long thread_rank() { return block_rank() * __kraise::block_size() + __kraise::block_rank(); }
    static __device__ dim3 group_dim() { return gridDim; }
    static __device__ dim3 dim_blocks() { return gridDim; }
    static __device__ dim3 block_index() { return blockIdx; }
    static __device__ dim3 dim_threads() { return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z}; }
    static __device__ dim3 thread_index() {
        return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z * blockDim.z + threadIdx.z};
    }
    __device__ operator thread_group() const { return {thread_group::__grid, 0, thread_rank(), size()}; }
};

template <unsigned Size, class Parent = void> class thread_block_tile {
    static_assert(Size && !(Size & (Size - 1)), "the size of a tile must be a power of two");

public:
    __device__ thread_block_tile(unsigned rank, unsigned count) : __meta_rank(rank), __meta_size(count) {}
    template <class Other>
    __device__ thread_block_tile(const thread_block_tile<Size, Other>& tile) : thread_block_tile(tile.__meta_rank, tile.__meta_size) {}

    static constexpr unsigned size() { return Size; }
    static constexpr unsigned num_threads() { return Size; }
    static __device__ unsigned thread_rank() { return __kraise::block_rank() % Size; }
    __device__ unsigned meta_group_rank() const { return __meta_rank; }
    __device__ unsigned meta_group_size() const { return __meta_size; }
    static __device__ void sync() { __syncwarp(__mask()); }
    __device__ operator thread_group() const { return {thread_group::__lanes, __mask(), thread_rank(), Size}; }

    template <class T> __device__ T shfl(T value, int rank) const {
        return __kraise::moved(value, [&](auto word) { return __kraise::shuffle(__mask(), word, rank, Size); });
    }
    template <class T> __device__ T shfl_up(T value, int delta) const {
        return __kraise::moved(value, [&](auto word) { return __kraise::shuffle_up(__mask(), word, delta, Size); });
    }
    template <class T> __device__ T shfl_down(T value, int delta) const {
        return __kraise::moved(value, [&](auto word) { return __kraise::shuffle_down(__mask(), word, delta, Size); });
    }
    template <class T> __device__ T shfl_xor(T value, int lanes) const {
        return __kraise::moved(value, [&](auto word) { return __kraise::shuffle_xor(__mask(), word, lanes, Size); });
    }
    __device__ int any(int predicate) const { return __any_sync(__mask(), predicate); }
    __device__ int all(int predicate) const { return __all_sync(__mask(), predicate); }
    __device__ unsigned ballot(int predicate) const { return __by_rank(__ballot_sync(__mask(), predicate)); }
    template <class T> __device__ unsigned match_any(T value) const { return __by_rank(__match_any_sync(__mask(), value)); }
    template <class T> __device__ unsigned match_all(T value, int& all_equal) const {
        return __by_rank(__match_all_sync(__mask(), value, &all_equal));
    }

    static __device__ unsigned __mask() {
        if constexpr (Size > 32) __kraise::wide_tile();
        return __kraise::tile_mask(Size);
    }
    static __device__ unsigned __by_rank(unsigned lanes) { return Size == 32 ? lanes : lanes >> (__kraise::lane() & -Size); }
    unsigned __meta_rank, __meta_size;
};

class coalesced_group {
public:
    __device__ coalesced_group(unsigned lanes, unsigned rank = 0, unsigned count = 1)
        : __lanes(lanes), __meta_rank(rank), __meta_size(count) {}
    __device__ unsigned size() const { return __popc(__lanes); }
    __device__ unsigned num_threads() const { return size(); }
    __device__ unsigned thread_rank() const { return __popc(__lanes & ((1u << __kraise::lane()) - 1)); }
    __device__ unsigned meta_group_rank() const { return __meta_rank; }
    __device__ unsigned meta_group_size() const { return __meta_size; }
    __device__ void sync() const { __syncwarp(__lanes); }
    __device__ operator thread_group() const { return {thread_group::__lanes, __lanes, thread_rank(), size()}; }

    template <class T> __device__ T shfl(T value, unsigned rank) const {
        int lane = __fns(__lanes, 0, rank + 1);
        return __kraise::moved(value, [&](auto word) { return __kraise::shuffle(__lanes, word, lane, 32); });
    }
    template <class T> __device__ T shfl_up(T value, unsigned delta) const {
        return shfl(value, thread_rank() >= delta ? thread_rank() - delta : thread_rank());
    }
    template <class T> __device__ T shfl_down(T value, unsigned delta) const {
        return shfl(value, thread_rank() + delta < size() ? thread_rank() + delta : thread_rank());
    }
    __device__ int any(int predicate) const { return __any_sync(__lanes, predicate); }
    __device__ int all(int predicate) const { return __all_sync(__lanes, predicate); }
    __device__ unsigned ballot(int predicate) const { return __by_rank(__ballot_sync(__lanes, predicate)); }
    template <class T> __device__ unsigned match_any(T value) const { return __by_rank(__match_any_sync(__lanes, value)); }
    template <class T> __device__ unsigned match_all(T value, int& all_equal) const {
        return __by_rank(__match_all_sync(__lanes, value, &all_equal));
    }

    __device__ unsigned __mask() const { return __lanes; }
    __device__ unsigned __by_rank(unsigned lanes) const {
        unsigned packed = 0;
        for (int lane = 0; lane < 32; ++lane) packed |= (lanes >> lane & 1) << __popc(__lanes & ((1u << lane) - 1));
        return packed;
    }
    unsigned __lanes, __meta_rank, __meta_size;
};

template <unsigned MaxThreads = 1024> struct block_tile_memory {};

KRAISE_INLINE thread_block this_thread_block() { return {}; }
template <unsigned MaxThreads> KRAISE_INLINE thread_block this_thread_block(block_tile_memory<MaxThreads>&) { return {}; }
KRAISE_INLINE grid_group this_grid() { return {}; }
KRAISE_INLINE coalesced_group coalesced_threads() { return __activemask(); }
KRAISE_INLINE thread_block_tile<1> this_thread() { return {0, 1}; }

template <unsigned Size, class Parent> KRAISE_INLINE thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
    return {unsigned(parent.thread_rank()) / Size, (unsigned(parent.size()) + Size - 1) / Size};
}

KRAISE_INLINE coalesced_group tiled_partition(const coalesced_group& parent, unsigned size) {
    unsigned tile = parent.thread_rank() / size;
    return {__match_any_sync(parent.__lanes, tile), tile, (parent.size() + size - 1) / size};
}

KRAISE_INLINE thread_group tiled_partition(const thread_group& parent, unsigned size) {
    __kraise::check(size && size <= 32 && !(size & (size - 1)), "a tile has 1, 2, 4, 8, 16 or 32 threads");
    unsigned tile = unsigned(parent.__rank) / size;
    unsigned mask = parent.__which == thread_group::__lanes ? __match_any_sync(parent.__mask, tile) : __kraise::tile_mask(size);
    return {thread_group::__lanes, mask, parent.__rank % size, size};
}

template <class Group, class Label> KRAISE_INLINE coalesced_group labeled_partition(const Group& group, Label label) {
    unsigned lanes = __match_any_sync(group.__mask(), label), first = __ffs(lanes) - 1;
    unsigned leaders = __ballot_sync(group.__mask(), __kraise::lane() == first);
    return {lanes, unsigned(__popc(leaders & ((1u << first) - 1))), unsigned(__popc(leaders))};
}

template <class Group> KRAISE_INLINE coalesced_group binary_partition(const Group& group, bool predicate) {
    unsigned chosen = __ballot_sync(group.__mask(), predicate), others = group.__mask() ^ chosen;
    return {predicate ? chosen : others, predicate && others, 1u + (chosen && others)};
}

template <class Group> KRAISE_INLINE void sync(const Group& group) { group.sync(); }
template <class Group> KRAISE_INLINE void synchronize(const Group& group) { group.sync(); }
template <class Group> KRAISE_INLINE auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> KRAISE_INLINE auto group_size(const Group& group) { return group.size(); }

#define KRAISE_COMBINER(name, result) template <class T> struct name { __device__ T operator()(T a, T b) const { return result; } };
KRAISE_COMBINER(plus, a + b) KRAISE_COMBINER(less, b < a ? b : a) KRAISE_COMBINER(greater, a < b ? b : a)
KRAISE_COMBINER(bit_and, a & b) KRAISE_COMBINER(bit_or, a | b) KRAISE_COMBINER(bit_xor, a ^ b)

template <class Group, class T, class Combine = plus<T>> KRAISE_INLINE T inclusive_scan(const Group& group, T value, Combine&& combine = {}) {
    for (unsigned reach = 1; reach < group.size(); reach *= 2) {
        T behind = group.shfl_up(value, reach);
        if (group.thread_rank() >= reach) value = combine(value, behind);
    }
    return value;
}

template <class Group, class T, class Combine = plus<T>> KRAISE_INLINE T exclusive_scan(const Group& group, T value, Combine&& combine = {}) {
    T behind = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() == 0 ? T() : behind;
}

template <unsigned Size, class Parent, class T, class Combine>
KRAISE_INLINE auto reduce(const thread_block_tile<Size, Parent>& tile, T value, Combine&& combine) {
    decltype(combine(value, value)) total = value;
    for (int lanes = Size / 2; lanes > 0; lanes /= 2) total = combine(total, tile.shfl_xor(total, lanes));
    return total;
}

template <class T, class Combine> KRAISE_INLINE auto reduce(const coalesced_group& group, T value, Combine&& combine) {
    return group.shfl(inclusive_scan(group, decltype(combine(value, value))(value), combine), group.size() - 1);
}

template <class Group, class Function, class... Arguments>
KRAISE_INLINE void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
    if (group.thread_rank() == 0) function(std::forward<Arguments>(arguments)...);
}

template <class Group, class Function, class... Arguments>
KRAISE_INLINE auto invoke_one_broadcast(const Group& group, Function&& function, Arguments&&... arguments) {
    decltype(function(std::forward<Arguments>(arguments)...)) result{};
    if (group.thread_rank() == 0) result = function(std::forward<Arguments>(arguments)...);
    return group.shfl(result, 0);
}

// The copy is done at once, and the wait is a barrier.
template <class Group, class T> KRAISE_INLINE void memcpy_async(const Group& group, T* target, const T* source, size_t bytes) {
    for (size_t n = group.thread_rank(); n < bytes / sizeof(T); n += group.size()) target[n] = source[n];
    for (size_t n = bytes / sizeof(T) * sizeof(T) + group.thread_rank(); n < bytes; n += group.size())
        ((char*)target)[n] = ((const char*)source)[n];
}
template <class Group, class T>
KRAISE_INLINE void memcpy_async(const Group& group, T* target, size_t room, const T* source, size_t count) {
    for (size_t n = group.thread_rank(); n < min(room, count); n += group.size()) target[n] = source[n];
}
template <class Group> KRAISE_INLINE void wait(const Group& group) { group.sync(); }
template <unsigned Stages, class Group> KRAISE_INLINE void wait_prior(const Group& group) { group.sync(); }

}
