#pragma once

#include <cstdint>
#include <optional>

#include "headrace/arrays.hpp"

namespace headrace::formats {

inline constexpr DType kLastDType = DType::float8_e8m0fnu;
// As in NumPy.
inline constexpr std::size_t kMostDimensions = 64;

// The size of the numbers that an element is made of: 1, 2, 4 or 8.
std::uint32_t number_width(DType type);

// Nothing where it would pass 2^63.
std::optional<std::uint64_t> byte_size(std::uint64_t element_size, const Shape& shape);

// As "[3, 4]".
std::string format_shape(const Shape& shape);

}  // namespace headrace::formats
