/*
 * Kernels as a course on GPU programming writes them, in one file with its host code.
 */
#include <stdio.h>
#include <stdlib.h>
#include <iostream>
#include <vector>
#include <cuda_runtime.h>
#include "../common/book.h"

using namespace std;

#define CHECK(call) { const cudaError_t error = call; if (error != cudaSuccess) { \
    printf("Error: %s:%d, %s\n", __FILE__, __LINE__, cudaGetErrorString(error)); exit(1); } }

#define BLOCK_SIZE 4
#define FILTER_RADIUS 1
#define IN_TILE_DIM 8
#define OUT_TILE_DIM ((IN_TILE_DIM) - 2*(FILTER_RADIUS))
#define NUM_BANKS 16
#define LOG_NUM_BANKS 4
#define CONFLICT_FREE_OFFSET(n) ((n) >> LOG_NUM_BANKS)

typedef struct {
    int width;
    int height;
    int stride;
    float* elements;
} Matrix;

__device__ float GetElement(const Matrix A, int row, int col) { return A.elements[row * A.stride + col]; }
__device__ void SetElement(Matrix A, int row, int col, float value) { A.elements[row * A.stride + col] = value; }

__device__ Matrix GetSubMatrix(Matrix A, int row, int col)
{
    Matrix sub;
    sub.width    = BLOCK_SIZE;
    sub.height   = BLOCK_SIZE;
    sub.stride   = A.stride;
    sub.elements = &A.elements[A.stride * BLOCK_SIZE * row + BLOCK_SIZE * col];
    return sub;
}

__global__ void MatMulKernel(const Matrix, const Matrix, Matrix);

void MatMul(const Matrix A, const Matrix B, Matrix C)
{
    Matrix d_A = A, d_B = B, d_C = C;
    CHECK(cudaMalloc(&d_A.elements, A.width * A.height * sizeof(float)));
    dim3 dimBlock(BLOCK_SIZE, BLOCK_SIZE);
    dim3 dimGrid(B.width / dimBlock.x, A.height / dimBlock.y);
    MatMulKernel<<<dimGrid, dimBlock>>>(d_A, d_B, d_C);
    cudaFree(d_A.elements);
}

__global__ void MatMulKernel(Matrix A, Matrix B, Matrix C)
{
    Matrix Csub = GetSubMatrix(C, blockIdx.y, blockIdx.x);
    float Cvalue = 0;
    int row = threadIdx.y, col = threadIdx.x;
    for (int m = 0; m < (A.width / BLOCK_SIZE); ++m) {
        __shared__ float As[BLOCK_SIZE][BLOCK_SIZE];
        __shared__ float Bs[BLOCK_SIZE][BLOCK_SIZE];
        As[row][col] = GetElement(GetSubMatrix(A, blockIdx.y, m), row, col);
        Bs[row][col] = GetElement(GetSubMatrix(B, m, blockIdx.x), row, col);
        __syncthreads();
        for (int e = 0; e < BLOCK_SIZE; ++e)
            Cvalue += As[row][e] * Bs[e][col];
        __syncthreads();
    }
    SetElement(Csub, row, col, Cvalue);
}

__constant__ float F_c[2*FILTER_RADIUS+1][2*FILTER_RADIUS+1];

__global__ void convolution_tiled(float *N, float *P, int width, int height) {
    int col = blockIdx.x*OUT_TILE_DIM + threadIdx.x - FILTER_RADIUS;
    int row = blockIdx.y*OUT_TILE_DIM + threadIdx.y - FILTER_RADIUS;
    __shared__ float N_s[IN_TILE_DIM][IN_TILE_DIM];
    if(row>=0 && row<height && col>=0 && col<width) {
        N_s[threadIdx.y][threadIdx.x] = N[row*width + col];
    } else {
        N_s[threadIdx.y][threadIdx.x] = 0.0;
    }
    __syncthreads();
    int tileCol = threadIdx.x - FILTER_RADIUS, tileRow = threadIdx.y - FILTER_RADIUS;
    if (col >= 0 && col < width && row >=0 && row < height) {
        if (tileCol>=0 && tileCol<OUT_TILE_DIM && tileRow>=0 && tileRow<OUT_TILE_DIM) {
            float Pvalue = 0.0f;
            for (int fRow = 0; fRow < 2*FILTER_RADIUS+1; fRow++)
                for (int fCol = 0; fCol < 2*FILTER_RADIUS+1; fCol++)
                    Pvalue += F_c[fRow][fCol]*N_s[tileRow+fRow][tileCol+fCol];
            P[row*width+col] = Pvalue;
        }
    }
}

