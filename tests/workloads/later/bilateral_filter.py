"""An edge-preserving 5 by 5 filter of interleaved RGB bytes, with mirrored borders: each weight falls with
distance and with the difference in colour.
"""

import jax.numpy as jnp
import numpy as np

KERNEL = "bilateral_filter"
SIZES = {"test": 13, "cpu": 360, "gpu": 4000}
OUTLIERS = 0.002
PYTHON = r"""
import math
from numba import cuda, float32, uint8

RADIUS = 2

@cuda.jit(device=True)
def mirror(i, size):
    if i < 0:
        return -i
    if i >= size:
        return 2 * size - 2 - i
    return i

@cuda.jit
def bilateral_filter(dst, src, sigma_space, sigma_colour, width, height):
    x, y = cuda.grid(2)
    if x >= width or y >= height:
        return
    space = float32(-0.5) / (sigma_space * sigma_space)
    colour = float32(-0.5) / (sigma_colour * sigma_colour)
    r0, g0, b0 = float32(src[y, x, 0]), float32(src[y, x, 1]), float32(src[y, x, 2])
    red = green = blue = norm = float32(0)
    for dy in range(-RADIUS, RADIUS + 1):
        for dx in range(-RADIUS, RADIUS + 1):
            pixel = src[mirror(y + dy, height), mirror(x + dx, width)]
            r, g, b = float32(pixel[0]), float32(pixel[1]), float32(pixel[2])
            contrast = (r - r0) ** 2 + (g - g0) ** 2 + (b - b0) ** 2
            w = math.exp(float32(dx * dx + dy * dy) * space + contrast * colour)
            red += w * r
            green += w * g
            blue += w * b
            norm += w
    dst[y, x, 0] = uint8(red / norm + 0.5)
    dst[y, x, 1] = uint8(green / norm + 0.5)
    dst[y, x, 2] = uint8(blue / norm + 0.5)
"""
CUDA = r"""
#define RADIUS 2

__device__ inline int mirror(int i, int size) { return i < 0 ? -i : (i >= size ? 2 * size - 2 - i : i); }

__global__ void bilateral_filter(unsigned char* dst, const unsigned char* src, float sigma_space,
                                 float sigma_colour, int width, int height) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const float space = -0.5f / (sigma_space * sigma_space), colour = -0.5f / (sigma_colour * sigma_colour);
    const int centre = 3 * (y * width + x);
    const float r0 = src[centre], g0 = src[centre + 1], b0 = src[centre + 2];

    float red = 0.f, green = 0.f, blue = 0.f, norm = 0.f;
    for (int dy = -RADIUS; dy <= RADIUS; ++dy) {
        const unsigned char* line = src + 3 * width * mirror(y + dy, height);
        for (int dx = -RADIUS; dx <= RADIUS; ++dx) {
            const unsigned char* pixel = line + 3 * mirror(x + dx, width);
            float r = pixel[0], g = pixel[1], b = pixel[2];
            float contrast = (r - r0) * (r - r0) + (g - g0) * (g - g0) + (b - b0) * (b - b0);
            float w = expf((dx * dx + dy * dy) * space + contrast * colour);
            red += w * r;
            green += w * g;
            blue += w * b;
            norm += w;
        }
    }
    dst[centre] = (unsigned char)(red / norm + 0.5f);
    dst[centre + 1] = (unsigned char)(green / norm + 0.5f);
    dst[centre + 2] = (unsigned char)(blue / norm + 0.5f);
}
"""


def problem(n):
    rng, height, width = np.random.default_rng(0), n, n + n // 2 + 3
    y, x = np.ogrid[:height, :width]
    # Flat patches of colour, under noise.
    flat = rng.integers(70, 186, (height // 9 + 1, width // 11 + 1, 3), np.uint8)[y // 9, x // 11]
    src = (flat + 12 * rng.standard_normal(flat.shape, np.float32)).clip(0, 255).astype(np.uint8)
    args = [np.zeros_like(src), src, np.float32(1.5), np.float32(35), np.int32(width), np.int32(height)]
    return {"grid": (-(-width // 16), -(-height // 12)), "block": (16, 12)}, args


def tensor(dst, src, sigma_space, sigma_colour, width, height):
    image = src.transpose(2, 0, 1).astype(jnp.float32)
    padded = jnp.pad(image, ((0, 0), (2, 2), (2, 2)), "reflect")
    space, colour = -0.5 / sigma_space**2, -0.5 / sigma_colour**2
    total = norm = 0
    for dy, dx in np.ndindex(5, 5):
        other = padded[:, dy : dy + height, dx : dx + width]
        w = jnp.exp(((dy - 2) ** 2 + (dx - 2) ** 2) * space + sum((other - image) ** 2) * colour)
        total, norm = total + w * other, norm + w
    return {0: (total / norm + 0.5).astype(jnp.uint8).transpose(1, 2, 0)}
