__global__ void odd_block_sum(float* out, const float* x) {
    __shared__ float part[256];
    int t = threadIdx.x;
    part[t] = x[blockIdx.x * blockDim.x + t];
    for (int live = blockDim.x; live > 1; live = (live + 1) / 2) {
        int half = (live + 1) / 2;
        __syncthreads();
        if (t + half < live) part[t] += part[t + half];
    }
    if (t == 0) out[blockIdx.x] = part[0];
}
