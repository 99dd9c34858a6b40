from kraise_lab import cuda, float32


def ragged_sums(out, x, length):
    r = cuda.grid(1)
    if r < x.shape[0]:
        total = float32(0)
        for c in range(x.shape[1]):
            if c < length[r]:
                total += x[r, c]
        out[r] = total
