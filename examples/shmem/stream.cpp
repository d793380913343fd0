#include "stream.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace {

template <class Cell>
void run_cells(const Cell& kernel, const Pass& pass) {
  for (int n = 0; n < pass.count; ++n) {
    for (int cell = 0; cell < pass.shape.cells(); ++cell) kernel(pass, pass.layer(n), cell);
  }
}

class HostStream final : public Stream {
 public:
  shmemx_stream_t handle() const override { return nullptr; }

  Array allocate(std::size_t count) const override {
    void* memory = std::malloc(count * sizeof(double));
    if (memory == nullptr) fail("cannot allocate " + std::to_string(count * sizeof(double)) + " bytes");
    return {static_cast<double*>(memory), std::free};
  }
  Array allocate_pinned(std::size_t count) const override { return allocate(count); }

  void launch(const Kernel& kernel, const Pass& pass) override {
    std::visit([&](const auto& chosen) { run_cells(chosen, pass); }, kernel);
  }
  void copy(double* to, const double* from, std::size_t count) override { std::copy_n(from, count, to); }
  void follow(const Stream& /*other*/) override {}
  void synchronize() override {}
};

}  // namespace

void fail(const std::string& message) {
  std::fprintf(stderr, "rank %d: %s\n", shmem_my_pe(), message.c_str());
  shmem_global_exit(1);
}

std::unique_ptr<Stream> Stream::make(Priority priority) {
  return shmemx_device() < 0 ? std::make_unique<HostStream>() : make_gpu_stream(priority);
}
