#pragma once

#include <functional>

#include "base/file.hpp"
#include "device/scratch.hpp"
#include "store/model/costs.hpp"

namespace headrace::store {

// Of as many runs as fit in half a second, within those limits.
double median_seconds(const std::function<void()>& job, std::size_t least = 3, std::size_t most = 15);

// Does the whole work in this process, and drops the results.
void do_work(Work work, const PosixFile& file, const Device& device);

// Times the stages one by one.
class StageTimer {
 public:
  // `noise` is one batch.
  StageTimer(const Device& device, ByteView noise);

  // Into the device's memory.
  [[nodiscard]] double seconds_to_read(const std::shared_ptr<const PosixFile>& file) const;
  // Sets the costs of both copies, the kernel and the postprocessing.
  void time_stages(Work work, Costs& costs) const;

 private:
  [[nodiscard]] double per_byte_of_batch(const std::function<void()>& stage) const;
  [[nodiscard]] double time_copy(Span to, ConstSpan from) const;

  const Stream stream_;
  const Stream host_;
  const device::Pinned<std::byte> noise_;
  const Buffer batch_;
  double link_in_ = 0;
  double link_out_ = 0;
};

}  // namespace headrace::store
