__global__ void histogram(int* bins, const int* x, int n) {
    __shared__ int own[16];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    if (t < 16) own[t] = 0;
    __syncthreads();  // cleared
    if (i < n) atomicAdd(&own[x[i]], 1);
    __syncthreads();  // counted
    if (t < 16) atomicAdd(&bins[t], own[t]);
}
