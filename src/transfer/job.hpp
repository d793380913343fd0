#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "base/sizes.hpp"
#include "transfer/reader.hpp"

namespace headrace::transfer {

// What one thread reads at a time. It still fits the thread's cache on its way to the device.
inline constexpr std::uint64_t kPiece = kMiB;

// The file side of one read: its extents as one run of bytes, of which any threads may fetch different parts.
class Job {
 public:
  explicit Job(std::vector<Extent> extents);

  [[nodiscard]] std::uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }

  // A failure is recorded against its extent, whose bytes are then left as they were.
  void fetch(std::uint64_t offset, std::span<std::byte> into) noexcept;
  [[nodiscard]] std::vector<std::optional<Error>> failures();

 private:
  const std::vector<Extent> extents_;
  std::vector<std::uint64_t> ends_;
  std::mutex mutex_;
  std::vector<std::optional<Error>> failures_;
};

}  // namespace headrace::transfer
