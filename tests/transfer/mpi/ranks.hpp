#pragma once

#include <optional>

#include "base/sizes.hpp"
#include "headrace/mpi.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {

// Three ranks or more, attached twice: with IPC, through an arena small enough to wrap, and without.
class RanksTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    with_ipc_ = Communicator::attach(MPI_COMM_WORLD, device(), {.ipc_bytes = 8 * kMiB});
    without_ipc_ = Communicator::attach(MPI_COMM_WORLD, device(), {.ipc_bytes = 0});
    ASSERT_GE(world().size(), 3);
  }

  [[nodiscard]] const Communicator& world() const { return *with_ipc_; }
  [[nodiscard]] std::vector<const Communicator*> both() const { return {&*with_ipc_, &*without_ipc_}; }
  [[nodiscard]] int rank() const { return world().rank(); }
  [[nodiscard]] int next() const { return (rank() + 1) % world().size(); }
  [[nodiscard]] int previous() const { return (rank() + world().size() - 1) % world().size(); }

  // One for each protocol: with its envelope, in one copy, and through a ring that wraps.
  static constexpr std::array<std::size_t, 3> kSizes{1000, 300 * kKiB, 9 * kMiB + 1};

 private:
  std::optional<Communicator> with_ipc_;
  std::optional<Communicator> without_ipc_;
};

inline Span on_host(Bytes& bytes) { return {bytes.data(), bytes.size(), Memory::host}; }

}  // namespace headrace::test
