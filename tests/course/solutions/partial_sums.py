from kraise_lab import block_reduce, cuda, float32


def partial_sums(partial, x):
    mine = float32(0)
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        mine += x[i]
    total = block_reduce(mine)
    if cuda.threadIdx.x == 0:
        partial[cuda.blockIdx.x] = total
