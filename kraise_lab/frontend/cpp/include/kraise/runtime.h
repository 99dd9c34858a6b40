// The C library on the device, and the few host names that device code and launches mention.

extern "C" KRAISE_OP(printf) int printf(const char* format, ...);

#include "../assert.h"
KRAISE_INLINE void __trap() { __kraise::check(false, "__trap()"); }

// These bodies serve when the size is not a small constant. They keep to whole elements where they can.
template <class To, class From> KRAISE_OP(memcpy) inline void* memcpy(To* target, const From* source, size_t size) {
    size_t done = 0;
    if constexpr (std::is_same<To, From>::value && std::is_arithmetic<To>::value) {
        for (size_t n = 0; n < size / sizeof(To); ++n) target[n] = source[n];
        done = size / sizeof(To) * sizeof(To);
    }
    for (; done < size; ++done) ((unsigned char*)target)[done] = ((const unsigned char*)source)[done];
    return target;
}

template <class To> KRAISE_OP(memset) inline void* memset(To* target, int byte, size_t size) {
    size_t done = 0;
    if constexpr (std::is_arithmetic<To>::value) {
        if (byte == 0) {
            for (size_t n = 0; n < size / sizeof(To); ++n) target[n] = 0;
            done = size / sizeof(To) * sizeof(To);
        }
    }
    for (; done < size; ++done) ((unsigned char*)target)[done] = byte;
    return target;
}

KRAISE_OP(refuse) void* malloc(size_t size);
KRAISE_OP(refuse) void free(void* pointer);
KRAISE_OP(refuse) long clock();
KRAISE_OP(refuse) long long clock64();
typedef long clock_t;

typedef unsigned long long cudaTextureObject_t;
typedef unsigned long long cudaSurfaceObject_t;
typedef struct CUstream_st* cudaStream_t;
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);
extern "C" int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);

// Empty, so that `using namespace` is no error and the first real use can be named.
namespace nvcuda { namespace wmma {} }
namespace cub {}
