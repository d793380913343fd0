#include <bit>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "device/backend.hpp"
#include "device/cuda/arenas.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/launch.hpp"

namespace headrace::device {
namespace {

constexpr std::uint64_t kLargestPitch = INT32_MAX;

class CudaMarker final : public Marker {
 public:
  explicit CudaMarker(CUcontext context) : context_(context) {
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "create an event");
  }
  ~CudaMarker() override {
    const ContextScope scope(context_);
    cudaEventDestroy(event_);
  }

  [[nodiscard]] cudaEvent_t event() const { return event_; }

  [[nodiscard]] bool done() const override {
    const ContextScope scope(context_);
    const cudaError_t status = cudaEventQuery(event_);
    if (status != cudaErrorNotReady) check(status, "finish queued work");
    return status == cudaSuccess;
  }

  // cudaEventSynchronize would spin on a core that the file readers need. But a sleep may end 100 microseconds late, so
  // short waits take none.
  void wait() const override {
    poll_until([&] { return done(); }, std::chrono::milliseconds(2));
  }

 private:
  CUcontext context_;
  cudaEvent_t event_ = nullptr;
};

class CudaQueue final : public Queue {
 public:
  explicit CudaQueue(CUcontext context) : context_(context), owned_(true) {
    const ContextScope scope(context_);
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream");
  }
  CudaQueue(CUcontext context, cudaStream_t stream) : context_(context), stream_(stream) {}
  ~CudaQueue() override {
    const ContextScope scope(context_);
    if (owned_) cudaStreamDestroy(stream_);
  }

  void launch(const void* kernel, Grid grid, void* argument) {
    const ContextScope scope(context_);
    check(cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(grid.blocks)), dim3(grid.threads), &argument,
                           grid.shared_bytes, stream_),
          "launch a kernel");
  }

  void lend(const std::function<void(void*)>& action) {
    const ContextScope scope(context_);
    action(stream_);
  }

  void copy(Span to, ConstSpan from) override {
    const ContextScope scope(context_);
    check(cudaMemcpyAsync(to.data(), from.data(), from.size(), cudaMemcpyDefault, stream_), "copy memory");
  }

  void copy_rows(Span to, ConstSpan from, const Rows& rows) override {
    if (std::max(rows.to_pitch, rows.from_pitch) > kLargestPitch) return Queue::copy_rows(to, from, rows);
    const ContextScope scope(context_);
    check(cudaMemcpy2DAsync(to.data(), rows.to_pitch, from.data(), rows.from_pitch, rows.bytes, rows.count,
                            cudaMemcpyDefault, stream_),
          "copy memory");
  }

  std::shared_ptr<Marker> record() override {
    const ContextScope scope(context_);
    auto marker = std::make_shared<CudaMarker>(context_);
    check(cudaEventRecord(marker->event(), stream_), "record an event");
    return marker;
  }

  void wait(const std::shared_ptr<Marker>& marker) override {
    const auto* ours = dynamic_cast<const CudaMarker*>(marker.get());
    if (ours == nullptr) fail(Errc::invalid_argument, "a CUDA stream cannot wait for an event of the host device");
    const ContextScope scope(context_);
    check(cudaStreamWaitEvent(stream_, ours->event()), "wait for an event");
  }

  void wait_flag(std::uint32_t* flag, std::uint32_t value) override {
    const ContextScope scope(context_);
    check(Driver::get().wait_value(stream_, reinterpret_cast<CUdeviceptr>(flag), value, CU_STREAM_WAIT_VALUE_GEQ),
          "wait for a flag");
  }

  void write_flag(std::uint32_t* flag, std::uint32_t value) override {
    const ContextScope scope(context_);
    check(Driver::get().write_value(stream_, reinterpret_cast<CUdeviceptr>(flag), value, CU_STREAM_WRITE_VALUE_DEFAULT),
          "write a flag");
  }

  [[nodiscard]] std::uint64_t identity() const override { return identity_of(context_, stream_); }
  [[nodiscard]] bool capturing() const override { return is_capturing(context_, stream_); }

 private:
  CUcontext context_;
  cudaStream_t stream_ = nullptr;
  bool owned_ = false;
};

