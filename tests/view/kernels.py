"""Small kernels that the tests of the view, the magic and the browser share."""

SQUARE = """\
def square(y, x):
    i = cuda.grid(1)
    y[i] = x[i] * x[i]
"""

SQUARE_CUDA = """\
__global__ void square(float* y, const float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] * x[i];
}
"""

RACY_SUM = """\
def self_dot(out, x):
    part = cuda.shared.array(32, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] * x[i]
    cuda.syncthreads()
    for s in (1, 2, 4, 8, 16):
        if t + s < 32:
            part[t] += part[t + s]
        cuda.syncthreads()
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""

TREE_SUM = """\
def self_dot(out, x):
    part = cuda.shared.array(32, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i] * x[i]
    s = 16
    while s > 0:
        cuda.syncthreads()
        if t < s:
            part[t] += part[t + s]
        s //= 2
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""

RACY_REVERSE_CUDA = """\
__global__ void reverse(float* x) {
    __shared__ float tile[16];
    int t = threadIdx.x;
    tile[t] = x[t];
    x[t] = tile[15 - t];
}
"""

DIVERGENT = """\
def halves(y):
    t = cuda.threadIdx.x
    if t < 12:
        cuda.syncthreads()
    else:
        cuda.syncthreads()
    y[t] = t
"""

TRANSPOSE = """\
def transpose(b, a):
    tile = cuda.shared.array((16, 16), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    x0, y0 = cuda.blockIdx.x * 16, cuda.blockIdx.y * 16
    if y0 + ty < a.shape[0] and x0 + tx < a.shape[1]:
        tile[ty, tx] = a[y0 + ty, x0 + tx]
    cuda.syncthreads()
    if x0 + ty < b.shape[0] and y0 + tx < b.shape[1]:
        b[x0 + ty, y0 + tx] = tile[tx, ty]
"""

BLUR_WITHOUT_HALO = """\
def blur(y, x):
    tile = cuda.shared.array(32, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    tile[t] = x[i]
    cuda.syncthreads()
    total = 0.0
    for d in range(-1, 2):
        if 0 <= t + d < 32:
            total += tile[t + d]
    y[i] = total
"""
