__global__ void repeatable_sum(float* out, const float* x, int n) {
    __shared__ float part[64];
    int t = threadIdx.x;
    float mine = 0;
    for (int i = t; i < n; i += 64) mine += x[i];
    part[t] = mine;
    for (int s = 32; s > 0; s /= 2) {
        __syncthreads();
        if (t < s) part[t] += part[t + s];
    }
    if (t == 0) *out = part[0];
}
