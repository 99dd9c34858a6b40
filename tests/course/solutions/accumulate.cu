__global__ void accumulate(float* y, const float* x, int n) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = first; i < n; i += gridDim.x * blockDim.x) y[i] += x[i];
}
