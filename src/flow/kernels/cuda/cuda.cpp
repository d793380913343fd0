#include "flow/kernels/cuda/cuda.hpp"

#include <optional>

#include "device/cuda/driver.hpp"
#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/blas.hpp"

namespace headrace::flow {
namespace {

class CudaKernels final : public Kernels {
 public:
  explicit CudaKernels(const Stream& stream) : stream_(stream) {
    device::with_cuda_stream(stream_, [&](void* native) { native_ = static_cast<cudaStream_t>(native); });
  }
  ~CudaKernels() override {
    device::with_cuda_stream(stream_, [&](void* /*native*/) { blas_.reset(); });
  }

  void submit(std::function<void()> task) override {
    device::with_cuda_stream(stream_, [&](void* /*native*/) { task(); });
  }
  [[nodiscard]] std::byte* address(ConstSpan memory) const override { return const_cast<std::byte*>(memory.data()); }
  void prepare_products() override {
    if (!blas_) submit([&] { blas_.emplace(native_); });
  }

  void estimate(Processor& processor) const override {
    device::with_cuda_stream(stream_, [&](void* /*native*/) {
      const auto attribute = [](cudaDeviceAttr which) -> double {
        int index = 0;
        int value = 0;
        device::check(cudaGetDevice(&index), "describe a GPU");
        device::check(cudaDeviceGetAttribute(&value, which, index), "describe a GPU");
        return std::max(value, 1);
      };
      // Of the peaks, what kernels and cuBLAS reach. Clocks are in kHz, and memory moves twice in each tick.
      processor.memory_rate =
          0.8 * attribute(cudaDevAttrMemoryClockRate) * 2e3 * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
      const double single =
          0.75 * attribute(cudaDevAttrMultiProcessorCount) * 256 * attribute(cudaDevAttrClockRate) * 1e3;
      const double ratio = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio);
      // A GPU that is made for double precision has tensor cores for it too.
      processor.flop_rates =
          ratio <= 2 ? std::array{12 * single, single, single} : std::array{2 * single, single, single / ratio};
    });
  }

  void evaluate(const Evaluation& job) override { cuda::evaluate(job, stream_); }
  void reduce(const Reduction& job) override { cuda::reduce(job, stream_); }
  void join(const Joining& job) override { cuda::join(job, stream_); }
  void scan(const Scanning& job) override {
    if (const std::uint64_t bytes = Scanning::scratch_bytes(job.lines); bytes != 0) {
      device::check(cudaMemsetAsync(job.scratch, 0, bytes, native_), "clear memory");
    }
    cuda::scan(job, stream_);
  }
  void copy(const Copying& job) override {
    if (!job.is_one_run()) return cuda::copy(job, stream_);
    device::check(cudaMemcpyAsync(job.output, job.input, std::size_t{job.size[2]} * job.element_size,
                                  cudaMemcpyDeviceToDevice, native_),
                  "copy memory");
  }
  void gather(const Gathering& job) override { cuda::gather(job, stream_); }
  void correlate(const Correlation& job, const detail::Patches& patches) override {
    cuda::correlate(job, patches, stream_);
  }
  void multiply(const Multiplication& job) override {
    job.type == DType::int64 ? cuda::multiply_integers(job, stream_) : blas_->multiply(job);
  }

  void order(const Ordering& job) override { cuda::order(job, stream_); }
  void take(const Taking& job) override { cuda::take(job, stream_); }
  void find(const Finding& job) override { cuda::find(job, stream_); }
  void mark(const Marking& job) override { cuda::mark(job, stream_); }
  void search(const Searching& job) override { cuda::search(job, stream_); }
  void count(const Counting& job) override { cuda::count(job, stream_); }
  void fold(const Grouping& job) override { cuda::fold(job, stream_); }
  void multiply(const SparseMultiplication& job) override { cuda::multiply(job, stream_); }

  void map(const detail::MapFunctor& functor, const detail::Elements& elements) override {
    functor.on_gpu(elements, native_);
  }
  void stencil(const detail::StencilFunctor& functor, const detail::Patches& patches) override {
    functor.on_gpu(patches, native_);
  }
  void call(const std::function<void(const TileCall&)>& callback, TileCall tiles) override {
    tiles.device = stream_.device().name();
    tiles.cuda_stream = native_;
    callback(tiles);
  }

 private:
  Stream stream_;
  cudaStream_t native_ = nullptr;
  std::optional<cuda::Blas> blas_;
};

}  // namespace

std::unique_ptr<Kernels> make_cuda_kernels(const Stream& stream) { return std::make_unique<CudaKernels>(stream); }

}  // namespace headrace::flow
