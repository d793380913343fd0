#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/reader.hpp"
#include "headrace/arrays.hpp"

// A safetensors file is the length of its header in 8 bytes, the header in JSON, and the tensors' data.
namespace headrace::formats {

// As in the safetensors package.
inline constexpr std::uint64_t kLargestSafetensorsHeader = 100'000'000;
// A shape is at the third level. The rest is for fields that we do not know.
inline constexpr std::size_t kDeepestJson = 32;

bool begins_safetensors(std::string_view head, std::uint64_t file_size);
// As the header declares them. Throws Malformed.
std::vector<TypedRange> safetensors_ranges(Reader& reader);

struct StoredTensor {
  std::string name;
  std::optional<DType> type;  // Nothing for one that we do not know.
  Shape shape;
  Region data;
};

// Nothing for a file of another kind, or one that is malformed or ends before its data.
std::optional<std::vector<StoredTensor>> parse_safetensors(const Source& source);

// Whether the safetensors package opens such a tensor for PyTorch.
bool safetensors_has(DType type);

struct NamedShape {
  std::string name;  // UTF-8.
  DType type = DType::uint8;
  Shape shape;
};

// All that precedes the data, which follows end to end in the order given. Its size is a multiple of 8. The names must
// differ. Throws Errc::unsupported where the package would refuse a type, a name or the size of the header.
Bytes safetensors_header(std::span<const NamedShape> tensors);

}  // namespace headrace::formats
