from kraise_lab import cuda


def scale(y, x, factor):
    i = cuda.grid(1)
    if i < x.size:
        y[i] = factor * x[i]
