from kraise_lab import cuda, int32


def scan(y, x):
    tile = cuda.shared.array(64, int32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    tile[t] = x[i] if i < x.size else 0
    cuda.syncthreads()
    for d in (1, 2, 4, 8, 16, 32):
        left = tile[t - d] if t >= d else 0
        cuda.syncthreads()
        tile[t] += left
        cuda.syncthreads()
    if i < x.size:
        y[i] = tile[t - 1] if t > 0 else 0
