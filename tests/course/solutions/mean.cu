__global__ void mean(float* out, float* partial, int* tickets, const float* x, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    float v = i < n ? x[i] : 0.0f;
    for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(0xffffffff, v, d);
    if (threadIdx.x != 0) return;

    partial[blockIdx.x] = v;
    __threadfence();  // publish
    if (atomicAdd(tickets, 1) == gridDim.x - 1) {
        __threadfence();  // observe
        float total = 0;
        for (int b = 0; b < gridDim.x; b++) total += partial[b];
        *out = total / n;
    }
}
