// Every PE runs the same tests in the same order. HEADRACE_TEST_GPU is none, strict or cuda.

#include <cstdio>
#include <cstring>

#include <gtest/gtest.h>

#include "base/environment.hpp"
#include "shmem/machine.hpp"
#include "shmem/runtime.hpp"
#include "support/harness.hpp"

namespace headrace::test {
namespace {

class MachineWithoutGpu final : public Machine {
 public:
  std::unique_ptr<shmem::Accelerator> accelerator() override { return nullptr; }
  shmem::Mapping allocate_on_device(std::uint64_t size) override { return shmem::map_private(size); }
  shmem::Mapping allocate_pinned(std::uint64_t size) override { return shmem::map_private(size); }
  void copy(void* to, const void* from, std::uint64_t size) override { std::memcpy(to, from, size); }
  Stream make_stream() override { return nullptr; }
  void copy_on(const Stream&, void* to, const void* from, std::uint64_t size) override { copy(to, from, size); }
  void finish(const Stream&) override {}
  std::vector<std::function<void(const Stream&)>> prepare_hazards() override { return {}; }
};

class InStep final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { shmem_barrier_all(); }

  // The other PEs might wait for this one for ever.
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "PE %d: %s:%d: %s\n", shmem_my_pe(), result.file_name(), result.line_number(),
                 result.message());
    shmem::abort_job(1);
  }
};

Machine* chosen = nullptr;

std::unique_ptr<Machine> make_machine(const std::string& name) {
  if (name == "none") return std::make_unique<MachineWithoutGpu>();
  return name == "cuda" ? make_cuda_machine() : make_strict_machine();
}

}  // namespace

Machine& machine() { return *chosen; }

}  // namespace headrace::test

int main(int argc, char** argv) {
  using namespace headrace::test;
  set_up_harness(&argc, argv);
  const auto made = make_machine(headrace::environment("HEADRACE_TEST_GPU").value_or("strict"));
  if (!made) {
    std::puts("There is no GPU.");
    return headrace::environment("HEADRACE_REQUIRE_GPU") ? 1 : 77;
  }
  chosen = made.get();
  headrace::shmem::Runtime::start(made->accelerator());
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (shmem_my_pe() != 0) delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new InStep);
  const int status = run_tests();
  shmem_finalize();
  return status;
}
