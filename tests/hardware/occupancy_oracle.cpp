// Answers one question a line with NVIDIA's own calculator.
#include <cstdio>
#include <cuda_occupancy.h>

int main() {
    cudaOccDeviceProp gpu;
    gpu.maxThreadsPerBlock = 1024;
    gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
    gpu.warpSize = 32;
    gpu.sharedMemPerBlock = 48 * 1024;
    gpu.numSms = 1;
    cudaOccFuncAttributes kernel;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.numBlockBarriers = 1;
    cudaOccDeviceState state;
    int threads;
    size_t dynamic;
    while (scanf("%d %d %d %zu %zu %zu %d %d %zu %zu", &gpu.computeMajor, &gpu.computeMinor,
                 &gpu.maxThreadsPerMultiprocessor, &gpu.sharedMemPerMultiprocessor, &gpu.sharedMemPerBlockOptin,
                 &gpu.reservedSharedMemPerBlock, &threads, &kernel.numRegs, &kernel.sharedSizeBytes, &dynamic) == 10) {
        kernel.maxDynamicSharedSizeBytes = dynamic;
        kernel.maxThreadsPerBlock = 1024;
        cudaOccResult result;
        int grid, best, best_within;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads, dynamic)) return 1;
        if (cudaOccMaxPotentialOccupancyBlockSize(&grid, &best, &gpu, &kernel, &state, dynamic)) return 1;
        kernel.maxThreadsPerBlock = threads;
        if (cudaOccMaxPotentialOccupancyBlockSize(&grid, &best_within, &gpu, &kernel, &state, dynamic)) return 1;
        printf("%d %u %d %d\n", result.activeBlocksPerMultiprocessor, result.limitingFactors, best, best_within);
    }
}
