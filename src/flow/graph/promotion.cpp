#include "flow/graph/promotion.hpp"

#include <algorithm>
#include <utility>

#include "flow/kernels/program.hpp"

namespace headrace::flow {
namespace {

DType signed_of_size(std::uint32_t size) { return size == 2 ? DType::int16 : size == 4 ? DType::int32 : DType::int64; }

}  // namespace

DType promote(DType a, DType b) {
  // In the enumeration, bool comes first, and integers before floats, each by size.
  if (a > b) std::swap(a, b);
  if (a == b || a == DType::boolean) return b;
  if (is_float(b)) {
    if (!is_float(a) && size_of(a) == 1) return b;
    a = float_for(a);
    return std::max({a, b, DType::float32});
  }
  if (is_unsigned(a) == is_unsigned(b)) return b;
  const DType without_sign = is_unsigned(a) ? a : b;
  const DType with_sign = is_unsigned(a) ? b : a;
  if (size_of(with_sign) > size_of(without_sign)) return with_sign;
  return without_sign == DType::uint64 ? DType::float64 : signed_of_size(2 * size_of(without_sign));
}

DType promote(DType type, const Number& number) {
  const DType own = type_of(number);
  if (number.type) return promote(type, own);
  if (is_float(type) || own == DType::boolean) return type;
  return is_float(own) ? own : type == DType::boolean ? DType::int64 : type;
}

DType type_of(const Number& number) {
  if (number.type) return *number.type;
  if (std::holds_alternative<bool>(number.value)) return DType::boolean;
  if (std::holds_alternative<double>(number.value)) return DType::float64;
  return fits(number, DType::int64) ? DType::int64 : DType::uint64;
}

DType float_for(DType type) {
  if (is_float(type)) return type;
  return size_of(type) == 1 ? DType::float16 : size_of(type) == 2 ? DType::float32 : DType::float64;
}

DType summed_type(DType type) { return is_float(type) ? type : wide_type(type); }

bool fits(const Number& number, DType type) {
  bool within = true;
  visit_type(type, [&](auto stored) {
    if constexpr (std::is_integral_v<decltype(stored)>) {
      if (const auto* value = std::get_if<std::int64_t>(&number.value))
        within = std::in_range<decltype(stored)>(*value);
      if (const auto* value = std::get_if<std::uint64_t>(&number.value))
        within = std::in_range<decltype(stored)>(*value);
    }
  });
  return within;
}

std::uint64_t word_of(const Number& number, DType type) {
  std::uint64_t word = 0;
  visit_type(type, [&](auto stored) {
    std::visit([&](auto value) { word = to_word<std::uint64_t>(widen(narrow<decltype(stored)>(+value))); },
               number.value);
  });
  return word;
}

}  // namespace headrace::flow
