"""The RoIAlign layer of a detector: a grid-stride loop over the outputs, each the mean of a few bilinear
samples of one channel inside a box.
"""

import jax
import jax.numpy as jnp
import numpy as np

KERNEL = "roi_align"
SIZES = {"test": 2, "cpu": 250, "gpu": 100_000}
IMAGES, CHANNELS, HEIGHT, WIDTH, POOLED = 2, 24, 38, 50, 7
ATOL = 1e-4
PYTHON = r"""
from numba import cuda, float32

POOLED = 7

@cuda.jit(device=True)
def bilinear(plane, y, x, height, width):
    y = min(max(y, float32(0)), float32(height - 1))
    x = min(max(x, float32(0)), float32(width - 1))
    top, left = int(y), int(x)
    bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
    ly, lx = y - float32(top), x - float32(left)
    hy, hx = float32(1) - ly, float32(1) - lx
    return (hy * hx * plane[top, left] + hy * lx * plane[top, right]
            + ly * hx * plane[bottom, left] + ly * lx * plane[bottom, right])

@cuda.jit
def roi_align(out, features, boxes, image_of, scale, samples, channels, height, width, total):
    half = float32(0.5)
    for index in range(cuda.grid(1), total, cuda.gridsize(1)):
        pw = index % POOLED
        ph = index // POOLED % POOLED
        c = index // (POOLED * POOLED) % channels
        r = index // (POOLED * POOLED * channels)
        x1, y1 = boxes[r, 0] * scale - half, boxes[r, 1] * scale - half
        bin_w = (boxes[r, 2] - boxes[r, 0]) * scale / float32(POOLED)
        bin_h = (boxes[r, 3] - boxes[r, 1]) * scale / float32(POOLED)
        plane = features[image_of[r], c]
        acc = float32(0)
        for iy in range(samples):
            y = y1 + bin_h * (float32(ph) + (float32(iy) + half) / float32(samples))
            for ix in range(samples):
                x = x1 + bin_w * (float32(pw) + (float32(ix) + half) / float32(samples))
                acc += bilinear(plane, y, x, height, width)
        out[r, c, ph, pw] = acc / float32(samples * samples)
"""
CUDA = r"""
#define KERNEL_LOOP(i, n) \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (n); i += blockDim.x * gridDim.x)

constexpr int POOLED = 7;

__device__ float bilinear(const float* plane, float y, float x, int height, int width) {
    y = fminf(fmaxf(y, 0.0f), (float)(height - 1));
    x = fminf(fmaxf(x, 0.0f), (float)(width - 1));
    int top = (int)y, left = (int)x;
    int bottom = min(top + 1, height - 1), right = min(left + 1, width - 1);
    float ly = y - top, lx = x - left, hy = 1.0f - ly, hx = 1.0f - lx;
    return hy * hx * plane[top * width + left] + hy * lx * plane[top * width + right]
         + ly * hx * plane[bottom * width + left] + ly * lx * plane[bottom * width + right];
}

__global__ void roi_align(float* out, const float* features, const float* boxes, const int* image_of,
                          float scale, int samples, int channels, int height, int width, int total) {
    KERNEL_LOOP(index, total) {
        int pw = index % POOLED;
        int ph = (index / POOLED) % POOLED;
        int c = (index / POOLED / POOLED) % channels;
        int r = index / POOLED / POOLED / channels;
        const float* box = boxes + 4 * r;
        float x1 = box[0] * scale - 0.5f, y1 = box[1] * scale - 0.5f;
        float bin_w = (box[2] - box[0]) * scale / POOLED, bin_h = (box[3] - box[1]) * scale / POOLED;
        const float* plane = features + (image_of[r] * channels + c) * height * width;
        float acc = 0.0f;
        for (int iy = 0; iy < samples; iy++) {
            float y = y1 + bin_h * (ph + (iy + 0.5f) / samples);
            for (int ix = 0; ix < samples; ix++) {
                float x = x1 + bin_w * (pw + (ix + 0.5f) / samples);
                acc += bilinear(plane, y, x, height, width);
            }
        }
        out[index] = acc / (samples * samples);
    }
}
"""


def problem(n):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((IMAGES, CHANNELS, HEIGHT, WIDTH), np.float32)
    # Some boxes reach past the edge of their image.
    centres, reach = rng.random((n, 2)) * [16 * WIDTH, 16 * HEIGHT], rng.uniform(16, 160, (n, 2))
    boxes = np.hstack([centres - reach, centres + reach]).astype(np.float32)
    out = np.zeros((n, CHANNELS, POOLED, POOLED), np.float32)
    arrays = [out, features, boxes, rng.integers(0, IMAGES, n, np.int32)]
    sizes = [np.int32(size) for size in (2, CHANNELS, HEIGHT, WIDTH, out.size)]
    return {"grid": (min(-(-out.size // 512), 4096),), "block": (512,)}, [*arrays, np.float32(1 / 16), *sizes]


def tensor(out, features, boxes, image_of, scale, samples, channels, height, width, total):
    pixels = features.transpose(0, 2, 3, 1)
    places = (jnp.arange(POOLED * samples, dtype=jnp.float32) + 0.5) / (POOLED * samples)

    def taps(start, end, size):
        at = jnp.clip((start + (end - start) * places) * scale - 0.5, 0, size - 1)
        low = at.astype(jnp.int32)
        return (low, 1 - (at - low)), (jnp.minimum(low + 1, size - 1), at - low)

    def pool(box, image):
        values = sum(
            (wy[:, None] * wx)[..., None] * pixels[image, y[:, None], x]
            for y, wy in taps(box[1], box[3], height)
            for x, wx in taps(box[0], box[2], width)
        )
        bins = sum(values[i::samples, j::samples] for i in range(samples) for j in range(samples))
        return bins.transpose(2, 0, 1) / samples**2

    return {0: jax.vmap(pool)(boxes, image_of)}
