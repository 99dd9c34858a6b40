__global__ void matmul(float* c, const float* a, const float* b, int m, int k, int n) {
    __shared__ float as[8][8], bs[8][8];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * 8 + ty, col = blockIdx.x * 8 + tx;
    float sum = 0;
    for (int start = 0; start < k; start += 8) {
        as[ty][tx] = row < m && start + tx < k ? a[row * k + start + tx] : 0.0f;
        bs[ty][tx] = start + ty < k && col < n ? b[(start + ty) * n + col] : 0.0f;
        __syncthreads();  // loaded
        for (int j = 0; j < 8; j++) sum += as[ty][j] * bs[j][tx];
        __syncthreads();  // used
    }
    if (row < m && col < n) c[row * n + col] = sum;
}
