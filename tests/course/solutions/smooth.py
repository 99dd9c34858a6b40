from kraise_lab import cuda, float32


def smooth(y, x):
    tile = cuda.shared.array(34, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    tile[t + 1] = x[i] if i < x.size else 0
    if t == 0:
        tile[0] = x[i - 1] if i > 0 else 0
    if t == 31:
        tile[33] = x[i + 1] if i + 1 < x.size else 0
    cuda.syncthreads()
    if i < x.size:
        y[i] = tile[t] + tile[t + 1] + tile[t + 2]
