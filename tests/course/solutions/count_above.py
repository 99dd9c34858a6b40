from kraise_lab import cuda


def count_above(count, x, threshold):
    i = cuda.grid(1)
    if i < x.size and x[i] > threshold:
        cuda.atomic.add(count, 0, 1)
