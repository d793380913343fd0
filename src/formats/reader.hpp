#pragma once

#include <cstdint>
#include <exception>
#include <string_view>

#include "base/bytes.hpp"
#include "base/sizes.hpp"
#include "formats/formats.hpp"

// Checked reading of a file that may hold anything, in few reads of bounded size.
namespace headrace::formats {

// Tensors, storages or members in one file.
inline constexpr std::uint64_t kMostArrays = 1 << 21;

// Enough to tell a file's kind, or to hold a member's zip and .npy headers.
inline constexpr std::uint64_t kSmallRead = 4 * kKiB;
// Long headers come in pieces, so that a false length costs no more than one piece.
inline constexpr std::uint64_t kLargeRead = kMiB;

// The file is malformed or past a limit. This never leaves the layer, and is not an Error so that it cannot be confused
// with a failed read.
struct Malformed : std::exception {};

inline void require(bool condition) {
  if (!condition) throw Malformed();
}

struct Region {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// Keeps the bytes of its last read. The source must outlive it.
class Reader {
 public:
  explicit Reader(const Source& source) : source_(source) {}

  [[nodiscard]] std::uint64_t size() const { return source_.size; }
  // Valid until the next call. If it has to read, it reads `ahead` bytes where that is more and the file has them.
  std::string_view view(std::uint64_t offset, std::uint64_t size, std::uint64_t ahead = 0);

 private:
  const Source& source_;
  std::uint64_t window_offset_ = 0;
  std::vector<char> window_;
};

// Goes through a region from its start. Passing its end is Malformed.
class Cursor {
 public:
  Cursor(Reader& reader, Region region, std::uint64_t ahead);

  // Valid until the reader is next used.
  std::string_view take(std::uint64_t size);
  template <class T>
  T fixed() {
    return load<T>(take(sizeof(T)).data());
  }
  void skip(std::uint64_t size);
  // Skips them, and gives a cursor for just those bytes.
  Cursor split(std::uint64_t size);

  [[nodiscard]] Region rest() const { return rest_; }

 private:
  Reader& reader_;
  Region rest_;
  std::uint64_t ahead_;
};

}  // namespace headrace::formats
