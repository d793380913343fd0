#include "flow/kernels/host/host.hpp"

#include "base/shares.hpp"
#include "device/host/host.hpp"

namespace headrace::flow {
namespace {

class HostKernels final : public Kernels {
 public:
  explicit HostKernels(const Stream& stream) : stream_(stream), workers_(stream.device().backend().workers()) {}

  void submit(std::function<void()> task) override {
    device::launch(stream_, [task = std::move(task)](device::HostBackend& /*host*/) { task(); });
  }
  [[nodiscard]] std::byte* address(ConstSpan memory) const override {
    return dynamic_cast<device::HostBackend&>(stream_.device().backend()).address(memory);
  }
  void prepare_products() override { host::load_blas(); }
  void estimate(Processor& processor) const override {
    const double cores = workers_.size();
    processor.memory_rate = std::min(cores * 5e9, 100e9);
    processor.flop_rates = {cores * 40e9, cores * 60e9, cores * 30e9};
    processor.upload_rate = processor.download_rate = processor.peer_rate = 10e9;
    processor.duplex_rate = 15e9;
    processor.latency = 20e-6;
  }

  void evaluate(const Evaluation& job) override { host::evaluate(job, workers_); }
  void reduce(const Reduction& job) override { host::reduce(job, workers_); }
  void join(const Joining& job) override { host::join(job, workers_); }
  void scan(const Scanning& job) override { host::scan(job, workers_); }
  void copy(const Copying& job) override { host::copy(job, workers_); }
  void gather(const Gathering& job) override { host::gather(job, workers_); }
  void multiply(const Multiplication& job) override { host::multiply(job, workers_); }
  void correlate(const Correlation& job, const detail::Patches& patches) override {
    host::share_patches(patches, job.type, job.type, workers_,
                        [&](const detail::Patch& patch) { host::correlate(job, patch); });
  }

  void order(const Ordering& job) override { host::order(job, workers_); }
  void take(const Taking& job) override { host::take(job, workers_); }
  void find(const Finding& job) override { host::find(job, workers_); }
  void mark(const Marking& job) override { host::mark(job, workers_); }
  void search(const Searching& job) override { host::search(job, workers_); }
  void count(const Counting& job) override { host::count(job, workers_); }
  void fold(const Grouping& job) override { host::fold(job, workers_); }
  void multiply(const SparseMultiplication& job) override { host::multiply(job, workers_); }

  void map(const detail::MapFunctor& functor, const detail::Elements& elements) override {
    in_shares(workers_, elements.end, host::kShare, [&](std::uint32_t first, std::uint32_t end) {
      functor.on_cpu({elements.output, elements.inputs, first, end});
    });
  }
  void stencil(const detail::StencilFunctor& functor, const detail::Patches& patches) override {
    host::share_patches(patches, functor.inputs.front(), functor.output, workers_, functor.on_cpu);
  }
  void call(const std::function<void(const TileCall&)>& callback, TileCall tiles) override {
    tiles.device = stream_.device().name();
    callback(tiles);
  }

 private:
  Stream stream_;
  ThreadPool& workers_;
};

}  // namespace

std::unique_ptr<Kernels> make_host_kernels(const Stream& stream) { return std::make_unique<HostKernels>(stream); }

}  // namespace headrace::flow
