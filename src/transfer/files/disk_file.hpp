#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "base/file.hpp"
#include "base/internal.hpp"
#include "base/sizes.hpp"

namespace headrace::transfer {

// What every file system that has direct I/O accepts, for offsets, sizes and addresses.
inline constexpr std::uint64_t kDirectUnit = 4 * kKiB;

// A file that is read and written by offset, from any thread, through the page cache or past it.
class HEADRACE_INTERNAL DiskFile {
 public:
  DiskFile(PosixFile file, bool direct);

  [[nodiscard]] const PosixFile& file() const { return file_; }
  // False once the file system has refused.
  [[nodiscard]] bool direct() const { return direct_; }
  // Whether direct I/O can move any of these bytes.
  [[nodiscard]] bool suits_direct(std::uint64_t offset, ByteView bytes) const;

  // Short only at the end of the file.
  [[nodiscard]] std::size_t read(std::uint64_t offset, std::span<std::byte> into);
  void write(std::uint64_t offset, ByteView bytes);

 private:
  struct Stretch {
    std::size_t start = 0;
    std::size_t size = 0;
  };

  [[nodiscard]] Stretch aligned_middle(std::uint64_t offset, ByteView bytes) const;
  // What a direct call moved. The rest is left to a buffered one, which also finds the end of the file.
  std::size_t moved_directly(ssize_t count, const char* action);

  PosixFile file_;
  PosixFile uncached_;
  std::atomic<bool> direct_ = false;
};

}  // namespace headrace::transfer