struct cuComplex {
    float r, i;
    __device__ cuComplex( float a, float b ) : r(a), i(b)  {}
    __device__ float magnitude2( void ) { return r * r + i * i; }
    __device__ cuComplex operator*(const cuComplex& a) { return cuComplex(r*a.r - i*a.i, i*a.r + r*a.i); }
    __device__ cuComplex operator+(const cuComplex& a) { return cuComplex(r+a.r, i+a.i); }
};

__global__ void julia( unsigned char *ptr ) {
    int offset = blockIdx.x + blockIdx.y * gridDim.x;
    cuComplex c(-0.75, 0.25), a(blockIdx.x / 4.0f - 2, blockIdx.y / 4.0f - 2);
    int i;
    for (i=0; i<5; i++) {
        a = a * a + c;
        if (a.magnitude2() > 1000) break;
    }
    ptr[offset] = i;
}

__global__ void prescan(float *g_odata, float *g_idata, int n)
{
    extern __shared__ float temp[];
    int thid = threadIdx.x, offset = 1;
    int ai = thid, bi = thid + (n/2);
    temp[ai + CONFLICT_FREE_OFFSET(ai)] = g_idata[ai];
    temp[bi + CONFLICT_FREE_OFFSET(bi)] = g_idata[bi];
    for (int d = n>>1; d > 0; d >>= 1) {
        __syncthreads();
        if (thid < d) {
            int ai = offset*(2*thid+1)-1, bi = offset*(2*thid+2)-1;
            temp[bi + CONFLICT_FREE_OFFSET(bi)] += temp[ai + CONFLICT_FREE_OFFSET(ai)];
        }
        offset *= 2;
    }
    if (thid == 0) { temp[n - 1 + CONFLICT_FREE_OFFSET(n - 1)] = 0; }
    for (int d = 1; d < n; d *= 2) {
        offset >>= 1;
        __syncthreads();
        if (thid < d) {
            int ai = offset*(2*thid+1)-1, bi = offset*(2*thid+2)-1;
            ai += CONFLICT_FREE_OFFSET(ai); bi += CONFLICT_FREE_OFFSET(bi);
            float t = temp[ai]; temp[ai] = temp[bi]; temp[bi] += t;
        }
    }
    __syncthreads();
    g_odata[ai] = temp[ai + CONFLICT_FREE_OFFSET(ai)];
    g_odata[bi] = temp[bi + CONFLICT_FREE_OFFSET(bi)];
}

struct CSRMatrix { unsigned int numRows; unsigned int* rowPtrs; unsigned int* colIdx; float* value; };

__global__ void spmv_csr_kernel(CSRMatrix csr, float x[], float y[]) {
    unsigned int row = blockIdx.x*blockDim.x + threadIdx.x;
    if(row < csr.numRows) {
        float sum = 0.0f;
        for(unsigned int i = csr.rowPtrs[row]; i < csr.rowPtrs[row + 1]; ++i)
            sum += x[csr.colIdx[i]]*csr.value[i];
        y[row] += sum;
    }
}

__global__ void MatAdd(float A[4][4], float B[4][4], float C[4][4])
{
    int i = threadIdx.x, j = threadIdx.y;
    C[i][j] = A[i][j] + B[i][j];
}

__global__ void pitched(float* devPtr, size_t pitch, int width)
{
    float* row = (float*)((char*)devPtr + blockIdx.x * pitch);
    if (threadIdx.x < width) row[threadIdx.x] *= 2;
}

class Timer {
    cudaEvent_t start;
public:
    Timer() { cudaEventCreate(&start); }
    ~Timer() { cudaEventDestroy(start); }
};

vector<float> results;
std::vector<float> random_vector(int n) { return std::vector<float>(n, rand() / (float)RAND_MAX); }

int main(int argc, char **argv)
{
    Timer timer;
    float *d_in, *d_out;
    CHECK(cudaMemcpyToSymbol(F_c, random_vector(9).data(), sizeof F_c));
    prescan<<<1, 32, 80 * sizeof(float)>>>(d_out, d_in, 64);
    cout << "done" << endl;
    return EXIT_SUCCESS;
}
