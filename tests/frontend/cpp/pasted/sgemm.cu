// The later steps of a blog post that tunes SGEMM.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cublas_v2.h>
#include <cuda_runtime.h>

#define CEIL_DIV(M, N) (((M) + (N)-1) / (N))
#define OFFSET(row, col, ld) ((row) * (ld) + (col))
#define FETCH_FLOAT4(pointer) (reinterpret_cast<float4 *>(&(pointer))[0])

template <const int BM, const int BN, const int BK, const int TM, const int TN>
__global__ void __launch_bounds__((BM * BN) / (TM * TN), 1)
    sgemmVectorize(int M, int N, int K, float alpha, float *A, float *B, float beta, float *C) {
  const uint cRow = blockIdx.y, cCol = blockIdx.x;
  assert((BM * BN) / (TM * TN) == blockDim.x);
  const int threadCol = threadIdx.x % (BN / TN), threadRow = threadIdx.x / (BN / TN);
  __shared__ float As[BM * BK];
  __shared__ float Bs[BK * BN];

  A += cRow * BM * K;
  B += cCol * BN;
  C += cRow * BM * N + cCol * BN;
  const uint innerRowA = threadIdx.x / (BK / 4), innerColA = threadIdx.x % (BK / 4);
  const uint innerRowB = threadIdx.x / (BN / 4), innerColB = threadIdx.x % (BN / 4);

  float threadResults[TM * TN] = {0.0};
  float regM[TM] = {0.0};
  float regN[TN] = {0.0};

  for (uint bkIdx = 0; bkIdx < K; bkIdx += BK) {
    float4 tmp = reinterpret_cast<float4 *>(&A[innerRowA * K + innerColA * 4])[0];
    As[(innerColA * 4 + 0) * BM + innerRowA] = tmp.x;
    As[(innerColA * 4 + 1) * BM + innerRowA] = tmp.y;
    As[(innerColA * 4 + 2) * BM + innerRowA] = tmp.z;
    As[(innerColA * 4 + 3) * BM + innerRowA] = tmp.w;
    reinterpret_cast<float4 *>(&Bs[innerRowB * BN + innerColB * 4])[0] =
        reinterpret_cast<float4 *>(&B[innerRowB * N + innerColB * 4])[0];
    __syncthreads();
    A += BK;
    B += BK * N;
    for (uint dotIdx = 0; dotIdx < BK; ++dotIdx) {
      for (uint i = 0; i < TM; ++i) regM[i] = As[dotIdx * BM + threadRow * TM + i];
      for (uint i = 0; i < TN; ++i) regN[i] = Bs[dotIdx * BN + threadCol * TN + i];
      for (uint m = 0; m < TM; ++m)
        for (uint n = 0; n < TN; ++n) threadResults[m * TN + n] += regM[m] * regN[n];
    }
    __syncthreads();
  }

  for (uint m = 0; m < TM; m += 1) {
    for (uint n = 0; n < TN; n += 4) {
      float4 tmp = reinterpret_cast<float4 *>(&C[(threadRow * TM + m) * N + threadCol * TN + n])[0];
      tmp.x = alpha * threadResults[m * TN + n] + beta * tmp.x;
      tmp.y = alpha * threadResults[m * TN + n + 1] + beta * tmp.y;
      tmp.z = alpha * threadResults[m * TN + n + 2] + beta * tmp.z;
      tmp.w = alpha * threadResults[m * TN + n + 3] + beta * tmp.w;
      reinterpret_cast<float4 *>(&C[(threadRow * TM + m) * N + threadCol * TN + n])[0] = tmp;
    }
  }
}

namespace db {
template <const int BM, const int BK>
__device__ void stage(float (&tile)[BK][BM], float *source, int ld, bool transpose) {
  const int wide = transpose ? BK : BM;
  const int row = threadIdx.x / (wide / 4), col = threadIdx.x % (wide / 4) * 4;
  float ldg[4];
  FETCH_FLOAT4(ldg[0]) = FETCH_FLOAT4(source[OFFSET(row, col, ld)]);
  if (transpose) {
#pragma unroll
    for (int i = 0; i < 4; i++) tile[col + i][row] = ldg[i];
  } else {
    FETCH_FLOAT4(tile[row][col]) = FETCH_FLOAT4(ldg[0]);
  }
}

template <const int BM = 16, const int BK = 4, const int TM = 4>
__global__ void __launch_bounds__(BM * BM / (TM * TM))
    sgemmDoubleBuffered(int M, int N, int K, float alpha, float *A, float *B, float beta, float *C) {
  __shared__ __align__(16) float As[2][BK][BM], Bs[2][BK][BM];
  const int tx = threadIdx.x % (BM / TM) * TM, ty = threadIdx.x / (BM / TM) * TM;
  float accum[TM][TM] = {0.};
  A = &A[blockIdx.y * BM * K];
  B = &B[blockIdx.x * BM];
  stage<BM, BK>(As[0], A, K, true);
  stage<BM, BK>(Bs[0], B, N, false);
  int write_stage = 1, k = 0;
  do {
    __syncthreads();
    k += BK;
    if (k < K) {
      stage<BM, BK>(As[write_stage], A + k, K, true);
      stage<BM, BK>(Bs[write_stage], B + k * N, N, false);
    }
    write_stage ^= 1;
#pragma unroll
    for (int j = 0; j < BK; ++j)
#pragma unroll
      for (int m = 0; m < TM; ++m)
#pragma unroll
        for (int n = 0; n < TM; ++n) accum[m][n] += As[write_stage][j][ty + m] * Bs[write_stage][j][tx + n];
  } while (k < K);
  for (int m = 0; m < TM; ++m)
    for (int n = 0; n < TM; ++n) {
      float &c = C[OFFSET(blockIdx.y * BM + ty + m, blockIdx.x * BM + tx + n, N)];
      c = alpha * accum[m][n] + beta * c;
    }
}
}  // namespace db

void runCublas(cublasHandle_t handle, int M, int N, int K, float alpha, float *A, float *B, float beta, float *C) {
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, M, K, &alpha, B, N, A, K, &beta, C, N);
}
