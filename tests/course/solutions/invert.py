from kraise_lab import cuda


def invert(out, image):
    col, row = cuda.grid(2)
    if row < image.shape[0] and col < image.shape[1]:
        out[row, col] = 255 - image[row, col]
