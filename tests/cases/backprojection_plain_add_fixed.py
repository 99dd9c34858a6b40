"""Rays that cross one pixel add to it atomically."""

import numpy as np

LANG = "python"
KERNEL = "back_project"
LAUNCH = {"grid": (1, 2), "block": (16, 4)}
ERRORS = set()
ALSO = set()
SOURCE = r"""
import math
from numba import cuda

@cuda.jit
def back_project(sinogram, angles, image):
    det, view = cuda.grid(2)
    if view < sinogram.shape[0] and det < sinogram.shape[1]:
        n = image.shape[0]
        c = math.cos(angles[view])
        s = math.sin(angles[view])
        across = det - 0.5 * (sinogram.shape[1] - 1)
        for step in range(n):
            along = step - 0.5 * (n - 1)
            px = int(math.floor(n / 2 + across * c - along * s))
            py = int(math.floor(n / 2 + across * s + along * c))
            if 0 <= px < n and 0 <= py < n:
                cuda.atomic.add(image, (py, px), sinogram[view, det])
"""


def args():
    sinogram = np.random.default_rng(7).random((7, 12), np.float32)
    return [sinogram, 0.1 + 0.43 * np.arange(7), np.zeros((12, 12), np.float32)]


def expected(sinogram, angles, image):
    view, det, step = np.indices((7, 12, 12))
    c, s = np.cos(angles[view]), np.sin(angles[view])
    px = np.floor(6 + (det - 5.5) * c - (step - 5.5) * s).astype(int)
    py = np.floor(6 + (det - 5.5) * s + (step - 5.5) * c).astype(int)
    hit = (px >= 0) & (px < 12) & (py >= 0) & (py < 12)
    image = image.copy()
    np.add.at(image, (py[hit], px[hit]), sinogram[view, det][hit])
    return {2: image}
