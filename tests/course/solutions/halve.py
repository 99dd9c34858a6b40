from kraise_lab import cuda


def halve(y, x):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] = x[i] / 2
