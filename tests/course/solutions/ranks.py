from kraise_lab import cuda, float32


def ranks(rank, x):
    tile = cuda.shared.array(32, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    mine = x[i] if i < x.size else 0
    below = 0
    for start in range(0, x.size, 32):
        if start + t < x.size:
            tile[t] = x[start + t]
        cuda.syncthreads()
        for k in range(min(32, x.size - start)):
            if tile[k] < mine:
                below += 1
        cuda.syncthreads()
    if i < x.size:
        rank[i] = below
