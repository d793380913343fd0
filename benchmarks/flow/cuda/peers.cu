#include <cublasXt.h>
#include <cublas_v2.h>

#include <array>
#include <memory>
#include <stdexcept>

#include <cuda_runtime.h>

#include "base/sizes.hpp"
#include "device/cuda/driver.hpp"
#include "flow/cuda/peers.hpp"
#include "flow/cuda/scan.hpp"
#include "headrace/flow_functors.hpp"

namespace headrace::bench {
namespace {

constexpr unsigned kThreads = 256;
constexpr int kRows = 8;

void check(cudaError_t status) { device::check(status, "run a peer"); }
void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

std::shared_ptr<float> on_gpu(std::uint64_t count) {
  float* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(float)));
  return {memory, cudaFree};
}

template <class... Arguments>
void launch(void (*kernel)(Arguments...), dim3 blocks, cudaStream_t stream,
            std::type_identity_t<Arguments>... arguments) {
  std::array<void*, sizeof...(Arguments)> pointers{&arguments...};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), blocks, kThreads, pointers.data(), 0, stream));
}

__global__ void multiply_add(const float4* a, const float4* b, float4* out, std::uint64_t fours) {
  const std::uint64_t at = std::uint64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (at >= fours) return;
  const float4 x = a[at];
  const float4 y = b[at];
  out[at] = {x.x * y.x + 1, x.y * y.y + 1, x.z * y.z + 1, x.w * y.w + 1};
}

void queue_pass(const float* a, const float* b, float* out, std::uint64_t count, cudaStream_t stream) {
  launch(multiply_add, divide_up(count / 4, kThreads), stream, reinterpret_cast<const float4*>(a),
         reinterpret_cast<const float4*>(b), reinterpret_cast<float4*>(out), count / 4);
}

// A thread slides down a few rows, and sums each across once.
__global__ void blur(const float* __restrict__ from, float* __restrict__ to, int side) {
  const int x = blockIdx.x * kThreads + threadIdx.x;
  const int top = blockIdx.y * kRows;
  if (x >= side) return;
  std::array<float, kRows + 2> sums;
#pragma unroll
  for (int i = 0; i < kRows + 2; ++i) {
    const float* const row = from + std::int64_t{min(max(top + i - 1, 0), side - 1)} * side;
    sums[i] = row[max(x - 1, 0)] + 2 * row[x] + row[min(x + 1, side - 1)];
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    if (top + i < side) to[std::int64_t{top + i} * side + x] = (sums[i] + 2 * sums[i + 1] + sums[i + 2]) / 16;
  }
}

__global__ void to_errors(float* scores, const float* labels, int count) {
  const int at = blockIdx.x * kThreads + threadIdx.x;
  if (at < count) scores[at] = 1 / (1 + expf(-scores[at])) - (labels[at] > 0 ? 1.0F : 0.0F);
}

struct Blur {
  HEADRACE_KERNEL float operator()(flow::Window<float> near) const {
    const auto across = [&](int y) { return near(y, -1) + 2 * near(y, 0) + near(y, 1); };
    return (across(-1) + 2 * across(0) + across(1)) / 16;
  }
};

struct Resident {
  std::vector<std::shared_ptr<float>> inputs;
  std::shared_ptr<float> result;
  std::shared_ptr<float> scratch;
  std::shared_ptr<cublasContext> blas;
};

std::function<void()> plain_logistic(Resident& gpu, int samples, int features) {
  gpu.scratch = on_gpu(samples + features);
  return [gpu, samples, features] {
    const float one = 1;
    const float zero = 0;
    const float rate = -example::kLearningRate / static_cast<float>(samples);
    float* const gradient = gpu.scratch.get();
    float* const errors = gradient + features;
    check(cudaMemcpyAsync(gpu.result.get(), gpu.inputs[2].get(), features * sizeof(float), cudaMemcpyDefault));
    for (int step = 0, steepest = 0; step < example::kLogisticSteps; ++step) {
      check(cublasSgemv(gpu.blas.get(), CUBLAS_OP_T, features, samples, &one, gpu.inputs[0].get(), features,
                        gpu.result.get(), 1, &zero, errors, 1));
      launch(to_errors, divide_up(samples, kThreads), nullptr, errors, gpu.inputs[1].get(), samples);
      check(cublasSgemv(gpu.blas.get(), CUBLAS_OP_N, features, samples, &one, gpu.inputs[0].get(), features, errors, 1,
                        &zero, gradient, 1));
      check(cublasSaxpy(gpu.blas.get(), features, &rate, gradient, 1, gpu.result.get(), 1));
      check(cublasIsamax(gpu.blas.get(), features, gradient, 1, &steepest));
    }
  };
}

