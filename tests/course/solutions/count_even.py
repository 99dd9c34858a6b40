from kraise_lab import cuda


def count_even(count, x):
    i = cuda.grid(1)
    votes = cuda.ballot_sync(0xFFFFFFFF, i < x.size and x[i] % 2 == 0)
    if cuda.laneid == 0:
        cuda.atomic.add(count, 0, cuda.popc(votes))
