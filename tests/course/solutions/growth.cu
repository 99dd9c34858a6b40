__global__ void growth(float* y, const float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] == 0 ? 1 + x[i] / 2 : expm1f(x[i]) / x[i];
}
