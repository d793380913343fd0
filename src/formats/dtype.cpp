#include "formats/dtype.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"

namespace headrace {
namespace {

struct Traits {
  std::string_view name;
  std::uint32_t size;
};

constexpr std::array<Traits, static_cast<std::size_t>(formats::kLastDType) + 1> kTraits = {{
    {"bool", 1},          {"uint8", 1},           {"int8", 1},        {"uint16", 2},          {"int16", 2},
    {"uint32", 4},        {"int32", 4},           {"uint64", 8},      {"int64", 8},           {"float16", 2},
    {"bfloat16", 2},      {"float32", 4},         {"float64", 8},     {"complex64", 8},       {"complex128", 16},
    {"float8_e4m3fn", 1}, {"float8_e4m3fnuz", 1}, {"float8_e5m2", 1}, {"float8_e5m2fnuz", 1}, {"float8_e8m0fnu", 1},
}};

const Traits& traits_of(DType type) {
  if (type > formats::kLastDType) fail(Errc::invalid_argument, "{} is not a DType", static_cast<int>(type));
  return kTraits[static_cast<std::size_t>(type)];
}

}  // namespace

std::string_view to_string(DType type) { return traits_of(type).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  const auto* found =
      std::find_if(kTraits.begin(), kTraits.end(), [&](const Traits& each) { return each.name == name; });
  if (found == kTraits.end()) return std::nullopt;
  return static_cast<DType>(found - kTraits.begin());
}

std::uint32_t size_of(DType type) { return traits_of(type).size; }

namespace formats {

std::uint32_t number_width(DType type) {
  return type == DType::complex64 || type == DType::complex128 ? size_of(type) / 2 : size_of(type);
}

std::optional<std::uint64_t> byte_size(std::uint64_t element_size, const Shape& shape) {
  // Lengths of 0 are left for last, so that no partial product of an empty array can overflow either.
  std::uint64_t size = element_size;
  for (const std::uint64_t length : shape) {
    if (__builtin_mul_overflow(size, std::max<std::uint64_t>(length, 1), &size) || size > INT64_MAX)
      return std::nullopt;
  }
  return std::find(shape.begin(), shape.end(), 0) == shape.end() ? size : 0;
}

std::string format_shape(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace formats
}  // namespace headrace