// Works in the GPU's primary context, the one that the CUDA runtime and PyTorch use, and like them never releases it.
class CudaBackend final : public Backend {
 public:
  CudaBackend(int index, CUcontext context, std::uint64_t capacity, const DeviceOptions& options)
      : Backend(Kind::cuda, fmt::format("cuda:{}", index), capacity, options), index_(index), context_(context) {}
  ~CudaBackend() override {
    drop_idle_pinned();
    const ContextScope scope(context_);
    if (lender_ != nullptr) cudaStreamDestroy(lender_);
    if (pool_ != nullptr) cudaMemPoolDestroy(pool_);
  }

  [[nodiscard]] CUcontext context() const { return context_; }
  [[nodiscard]] bool shares_host_memory() const override { return false; }
  std::shared_ptr<Queue> make_queue() override { return std::make_shared<CudaQueue>(context_); }
  std::shared_ptr<Queue> adopt_queue(void* native) override {
    return std::make_shared<CudaQueue>(context_, static_cast<cudaStream_t>(native));
  }

  [[nodiscard]] std::string model() const override {
    std::array<char, 256> text{};
    check(Driver::get().device_name(text.data(), text.size(), index_), "name a GPU");
    return text.data();
  }

  // For memory that is mapped in parts, the driver gives the whole range of addresses that was reserved.
  [[nodiscard]] bool may_hold(ConstSpan span) const override {
    const ContextScope scope(context_);
    const auto first = reinterpret_cast<CUdeviceptr>(span.data());
    CUdeviceptr start = 0;
    std::size_t size = 0;
    std::array attributes{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, 2> values{&start, &size};
    check(Driver::get().pointer_attributes(2, attributes.data(), values.data(), first), "examine an address");
    return first - start < size && span.size() <= size - (first - start);
  }

  [[nodiscard]] bool copies_unaided(ConstSpan span) const override {
    // Only pinned host memory has a range that the driver knows.
    return span.memory() == Memory::device || may_hold(span);
  }

  std::unique_ptr<Arena> make_arena(std::uint64_t capacity, Memory memory) override {
    return memory == Memory::device ? make_gpu_arena(context_, index_, capacity, budget())
                                    : make_pinned_arena(context_, capacity, workers());
  }

  bool open_to_peer(Arena& arena, const Backend& peer) override {
    const int other = dynamic_cast<const CudaBackend&>(peer).index_;
    int possible = 1;
    if (other != index_) check(cudaDeviceCanAccessPeer(&possible, other, index_), "ask whether two GPUs are linked");
    if (possible != 0) admit_gpu(arena, other);
    return possible != 0;
  }

  std::optional<SharedMemory> allocate_shared(std::uint64_t size) override {
    SharedMemory shared{allocate(size)};
    const ContextScope scope(context_);
    cudaIpcMemHandle_t handle{};
    if (!succeeded(cudaIpcGetMemHandle(&handle, shared.memory.get()))) return std::nullopt;
    shared.handle = std::bit_cast<SharedHandle>(handle);
    return shared;
  }

  std::shared_ptr<std::byte> map_shared(const SharedHandle& handle) override {
    const ContextScope scope(context_);
    void* memory = nullptr;
    if (!succeeded(
            cudaIpcOpenMemHandle(&memory, std::bit_cast<cudaIpcMemHandle_t>(handle), cudaIpcMemLazyEnablePeerAccess))) {
      return nullptr;
    }
    return {static_cast<std::byte*>(memory), [context = context_](std::byte* mapped) {
              const ContextScope closing(context);
              cudaIpcCloseMemHandle(mapped);
            }};
  }

 private:
  std::byte* take_memory(std::uint64_t size) override {
    const ContextScope scope(context_);
    void* memory = nullptr;
    check(cudaMalloc(&memory, size), "allocate GPU memory");
    return static_cast<std::byte*>(memory);
  }
  void give_memory(std::byte* memory, std::uint64_t /*size*/) noexcept override {
    const ContextScope scope(context_);
    cudaFree(memory);
  }
  // cudaFree would wait for all work on the GPU, and hold up the calls of other threads meanwhile.
  std::byte* take_borrowed(std::uint64_t size) override {
    const ContextScope scope(context_);
    std::call_once(pool_tried_, [&] {
      cudaMemPoolProps properties{};
      properties.allocType = cudaMemAllocationTypePinned;
      properties.location = {cudaMemLocationTypeDevice, index_};
      check(cudaStreamCreateWithFlags(&lender_, cudaStreamNonBlocking), "create a stream");
      if (!succeeded(cudaMemPoolCreate(&pool_, &properties))) pool_ = nullptr;
    });
    if (pool_ == nullptr) return take_memory(size);
    void* memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, size, pool_, lender_), "allocate GPU memory");
    check(cudaStreamSynchronize(lender_), "allocate GPU memory");
    return static_cast<std::byte*>(memory);
  }
  void give_borrowed(std::byte* memory, std::uint64_t size) noexcept override {
    if (pool_ == nullptr) return give_memory(memory, size);
    const ContextScope scope(context_);
    cudaFreeAsync(memory, lender_);
    cudaStreamSynchronize(lender_);
    cudaMemPoolTrimTo(pool_, 0);
  }
  [[nodiscard]] std::uint64_t free_memory() const override {
    const ContextScope scope(context_);
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "ask how much GPU memory is free");
    return free;
  }
  std::byte* take_pinned(std::uint64_t size) override {
    const ContextScope scope(context_);
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, size, cudaHostAllocMapped), "pin host memory");
    return static_cast<std::byte*>(memory);
  }
  void give_pinned(std::byte* memory) noexcept override {
    const ContextScope scope(context_);
    cudaFreeHost(memory);
  }

  int index_;
  CUcontext context_;
  std::once_flag pool_tried_;
  cudaMemPool_t pool_ = nullptr;  // Null where the GPU has no pools.
  cudaStream_t lender_ = nullptr;
};

