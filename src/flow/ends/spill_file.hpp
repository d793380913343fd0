#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "transfer/plan.hpp"

namespace headrace::flow {

// The lowest tier. It has no name, so it goes with the process however that ends.
class SpillFile {
 public:
  // An empty path takes the default, and there may be none. Throws where a folder that was given cannot be used.
  explicit SpillFile(const std::filesystem::path& folder);

  [[nodiscard]] std::uint64_t free_bytes() const;
  // Both keep the first `size` bytes. Growing takes the space at once, where the file system can.
  void grow_to(std::uint64_t size);
  void shrink_to(std::uint64_t size) noexcept;

  // Of host memory. Each waits until it has ended.
  void read(std::uint64_t offset, Span into, const Stream& stream) const;
  void write(std::uint64_t offset, ConstSpan from, const Stream& stream) const;

 private:
  void move(transfer::Operation operation, std::uint64_t offset, ConstSpan span, const Stream& stream) const;

  std::shared_ptr<transfer::DiskFile> file_;
  std::uint64_t size_ = 0;
};

}  // namespace headrace::flow
