__global__ void keep_positive(float* out, int* count, const float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && x[i] > 0) {
        int slot = atomicAdd(count, 1);
        out[slot] = x[i];
    }
}
