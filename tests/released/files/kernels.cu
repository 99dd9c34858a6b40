__device__ float at(const float* x, int i) { return x[i]; }

__global__ void faulty(float* y, const float* x, int n) {
    __shared__ float tile[32];
    int t = threadIdx.x;
    tile[t] = at(x, t + 1);
    y[t] = tile[31 - t];
    y[32] = n;
}

__global__ void total(float* y, const float* x, int n) {
    if (threadIdx.x < n) y[0] += x[threadIdx.x];
}
