#include "shmem/gpu/cuda/lane.hpp"

#include "base/sizes.hpp"
#include "shmem/gpu/cuda/kernels.hpp"

namespace headrace::shmem {
namespace {

using device::check;
using device::ContextScope;
using device::Driver;

constexpr std::uint64_t kLargestPitch = INT32_MAX;
constexpr unsigned kThreads = 256;

class CudaLane final : public Lane {
 public:
  CudaLane(CUcontext context, cudaStream_t stream) : context_(context), stream_(stream) {}

  void copy(std::byte* to, const std::byte* from, const Layout& layout) override {
    const ContextScope scope(context_);
    if (layout.strided() && std::max(layout.to_pitch, layout.from_pitch) <= kLargestPitch) {
      return check(cudaMemcpy2DAsync(to, layout.to_pitch, from, layout.from_pitch, layout.element, layout.count,
                                     cudaMemcpyDefault, stream_),
                   "copy memory");
    }
    for (std::uint64_t i = 0; i < layout.count; ++i) {
      check(cudaMemcpyAsync(to + i * layout.to_pitch, from + i * layout.from_pitch, layout.element, cudaMemcpyDefault,
                            stream_),
            "copy memory");
    }
  }

  void store(void* word, std::uint64_t value, std::uint64_t width) override {
    const ContextScope scope(context_);
    const auto address = reinterpret_cast<CUdeviceptr>(word);
    check(width == 8 ? Driver::get().write_value_64(stream_, address, value, CU_STREAM_WRITE_VALUE_DEFAULT)
                     : Driver::get().write_value(stream_, address, value, CU_STREAM_WRITE_VALUE_DEFAULT),
          "write a word");
  }

  void update(void* word, const Atomic& atomic, std::uint64_t* fetched) override {
    launch(update_kernel(), 1, 1, Update{word, atomic, fetched});
  }

  void combine(const Combination& combination) override {
    launch(combine_kernel(), divide_up(combination.count, 4 * kThreads), kThreads, combination);
  }

  void await(const std::uint64_t* word, Until until, std::uint64_t value) override {
    const ContextScope scope(context_);
    const unsigned condition = until == Until::equal      ? CU_STREAM_WAIT_VALUE_EQ
                               : until == Until::at_least ? CU_STREAM_WAIT_VALUE_GEQ
                                                          : CU_STREAM_WAIT_VALUE_AND;
    check(Driver::get().wait_value_64(stream_, reinterpret_cast<CUdeviceptr>(word), value, condition),
          "wait for a word");
  }

  bool idle() override {
    const ContextScope scope(context_);
    const CUresult status = Driver::get().query_stream(stream_);
    if (status != CUDA_ERROR_NOT_READY) check(status, "finish queued work");
    return status == CUDA_SUCCESS;
  }

  [[nodiscard]] std::uint64_t identity() const override { return device::identity_of(context_, stream_); }
  [[nodiscard]] bool capturing() const override { return device::is_capturing(context_, stream_); }

 private:
  template <class Argument>
  void launch(const void* kernel, unsigned blocks, unsigned threads, Argument argument) {
    const ContextScope scope(context_);
    void* address = &argument;
    check(cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), &address, 0, stream_), "launch a kernel");
  }

  CUcontext context_;
  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<Lane> make_cuda_lane(CUcontext context, cudaStream_t stream) {
  return std::make_unique<CudaLane>(context, stream);
}

}  // namespace headrace::shmem