std::function<void()> plain_kernels(const std::string& workload, Resident& gpu, const Shape& shape,
                                    std::uint64_t count) {
  const int side = static_cast<int>(shape[0]);
  if (workload == "logistic") return plain_logistic(gpu, side, static_cast<int>(shape[1]));
  if (workload == "one pass")
    return [=] { queue_pass(gpu.inputs[0].get(), gpu.inputs[1].get(), gpu.result.get(), count, nullptr); };
  if (workload == "product") {
    return [=] {
      const float one = 1;
      const float zero = 0;
      check(cublasSgemm(gpu.blas.get(), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, gpu.inputs[1].get(), side,
                        gpu.inputs[0].get(), side, &zero, gpu.result.get(), side));
    };
  }
  if (workload == "prefix-sum") {
    std::size_t bytes = 0;
    cub_prefix_sum(nullptr, bytes, nullptr, nullptr, count);
    gpu.scratch = on_gpu(bytes);
    return [=]() mutable { cub_prefix_sum(gpu.scratch.get(), bytes, gpu.inputs[0].get(), gpu.result.get(), count); };
  }
  gpu.scratch = on_gpu(count);
  return [=] {
    const float* from = gpu.inputs[0].get();
    for (int left = example::kBlurSteps; left > 0; --left) {
      float* const to = left % 2 == 1 ? gpu.result.get() : gpu.scratch.get();
      launch(blur, dim3(divide_up(side, kThreads), divide_up(side, kRows)), nullptr, from, to, side);
      from = to;
    }
  };
}

}  // namespace

Plain plain_cuda(const std::string& workload, const std::vector<Floats>& inputs, const Floats& result) {
  Resident gpu{.result = on_gpu(result.size())};
  for (const Floats& input : inputs) gpu.inputs.push_back(on_gpu(input.size()));
  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas));
  gpu.blas = {blas, cublasDestroy};
  const std::function<void()> kernels = plain_kernels(workload, gpu, inputs[0].shape, result.size());
  return {[=] {
            for (std::size_t i = 0; i < inputs.size(); ++i)
              check(cudaMemcpy(gpu.inputs[i].get(), &inputs[i][0], inputs[i].span().size(), cudaMemcpyDefault));
          },
          [=] {
            kernels();
            check(cudaDeviceSynchronize());
          },
          [=] { check(cudaMemcpy(&result[0], gpu.result.get(), result.span().size(), cudaMemcpyDefault)); }};
}

std::function<void()> buffered_pass(const std::vector<Floats>& inputs, const Floats& result, std::uint64_t piece_bytes,
                                    unsigned buffers) {
  const std::uint64_t piece = piece_bytes / sizeof(float);
  const std::shared_ptr<float> memory = on_gpu(3 * piece * buffers);
  std::vector<std::shared_ptr<CUstream_st>> streams(buffers);
  for (auto& stream : streams) {
    cudaStream_t made = nullptr;
    check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
    stream = {made, cudaStreamDestroy};
  }
  return [=] {
    for (std::uint64_t first = 0, turn = 0; first < result.size(); first += piece, turn = (turn + 1) % buffers) {
      const std::uint64_t count = std::min(piece, result.size() - first);
      float* const a = memory.get() + 3 * piece * turn;
      cudaStream_t stream = streams[turn].get();
      check(cudaMemcpyAsync(a, &inputs[0][first], count * sizeof(float), cudaMemcpyDefault, stream));
      check(cudaMemcpyAsync(a + piece, &inputs[1][first], count * sizeof(float), cudaMemcpyDefault, stream));
      queue_pass(a, a + piece, a + 2 * piece, count, stream);
      check(cudaMemcpyAsync(&result[first], a + 2 * piece, count * sizeof(float), cudaMemcpyDefault, stream));
    }
    check(cudaDeviceSynchronize());
  };
}

std::function<void()> cublas_xt_product(const std::vector<Floats>& inputs, const Floats& result, int block) {
  cublasXtHandle_t made = nullptr;
  check(cublasXtCreate(&made));
  const std::shared_ptr<cublasXtContext> handle(made, cublasXtDestroy);
  int gpu = 0;
  check(cublasXtDeviceSelect(made, 1, &gpu));
  check(cublasXtSetBlockDim(made, block));
  return [=] {
    const float one = 1;
    const float zero = 0;
    const std::size_t side = result.shape[0];
    check(cublasXtSgemm(handle.get(), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, &inputs[1][0], side,
                        &inputs[0][0], side, &zero, &result[0], side));
    check(cudaDeviceSynchronize());
  };
}

flow::Array blur_by_functor(const std::vector<flow::Array>& inputs, const example::Run& /*run*/) {
  flow::Array image = inputs[0];
  for (int step = 0; step < example::kBlurSteps; ++step)
    image = flow::stencil<float>(image, {1, 1}, {flow::Edge::nearest}, Blur{});
  return image;
}

}  // namespace headrace::bench
