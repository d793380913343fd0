#include "shmem/gpu/accelerator.hpp"

#include <array>
#include <mutex>
#include <optional>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "shmem/gpu/cuda/kernels.hpp"
#include "shmem/gpu/cuda/lane.hpp"

namespace headrace::shmem {
namespace {

using device::check;
using device::ContextScope;
using device::Driver;

// A kernel's first launch would wait for everything in its context.
void load_kernels(CUcontext context) {
  const ContextScope scope(context);
  for (const void* kernel : {update_kernel(), combine_kernel()}) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "load a kernel");
  }
}

// Heaps come from cuMemCreate. They belong to no context, so a copy in the proxy's never waits for the program's.
class CudaAccelerator final : public Accelerator {
 public:
  explicit CudaAccelerator(const Driver& driver) : driver_(driver) {}
  // The program's context keeps the stream that was made in it, since cudaDeviceReset may have destroyed that already.
  ~CudaAccelerator() override {
    if (proxy_ != nullptr) driver_.destroy_context(proxy_);
  }

  [[nodiscard]] Locality locality_of(const void* address) const override {
    unsigned type = 0;
    unsigned managed = 0;
    std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    std::array<void*, 2> values{&type, &managed};
    driver_.pointer_attributes(2, attributes.data(), values.data(), reinterpret_cast<CUdeviceptr>(address));
    if (type == CU_MEMORYTYPE_DEVICE || managed != 0) return Locality::device;
    return type == CU_MEMORYTYPE_HOST ? Locality::pinned : Locality::pageable;
  }

  int start() override {
    const cudaError_t status = cudaGetDevice(&gpu_);
    if (status == cudaErrorNoDevice || status == cudaErrorStubLibrary) return -1;
    check(status, "start");
    check(driver_.retain_context(&program_, gpu_), "start");
    load_kernels(program_);
    return gpu_;
  }

  Heap make_heap(std::uint64_t size) override {
    const ContextScope scope(program_);
    const CUmemAllocationProp properties = heap_properties();
    CUmemGenericAllocationHandle memory = 0;
    check(driver_.create_memory(&memory, whole_pages(size), &properties, 0), "allocate the device heap");
    int fd = -1;
    const CUresult exported = driver_.export_memory(&fd, memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    Heap heap{nullptr, PosixFile::adopt(fd, "the device heap")};
    heap.memory = map(memory, size);
    check(exported, "share the device heap");
    return heap;
  }

  Mapping map_heap(const PosixFile& handle, std::uint64_t size) override {
    const ContextScope scope(program_);
    CUmemGenericAllocationHandle memory = 0;
    check(driver_.import_memory(&memory, reinterpret_cast<void*>(std::intptr_t{handle.fd()}),
                                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
          "open a neighbour's device heap");
    CUmemAllocationProp theirs{};
    const CUresult examined = driver_.memory_properties(&theirs, memory);
    Mapping mapping = map(memory, size);
    check(examined, "examine a neighbour's device heap");
    require_atomics_with(theirs.location.id);
    return mapping;
  }

  Mapping pin(Mapping memory, std::uint64_t size, Owner owner) override {
    CUcontext context = context_of(owner);
    const ContextScope scope(context);
    check(cudaHostRegister(memory.get(), size, cudaHostRegisterPortable | cudaHostRegisterMapped), "pin host memory");
    return {memory.get(), [memory, context](std::byte* pinned) {
              const ContextScope unpinning(context);
              cudaHostUnregister(pinned);
            }};
  }

  // Streams of one priority share a few hardware queues, in which a stream that waits holds up the others.
  std::unique_ptr<Lane> make_lane(Owner owner) override {
    const ContextScope scope(context_of(owner));
    int highest = 0;
    cudaStream_t stream = nullptr;
    check(cudaDeviceGetStreamPriorityRange(nullptr, &highest), "create a stream");
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest), "create a stream");
    return make_cuda_lane(context_of(owner), stream);
  }

  std::unique_ptr<Lane> adopt_stream(void* stream) override {
    return make_cuda_lane(program_, static_cast<cudaStream_t>(stream));
  }

  // A failure is of the program's own work, and the program's to find.
  void synchronize() override {
    const ContextScope scope(program_);
    cudaDeviceSynchronize();
  }

  void enter_proxy() override { entered_.emplace(context_of(Owner::proxy)); }
  void leave_proxy() override { entered_.reset(); }

 private:
  CUcontext context_of(Owner owner) {
    if (owner == Owner::program) return program_;
    std::call_once(proxy_started_, [&] {
      check(driver_.create_context(&proxy_, 0, gpu_), "start a context for the proxy");
      CUcontext left = nullptr;
      driver_.pop_context(&left);
      load_kernels(proxy_);
    });
    return proxy_;
  }

  // Over PCIe a peer's memory can be mapped, but updates of one word from two GPUs may be lost.
  void require_atomics_with(int other) const {
    if (other == gpu_) return;
    int atomic = 0;
    check(cudaDeviceGetP2PAttribute(&atomic, cudaDevP2PAttrNativeAtomicSupported, gpu_, other), "examine a link");
    if (atomic == 0) fail(Errc::unsupported, "the link between GPUs {} and {} carries no atomics", gpu_, other);
  }

  [[nodiscard]] CUmemAllocationProp heap_properties() const {
    int registrable = 0;
    driver_.device_attribute(&registrable, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, gpu_);
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu_};
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties.allocFlags.gpuDirectRDMACapable = registrable;
    return properties;
  }

  [[nodiscard]] std::uint64_t whole_pages(std::uint64_t size) const {
    const CUmemAllocationProp properties = heap_properties();
    std::size_t page = 0;
    check(driver_.page_size(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM), "find the size of a page");
    return round_up(size, page);
  }

  // Releases the handle: the mapping alone keeps the memory.
  Mapping map(CUmemGenericAllocationHandle memory, std::uint64_t size) {
    const std::shared_ptr<void> handle(nullptr, [&](void*) { driver_.release_memory(memory); });
    size = whole_pages(size);
    CUdeviceptr start = 0;
    check(driver_.reserve_addresses(&start, size, 0, 0, 0), "reserve addresses for a device heap");
    Mapping mapping(reinterpret_cast<std::byte*>(start), [start, size, context = program_](std::byte*) {
      const ContextScope scope(context);
      Driver::get().unmap(start, size);
      Driver::get().free_addresses(start, size);
    });
    check(driver_.map(start, size, 0, memory, 0), "map a device heap");
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, gpu_}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    check(driver_.set_access(start, size, &access, 1), "reach a device heap from this GPU");
    return mapping;
  }

  const Driver& driver_;
  int gpu_ = -1;
  CUcontext program_ = nullptr;
  CUcontext proxy_ = nullptr;
  std::once_flag proxy_started_;
  std::optional<ContextScope> entered_;
};

}  // namespace

std::unique_ptr<Accelerator> find_accelerator() {
  try {
    return std::make_unique<CudaAccelerator>(Driver::get());
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace headrace::shmem
