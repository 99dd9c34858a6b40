// Kernels in the manner of NVIDIA's samples and developer blog.
#ifndef _SAMPLES_KERNEL_H_
#define _SAMPLES_KERNEL_H_

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <helper_cuda.h>
#include <helper_functions.h>
#include <helper_math.h>
#include <stdio.h>

namespace cg = cooperative_groups;

template <class T> struct SharedMemory {
  __device__ inline operator T *() { extern __shared__ int __smem[]; return (T *)__smem; }
  __device__ inline operator const T *() const { extern __shared__ int __smem[]; return (T *)__smem; }
};
template <> struct SharedMemory<double> {
  __device__ inline operator double *() { extern __shared__ double __smem_d[]; return (double *)__smem_d; }
};

template <class T> __device__ __forceinline__ T warpReduceSum(unsigned int mask, T mySum) {
  for (int offset = warpSize / 2; offset > 0; offset /= 2) mySum += __shfl_down_sync(mask, mySum, offset);
  return mySum;
}
#if __CUDA_ARCH__ >= 800
template <> __device__ __forceinline__ int warpReduceSum<int>(unsigned int mask, int mySum) {
  return __reduce_add_sync(mask, mySum);
}
#endif

template <class T, unsigned int blockSize, bool nIsPow2>
__global__ void reduce6(T *g_idata, T *g_odata, unsigned int n) {
  cg::thread_block cta = cg::this_thread_block();
  T *sdata = SharedMemory<T>();
  unsigned int tid = threadIdx.x, gridSize = blockSize * gridDim.x;
  T mySum = 0;
  for (unsigned int i = blockIdx.x * blockSize + tid; i < n; i += gridSize) mySum += g_idata[i];
  sdata[tid] = mySum;
  cg::sync(cta);
  if ((blockSize >= 256) && (tid < 128)) sdata[tid] = mySum = mySum + sdata[tid + 128];
  cg::sync(cta);
  if ((blockSize >= 128) && (tid < 64)) sdata[tid] = mySum = mySum + sdata[tid + 64];
  cg::sync(cta);
  if (cta.thread_rank() < 32) {
    if (blockSize >= 64) mySum += sdata[tid + 32];
    mySum = warpReduceSum<T>(0xffffffff, mySum);
  }
  if (cta.thread_rank() == 0) g_odata[blockIdx.x] = mySum;
}

template <class T> void reduce(int size, int threads, int blocks, T *d_idata, T *d_odata) {
  switch (threads) {
    case 128: reduce6<T, 128, true><<<blocks, threads, threads * sizeof(T)>>>(d_idata, d_odata, size); break;
  }
  getLastCudaError("Kernel execution failed");
}
template void reduce<int>(int size, int threads, int blocks, int *d_idata, int *d_odata);

__inline__ __device__ int blockReduceSum(int val) {
  static __shared__ int shared[32];
  int lane = threadIdx.x % warpSize, wid = threadIdx.x / warpSize;
  for (int offset = warpSize / 2; offset > 0; offset /= 2) val += __shfl_down(val, offset);
  if (lane == 0) shared[wid] = val;
  __syncthreads();
  val = (threadIdx.x < blockDim.x / warpSize) ? shared[lane] : 0;
  if (wid == 0) for (int offset = warpSize / 2; offset > 0; offset /= 2) val += __shfl_down(val, offset);
  return val;
}

__device__ unsigned int retirementCount = 0;

extern "C" __global__ void reduceSinglePass(const int *in, volatile int *partial, int *out) {
  __shared__ bool amLast;
  int sum = blockReduceSum(in[blockIdx.x * blockDim.x + threadIdx.x]);
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = sum;
    __threadfence();
    amLast = atomicInc(&retirementCount, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (amLast) {
    sum = blockReduceSum(threadIdx.x < gridDim.x ? partial[threadIdx.x] : 0);
    if (threadIdx.x == 0) { *out = sum; retirementCount = 0; }
  }
}

__device__ int atomicAggInc(int *counter) {
  cg::coalesced_group active = cg::coalesced_threads();
  int first = 0;
  if (active.thread_rank() == 0) first = atomicAdd(counter, active.size());
  return active.shfl(first, 0) + active.thread_rank();
}

__global__ void filter_arr(int *dst, int *nres, const int *src, int n) {
  for (int i = threadIdx.x + blockIdx.x * blockDim.x; i < n; i += gridDim.x * blockDim.x)
    if (src[i] > 0) dst[atomicAggInc(nres)] = src[i];
}

template <typename T> struct vec3 { typedef float Type; };
template <> struct vec3<float> { typedef float3 Type; };
template <typename T> struct vec4 { typedef float Type; };
template <> struct vec4<float> { typedef float4 Type; };
__constant__ float softeningSquared = 0.01f;

template <typename T>
__device__ typename vec3<T>::Type bodyBodyInteraction(typename vec3<T>::Type ai, typename vec4<T>::Type bi,
                                                      typename vec4<T>::Type bj) {
  typename vec3<T>::Type r = make_float3(bj - bi);
  T invDist = rsqrtf(dot(r, r) + softeningSquared);
  return ai + r * (bj.w * invDist * invDist * invDist);
}

template <typename T>
__global__ void accelerations(typename vec3<T>::Type *__restrict__ out, const typename vec4<T>::Type *positions) {
  typename vec4<T>::Type *sharedPos = SharedMemory<typename vec4<T>::Type>();
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  typename vec3<T>::Type acc = {0.0f, 0.0f, 0.0f};
  for (int tile = 0; tile < gridDim.x; tile++) {
    sharedPos[threadIdx.x] = positions[tile * blockDim.x + threadIdx.x];
    __syncthreads();
#pragma unroll 128
    for (unsigned int counter = 0; counter < blockDim.x; counter++)
      acc = bodyBodyInteraction<T>(acc, positions[index], sharedPos[counter]);
    __syncthreads();
  }
  out[index] = acc;
}

#define SHARED_SIZE_LIMIT 64U
__device__ inline void Comparator(uint &keyA, uint &keyB, uint dir) {
  uint t;
  if ((keyA > keyB) == dir) { t = keyA; keyA = keyB; keyB = t; }
}

__global__ void bitonicSortShared(uint *d_DstKey, uint *d_SrcKey, uint dir) {
  __shared__ uint s_key[SHARED_SIZE_LIMIT];
  d_SrcKey += blockIdx.x * SHARED_SIZE_LIMIT + threadIdx.x;
  d_DstKey += blockIdx.x * SHARED_SIZE_LIMIT + threadIdx.x;
  s_key[threadIdx.x + 0] = d_SrcKey[0];
  s_key[threadIdx.x + (SHARED_SIZE_LIMIT / 2)] = d_SrcKey[(SHARED_SIZE_LIMIT / 2)];
  for (uint size = 2; size <= SHARED_SIZE_LIMIT; size <<= 1) {
    uint ddd = dir ^ ((threadIdx.x & (size / 2)) != 0);
    for (uint stride = size / 2; stride > 0; stride >>= 1) {
      __syncthreads();
      uint pos = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
      Comparator(s_key[pos + 0], s_key[pos + stride], ddd);
    }
  }
  __syncthreads();
  d_DstKey[0] = s_key[threadIdx.x + 0];
  d_DstKey[(SHARED_SIZE_LIMIT / 2)] = s_key[threadIdx.x + (SHARED_SIZE_LIMIT / 2)];
}

#endif
