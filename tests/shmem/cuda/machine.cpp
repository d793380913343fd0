#include "shmem/machine.hpp"

#include "device/cuda/driver.hpp"
#include "support/cuda/hazards.hpp"

namespace headrace::test {
namespace {

using device::check;

class CudaMachine final : public Machine {
 public:
  std::unique_ptr<shmem::Accelerator> accelerator() override { return shmem::find_accelerator(); }

  shmem::Mapping allocate_on_device(std::uint64_t size) override {
    void* memory = nullptr;
    check(cudaMalloc(&memory, size), "allocate");
    return {static_cast<std::byte*>(memory), cudaFree};
  }

  shmem::Mapping allocate_pinned(std::uint64_t size) override {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, size), "allocate");
    return {static_cast<std::byte*>(memory), cudaFreeHost};
  }

  void copy(void* to, const void* from, std::uint64_t size) override {
    copy_on(own_, to, from, size);
    finish(own_);
  }

  Stream make_stream() override { return create_stream(0); }
  void copy_on(const Stream& stream, void* to, const void* from, std::uint64_t size) override {
    check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream.get()), "copy");
  }
  void finish(const Stream& stream) override { check(cudaStreamSynchronize(stream.get()), "finish a stream"); }

  std::vector<std::function<void(const Stream&)>> prepare_hazards() override {
    std::vector<std::function<void(const Stream&)>> calls;
    for (const Hazard& hazard : test::prepare_hazards()) {
      calls.emplace_back([hazard](const Stream& stream) { hazard.strike(stream.get()); });
    }
    return calls;
  }

  void record_graph(const std::function<void()>& meanwhile) override {
    const Stream stream = make_stream();
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "begin a graph");
    meanwhile();
    check(cudaStreamEndCapture(stream.get(), &graph), "end a graph");
    cudaGraphDestroy(graph);
  }

 private:
  static Stream create_stream(int priority) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority), "create a stream");
    return {stream, cudaStreamDestroy};
  }

  const Stream own_ = create_stream(-1);  // In a hardware queue apart from the streams that wait.
};

}  // namespace

std::unique_ptr<Machine> make_cuda_machine() {
  int gpus = 0;
  return cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0 ? std::make_unique<CudaMachine>() : nullptr;
}

}  // namespace headrace::test
