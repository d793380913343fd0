#include "transfer/job.hpp"

#include <algorithm>

#include "base/trace.hpp"

namespace headrace::transfer {

Job::Job(std::vector<Extent> extents) : extents_(std::move(extents)), failures_(extents_.size()) {
  for (const Extent& extent : extents_) ends_.push_back(size() + extent.size);
}

void Job::fetch(std::uint64_t offset, std::span<std::byte> into) noexcept {
  const TraceScope trace("read", into.size());
  for (std::size_t i = std::upper_bound(ends_.begin(), ends_.end(), offset) - ends_.begin(); !into.empty(); ++i) {
    const Extent& extent = extents_[i];
    const std::uint64_t left = ends_[i] - offset;
    const std::size_t size = std::min<std::uint64_t>(left, into.size());
    try {
      extent.file->read_at(extent.offset + extent.size - left, into.first(size));
    } catch (const Error& error) {
      const std::lock_guard lock(mutex_);
      if (!failures_[i]) failures_[i] = error;
    }
    into = into.subspan(size);
    offset += size;
  }
}

std::vector<std::optional<Error>> Job::failures() {
  const std::lock_guard lock(mutex_);
  return failures_;
}

}  // namespace headrace::transfer
