#include <cuda_runtime.h>

#include "stream.hpp"

namespace {

constexpr int kThreads = 256;

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) fail(std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status));
}

// Blocks are numbered along one axis, since the other two end at 65,535.
template <class Cell>
__global__ void run_cells(Cell kernel, Pass pass, unsigned blocks_per_layer) {
  const int cell = blockIdx.x % blocks_per_layer * kThreads + threadIdx.x;
  if (cell < pass.shape.cells()) kernel(pass, pass.layer(blockIdx.x / blocks_per_layer), cell);
}

class GpuStream final : public Stream {
 public:
  explicit GpuStream(Priority priority) {
    int highest = 0;
    check(cudaDeviceGetStreamPriorityRange(nullptr, &highest), "list priorities");
    check(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, priority == high ? highest : 0),
          "create a stream");
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "create an event");
  }
  GpuStream(const GpuStream&) = delete;
  GpuStream& operator=(const GpuStream&) = delete;
  ~GpuStream() override {
    cudaEventDestroy(event_);
    cudaStreamDestroy(stream_);
  }

  shmemx_stream_t handle() const override { return stream_; }

  Array allocate(std::size_t count) const override {
    double* memory = nullptr;
    check(cudaMalloc(&memory, count * sizeof(double)), "allocate a grid");
    return {memory, cudaFree};
  }

  Array allocate_pinned(std::size_t count) const override {
    double* memory = nullptr;
    check(cudaMallocHost(&memory, count * sizeof(double)), "allocate pinned memory");
    return {memory, cudaFreeHost};
  }

  void launch(const Kernel& kernel, const Pass& pass) override {
    if (pass.count > 0) std::visit([&](auto chosen) { launch_cells(chosen, pass); }, kernel);
  }

  void copy(double* to, const double* from, std::size_t count) override {
    check(cudaMemcpyAsync(to, from, count * sizeof(double), cudaMemcpyDefault, stream_), "copy");
  }

  void follow(const Stream& other) override {
    check(cudaEventRecord(event_, other.handle()), "record an event");
    check(cudaStreamWaitEvent(stream_, event_), "wait for an event");
  }

  void synchronize() override { check(cudaStreamSynchronize(stream_), "finish a stream's work"); }

 private:
  template <class Cell>
  void launch_cells(Cell kernel, Pass pass) {
    unsigned blocks_per_layer = (pass.shape.cells() + kThreads - 1) / kThreads;
    std::array<void*, 3> arguments{&kernel, &pass, &blocks_per_layer};
    check(cudaLaunchKernel(reinterpret_cast<const void*>(run_cells<Cell>), blocks_per_layer * pass.count, kThreads,
                           arguments.data(), 0, stream_),
          "launch a kernel");
  }

  cudaStream_t stream_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

}  // namespace

void choose_gpu(int rank_in_node) {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0) check(cudaSetDevice(rank_in_node % gpus), "choose a GPU");
}

std::unique_ptr<Stream> make_gpu_stream(Stream::Priority priority) { return std::make_unique<GpuStream>(priority); }
