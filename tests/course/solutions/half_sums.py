from kraise_lab import cuda, float32


def half_sums(out, x):
    r = cuda.grid(1)
    if r < x.shape[0]:
        total = float32(0)
        for c in range(x.shape[1]):
            total += x[r, c]
        out[r] = total
