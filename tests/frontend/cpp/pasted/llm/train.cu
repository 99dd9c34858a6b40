// Layers as a repository that trains a language model in plain CUDA writes them.
#include <assert.h>
#include <float.h>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <torch/extension.h>
#include "common.h"

#define GELU_SCALING_FACTOR sqrtf(2.0f / M_PI)
__global__ void gelu_forward(floatX* out, const floatX* inp) {
    int idx = (blockIdx.x * blockDim.x + threadIdx.x) * x128::size;
    x128 packed_out;
    x128 packed_inp = load128cs(inp + idx);
    for(int k = 0; k < packed_inp.size; ++k) {
        float xi = (float)packed_inp[k];
        float cube = 0.044715f * xi * xi * xi;
        packed_out[k] = (floatX)(0.5f * xi * (1.0f + tanhf(GELU_SCALING_FACTOR * (xi + cube))));
    }
    store128(out + idx, packed_out);
}

__global__ void layernorm_forward(float* __restrict__ out, float* __restrict__ mean, const float* __restrict__ inp,
                                  const float* __restrict__ weight, int N, int C) {
    namespace cg = cooperative_groups;
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    extern __shared__ char params[];
    f128* s_weight = reinterpret_cast<f128*>(params);
    for(int i = threadIdx.x * f128::size; i < C; i += blockDim.x * f128::size) s_weight[i / f128::size] = load128(weight + i);
    __syncthreads();

    int idx = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
    if(idx >= N) { return; }
    const float* x = inp + idx * C;
    float sum = 0.0f;
    for (int i = warp.thread_rank(); i < C; i += warp.size()) sum += x[i];
    float m = cg::reduce(warp, sum, cg::plus<float>{}) / C;
    if(warp.thread_rank() == 0 && mean != nullptr) __stcs(mean + idx, m);
    sum = 0.0f;
    for (int i = warp.thread_rank(); i < C; i += warp.size()) sum += (x[i] - m) * (x[i] - m);
    float s = rsqrtf(cg::reduce(warp, sum, cg::plus<float>{}) / C + 1e-5f);
    for (int c = warp.thread_rank() * f128::size; c < C; c += warp.size() * f128::size) {
        const f128 in = load128cs(x + c), w = s_weight[c / f128::size];
        f128 result = f128::zeros();
        for (int k = 0; k < f128::size; ++k) result[k] += s * (in[k] - m) * w[k];
        store128cs(out + idx * C + c, result);
    }
}

struct SoftmaxParams { float Scale; float Offset; };

__device__ SoftmaxParams prepare_softmax(int64_t idx, const float* inp, int V) {
    const float* x = inp + idx * V;
    float thread_maxval = -INFINITY, thread_sumval = 0.0f;
    for (int i = V + threadIdx.x - blockDim.x; i >= 0; i -= blockDim.x) {
        float old_maxval = thread_maxval;
        thread_maxval = fmaxf(thread_maxval, x[i]);
        thread_sumval = thread_sumval * expf(old_maxval - thread_maxval) + expf(x[i] - thread_maxval);
    }
    float block_maxval = blockReduce<warpReduceMax>(thread_maxval, false, -INFINITY);
    thread_sumval *= expf(thread_maxval - block_maxval);
    return SoftmaxParams{1.f / blockReduce<warpReduceSum>(thread_sumval), block_maxval};
}

template <bool WriteProbs = false>
__global__ void __launch_bounds__(1024, 2)
    fused_classifier(const float* logits, float* losses, float* probs, const int* targets, int V) {
    int64_t idx = gridDim.x - (blockIdx.x+1);
    SoftmaxParams sp = prepare_softmax(idx, logits, V);
    if(threadIdx.x == 0) losses[idx] -= logf(expf(logits[idx * V + targets[idx]] - sp.Offset) * sp.Scale);
    if constexpr (WriteProbs)
        for (int i = threadIdx.x; i < V; i += blockDim.x) probs[idx * V + i] = expf(logits[idx * V + i] - sp.Offset) * sp.Scale;
}

__device__ float lerp(float start, float end, float weight) { return fma(weight, end, fma(-weight, start, start)); }

template <typename Tp, typename Tg>
__global__ void adamw(Tp* params, float* master, const Tg* grads, float* m, size_t count, float rate, float beta) {
    int idx = blockIdx.x * blockDim.x + threadIdx.x;
    if (idx >= count) { return; }
    m[idx] = lerp((float)grads[idx], m[idx], beta);
    float param = ((master != NULL) ? master[idx] : (float)params[idx]) - rate * m[idx];
    params[idx] = (Tp)param;
    if (master != NULL) { master[idx] = param; }
}

torch::Tensor gelu(torch::Tensor x) {
    TORCH_CHECK(x.is_cuda(), "x must be on the GPU");
    auto out = torch::empty_like(x);
    gelu_forward<<<x.numel() / 1024, 128, 0, at::cuda::getCurrentCUDAStream()>>>(out.data_ptr<floatX>(), x.data_ptr<floatX>());
    cudaCheck(cudaGetLastError());
    return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
    m.def("gelu", &gelu, "GELU");
}
