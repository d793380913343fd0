// Heat spreads over a plate on the GPU, and is checkpointed without holding the stream up. Run it again with more
// steps, or after killing it, and it goes on from its last checkpoint to the very same result. Usage: heat STORE STEPS

#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>

#include <cuda_runtime.h>

#include <headrace/checkpoint.hpp>
#include <headrace/hashing.hpp>

namespace {

constexpr unsigned kSide = 4096;
constexpr int kStepsBetweenSaves = 500;

struct Step {
  const float* from;  // Null for a cold plate.
  float* to;
};

__global__ void diffuse(Step step) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned y = blockIdx.y;
  const unsigned at = y * kSide + x;
  const bool edge = x == 0 || y == 0 || x == kSide - 1 || y == kSide - 1;
  if (edge || step.from == nullptr) {
    step.to[at] = y == 0 ? 100.0F * static_cast<float>(x) / kSide : 20.0F;
  } else {
    step.to[at] = 0.25F * (step.from[at - 1] + step.from[at + 1] + step.from[at - kSide] + step.from[at + kSide]);
  }
}

void launch(const headrace::Buffer& from, const headrace::Buffer& to) {
  Step step{reinterpret_cast<const float*>(from.span().data()), reinterpret_cast<float*>(to.span().data())};
  void* argument = &step;
  const cudaError_t status = cudaLaunchKernel(reinterpret_cast<const void*>(diffuse), dim3(kSide / 256, kSide), 256,
                                              &argument, 0, cudaStreamLegacy);
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// 0 where there is nothing to resume.
int resume(const headrace::Checkpointer& checkpointer, const headrace::Buffer& plate, const headrace::Stream& stream) {
  try {
    const headrace::Checkpoint latest(checkpointer.store(), "latest");
    checkpointer.load(latest, {{"temperature", headrace::DType::float32, {kSide, kSide}, plate.span()}}, stream);
    std::printf("resumed at step %s\n", latest.values().c_str());
    return std::stoi(latest.values());
  } catch (const headrace::Error& error) {
    if (error.code() != headrace::Errc::not_found && error.code() != headrace::Errc::not_a_store) throw;
    return 0;
  }
}

void run(const char* folder, int steps) {
  const headrace::Device gpu = headrace::Device::open("cuda");
  const headrace::Stream stream = headrace::Stream::from_cuda(gpu, cudaStreamLegacy);
  headrace::Buffer plate(gpu, sizeof(float) * kSide * kSide);
  headrace::Buffer next(gpu, plate.size());
  const headrace::Checkpointer checkpointer(headrace::Store(folder), gpu);

  launch({}, plate);
  headrace::PendingSave pending;
  for (int step = resume(checkpointer, plate, stream) + 1; step <= steps; ++step) {
    launch(plate, next);
    std::swap(plate, next);
    if (step % kStepsBetweenSaves != 0) continue;
    pending.wait();
    const headrace::ConstArray temperature{"temperature", headrace::DType::float32, {kSide, kSide}, plate.span()};
    pending = checkpointer.save_async({{temperature}, std::to_string(step)}, stream, {"step-" + std::to_string(step)});
  }
  pending.wait();
  headrace::Blake3 hasher(stream);
  hasher.update(plate.span());
  std::printf("plate %s\n", headrace::to_hex(hasher.finish()).c_str());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::invalid_argument("usage: heat STORE STEPS");
    run(argv[1], std::stoi(argv[2]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
