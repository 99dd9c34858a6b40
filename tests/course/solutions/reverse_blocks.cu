__global__ void reverse_blocks(float* x, int n) {
    __shared__ float tile[64];
    int t = threadIdx.x, start = blockIdx.x * 64;
    int held = min(64, n - start);
    if (t < held) tile[t] = x[start + t];
    __syncthreads();
    if (t < held) x[start + t] = tile[held - 1 - t];
}
