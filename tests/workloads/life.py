"""A step of the Game of Life on bytes, with edges that wrap around."""

import jax.numpy as jnp
import numpy as np

KERNEL = "life"
SIZES = {"test": 20, "cpu": 2000, "gpu": 20_000}
PYTHON = r"""
from numba import cuda

@cuda.jit
def life(after, board, rows, columns):
    c, r = cuda.grid(2)
    if r < rows and c < columns:
        neighbours = 0
        for dr in range(-1, 2):
            for dc in range(-1, 2):
                if dr != 0 or dc != 0:
                    neighbours += board[(r + dr) % rows, (c + dc) % columns]
        after[r, c] = neighbours == 3 or (neighbours == 2 and board[r, c] == 1)
"""
CUDA = r"""
__global__ void life(unsigned char* after, const unsigned char* board, int rows, int columns) {
    int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    if (r >= rows || c >= columns) return;
    int left = (c + columns - 1) % columns, right = (c + 1) % columns;
    int up = (r + rows - 1) % rows * columns, here = r * columns, down = (r + 1) % rows * columns;
    int neighbours = board[up + left] + board[up + c] + board[up + right] + board[here + left] + board[here + right]
                   + board[down + left] + board[down + c] + board[down + right];
    after[here + c] = neighbours == 3 || (neighbours == 2 && board[here + c]);
}
"""


def problem(n):
    board = np.random.default_rng(0).integers(0, 2, (n, n), np.uint8)
    return {"grid": (-(-n // 32), -(-n // 8)), "block": (32, 8)}, [
        np.zeros_like(board),
        board,
        np.int32(n),
        np.int32(n),
    ]


def tensor(after, board, rows, columns):
    padded, (height, width) = jnp.pad(board, 1, mode="wrap"), board.shape
    neighbours = sum(padded[r : r + height, c : c + width] for r in range(3) for c in range(3)) - board
    return {0: ((neighbours == 3) | (neighbours == 2) & (board == 1)).astype(jnp.uint8)}