int count_gpus() {
  const TraceScope trace("start the driver");
  Driver::get();
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();
    fail(Errc::no_device, "{}", cudaGetErrorString(status));
  }
  return count;
}

}  // namespace

std::shared_ptr<Backend> open_cuda(int index, const DeviceOptions& options) {
  if (const int count = count_gpus(); index >= count) {
    fail(Errc::no_device, "there is no cuda:{}; the last GPU is cuda:{}", index, count - 1);
  }
  const TraceScope trace("start the context");
  CUcontext context = nullptr;
  check(Driver::get().retain_context(&context, index), "start");
  const ContextScope scope(context);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "start");
  return std::make_shared<CudaBackend>(index, context, total, options);
}

std::vector<DeviceInfo> describe_gpus() {
  std::vector<DeviceInfo> gpus;
  for (int index = 0, count = count_gpus(); index < count; ++index) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "describe a GPU");
    gpus.push_back({fmt::format("cuda:{}", index), properties.name, properties.totalGlobalMem});
  }
  return gpus;
}

void launch_untyped(const Stream& stream, const void* kernel, Grid grid, void* argument) {
  dynamic_cast<CudaQueue&>(stream.queue()).launch(kernel, grid, argument);
}

void with_cuda_stream(const Stream& stream, const std::function<void(void*)>& action) {
  dynamic_cast<CudaQueue&>(stream.queue()).lend(action);
}

void load_untyped(const Device& device, const void* kernel) {
  const ContextScope scope(dynamic_cast<CudaBackend&>(device.backend()).context());
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "load a kernel");
}

}  // namespace headrace::device
