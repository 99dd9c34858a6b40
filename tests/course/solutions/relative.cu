__global__ void relative(float* x, int n) {
    __shared__ float first;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) first = x[i];
    __syncthreads();
    if (i < n) x[i] -= first;
}
