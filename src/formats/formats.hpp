#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"

// Finds the arrays in safetensors, .npy, .npz and torch.save files. Nothing that a file holds is executed or trusted.
namespace headrace::formats {

struct Source {
  std::uint64_t size = 0;
  // Fills the span or throws. It is only asked for bytes within the size.
  std::function<void(std::uint64_t offset, std::span<std::byte> into)> read;
};

// Bytes of a file that are numbers of one size.
struct TypedRange {
  // The same for the same array in a later file of the same program. Unique within a file.
  std::string name;
  std::uint32_t width = 1;  // 1, 2, 4 or 8. It divides the size.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  friend bool operator==(const TypedRange&, const TypedRange&) = default;
};

// In order, within the file, not empty and not overlapping. There are none in a file of any other kind, nor in one that
// is malformed or past a limit. Only what `read` throws is thrown.
std::vector<TypedRange> find_typed_ranges(const Source& source);

}  // namespace headrace::formats
