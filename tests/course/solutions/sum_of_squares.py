from kraise_lab import block_reduce, cuda


def sum_of_squares(out, x):
    i = cuda.grid(1)
    total = block_reduce(x[i] * x[i])
    if cuda.threadIdx.x == 0:
        cuda.atomic.add(out, 0, total)
