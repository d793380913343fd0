#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/device.hpp"
#include "headrace/export.hpp"

namespace headrace {

// All are little-endian. Later releases may add types at the end.
enum class DType : std::uint8_t {
  boolean,
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
};

// As NumPy and PyTorch spell it: "bool", or else the enumerator.
HEADRACE_API std::string_view to_string(DType type);
HEADRACE_API std::optional<DType> parse_dtype(std::string_view name);
// Of one element.
HEADRACE_API std::uint32_t size_of(DType type);

// A length, or a position, for each dimension. A scalar has none.
using Shape = std::vector<std::uint64_t>;

// Says how some memory is a named array, or a box of one.
struct ConstArray {
  std::string name;
  DType type = DType::uint8;
  Shape shape;
  // Starts at the element with the lowest address. Without strides it is exactly as long as the elements.
  ConstSpan data;
  // In elements. Empty is row-major without gaps.
  std::vector<std::int64_t> strides = {};

  // Where this is only a box: its first element's position, and the shape of the whole. Loading does without the
  // latter.
  Shape offset = {};
  Shape whole_shape = {};
};

// The same, where the memory may be written.
struct Array {
  std::string name;
  DType type = DType::uint8;
  Shape shape;
  Span data;
  std::vector<std::int64_t> strides = {};
  Shape offset = {};
  Shape whole_shape = {};

  operator ConstArray() const { return {name, type, shape, data, strides, offset, whole_shape}; }
};

}  // namespace headrace
