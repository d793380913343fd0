#pragma once

#include <memory>

#include "base/file.hpp"
#include "flow/grid.hpp"
#include "flow/plan/task_graph.hpp"
#include "headrace/device.hpp"

namespace headrace::flow {

// Up to this size, a lane moves a tile to or from a file itself. Handing it to other threads would take longer.
inline constexpr std::uint64_t kSmallTile = 256 * kKiB;

struct FileLayout {
  // How many bytes of a box follow each other in the file too.
  [[nodiscard]] std::uint64_t run_bytes(const Box& box) const;
  // Of a byte of the box's tile.
  [[nodiscard]] std::uint64_t place_of(const Box& box, std::uint64_t byte) const;
  std::uint64_t offset = 0;
  Extent extent{};
  std::uint32_t element_size = 0;
  std::uint32_t swapped_width = 0;  // Of the numbers, if they are big-endian.
};

// What tells that a file has been written to.
struct FileVersion {
  static FileVersion of(const struct stat& status) {
    return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }
  bool operator==(const FileVersion&) const = default;

  std::int64_t size = 0, seconds = 0, nanoseconds = 0;
};

struct FileArray {
  std::shared_ptr<const PosixFile> file;
  FileLayout layout;
  FileVersion opened = {};  // Of an input, before its header was read.
};

// An array outside the engine, which tiles are read from or written to.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  [[nodiscard]] virtual Access access() const = 0;
  // With direct access these queue copies of device memory on the stream. Otherwise they move host memory with the
  // threads of the stream's device, and wait for that.
  virtual void read(const Box& box, Span tile, const Stream& stream) const = 0;
  virtual void write(const Box& box, ConstSpan tile, const Stream& stream) const = 0;

  // Throws where it can tell that this is no longer the array that was opened.
  virtual void check_unchanged() const {}
  // Empty for a file.
  [[nodiscard]] virtual ConstSpan memory() const { return {}; }
  // Null for memory.
  [[nodiscard]] virtual const FileArray* file() const { return nullptr; }
};

struct MemoryLayout {
  static MemoryLayout packed(ConstSpan memory, const Extent& extent, std::uint32_t element_size);
  // Whether a device can copy it with no more than pitches.
  [[nodiscard]] bool is_pitched(const Extent& extent) const;
  [[nodiscard]] bool is_packed(const Extent& extent) const;

  ConstSpan memory;
  std::uint64_t first = 0;                    // Where in it the first element lies.
  std::array<std::int64_t, kRank> strides{};  // In bytes.
  std::uint32_t element_size = 0;
};

// With direct access, rows are packed and strides are no less than the rows that they step over.
std::shared_ptr<Endpoint> make_memory_endpoint(const MemoryLayout& layout, Access access,
                                               std::shared_ptr<const void> owner);

std::shared_ptr<Endpoint> make_file_endpoint(FileArray array);
// A packed array in another process, whose memory the file is. With its id, or else 0, that is copied three times as
// fast, where the system allows it.
std::shared_ptr<Endpoint> make_process_endpoint(std::shared_ptr<const PosixFile> memory, pid_t process,
                                                const FileLayout& layout);

}  // namespace headrace::flow
