#pragma once

#include <list>
#include <map>

#include "base/sizes.hpp"
#include "headrace/checkpoint.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"
#include "support/memory_disk.hpp"
#include "support/numbers.hpp"

namespace headrace::test {

// One-dimensional bfloat16 arrays, by name.
using Model = std::map<std::string, Bytes>;

// The same weights after this many small steps.
Model model_at(int step, std::size_t size = 512 * kKiB);

// A store in memory, and state on the device under test.
class StateTest : public DeviceTest {
 protected:
  void TearDown() override { buffers_.clear(); }

  [[nodiscard]] static Store store_on(std::shared_ptr<MemoryDisk> disk) { return {std::move(disk), {.threads = 2}}; }
  [[nodiscard]] Store store() const { return store_on(disk_); }

  // It lasts as long as the test.
  Span place(ByteView bytes, std::size_t skew = 0);
  State state_of(const Model& model);

  // Each with a checkpointer of its own, as after a restart.
  CheckpointReport save(const Model& model, const std::string& name, const std::shared_ptr<MemoryDisk>& disk = nullptr);
  Model load(const std::string& name, const std::shared_ptr<MemoryDisk>& disk = nullptr);

  void expect_sound(const std::shared_ptr<MemoryDisk>& disk = nullptr) const;

  const std::shared_ptr<MemoryDisk> disk_ = std::make_shared<MemoryDisk>();

 private:
  std::list<Buffer> buffers_;
};

}  // namespace headrace::test
