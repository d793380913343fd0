#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "headrace/flow_functors.hpp"

#ifdef __CUDACC__
#define HEADRACE_INLINE __host__ __device__ __forceinline__
#define HEADRACE_UNROLL _Pragma("unroll")
#else
#define HEADRACE_INLINE inline __attribute__((always_inline))
#define HEADRACE_UNROLL
#endif

// The types that the built-in kernels compute with, and conversions that give the same bits on every device.
namespace headrace::flow {

constexpr bool is_arithmetic(DType type) { return type <= DType::float64; }
constexpr bool is_float(DType type) { return type >= DType::float16 && type <= DType::float64; }
constexpr bool is_unsigned(DType type) {
  return type == DType::uint8 || type == DType::uint16 || type == DType::uint32 || type == DType::uint64;
}

struct Bool {
  std::uint8_t bits;
};
struct Half {
  std::uint16_t bits;
};
struct BrainFloat {
  std::uint16_t bits;
};

// Calls `visit` with a value of the C++ type that stores an arithmetic type.
template <class Visit>
__attribute__((always_inline)) constexpr void visit_type(DType type, const Visit& visit) {
  switch (type) {
    case DType::boolean:
      return visit(Bool{});
    case DType::uint8:
      return visit(std::uint8_t{});
    case DType::int8:
      return visit(std::int8_t{});
    case DType::uint16:
      return visit(std::uint16_t{});
    case DType::int16:
      return visit(std::int16_t{});
    case DType::uint32:
      return visit(std::uint32_t{});
    case DType::int32:
      return visit(std::int32_t{});
    case DType::uint64:
      return visit(std::uint64_t{});
    case DType::int64:
      return visit(std::int64_t{});
    case DType::float16:
      return visit(Half{});
    case DType::bfloat16:
      return visit(BrainFloat{});
    case DType::float32:
      return visit(float{});
    default:
      return visit(double{});
  }
}

// Each stored type is computed with as one of five: int32, int64, uint64, float or double.
constexpr DType natural_type(DType type) {
  if (type == DType::uint32) return DType::int64;
  if (type == DType::float16 || type == DType::bfloat16) return DType::float32;
  return type <= DType::int32 ? DType::int32 : type;
}

HEADRACE_INLINE std::int32_t widen(Bool value) { return value.bits != 0 ? 1 : 0; }
HEADRACE_INLINE std::int64_t widen(std::uint32_t value) { return value; }
HEADRACE_INLINE float widen(BrainFloat value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16); }
HEADRACE_INLINE float widen(Half value) {
  const std::uint32_t shifted = (value.bits & 0x7fffU) << 13;
  const std::uint32_t magnitude = shifted >= 0x0f800000
                                      ? shifted | 0x7f800000
                                      : std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  return std::bit_cast<float>(magnitude | (value.bits & 0x8000U) << 16);
}
template <class T>
HEADRACE_INLINE auto widen(T value) {
  return +value;
}

// What sums of a stored type accumulate in.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<decltype(widen(T{}))>, double,
                                std::conditional_t<std::is_unsigned_v<T>, std::uint64_t, std::int64_t>>;
constexpr DType wide_type(DType type) {
  return is_float(type) ? DType::float64 : is_unsigned(type) ? DType::uint64 : DType::int64;
}

// To a float that a second rounding, to 16 bits, takes to where one rounding would have.
template <class From>
HEADRACE_INLINE float round_to_odd(From value) {
  const auto rounded = static_cast<float>(value);
  if constexpr (!std::is_same_v<From, float>) {
    const auto exact = static_cast<double>(value);
    if (rounded < exact || rounded > exact) {
      const bool too_far = (rounded > exact) == (exact > 0);
      return std::bit_cast<float>((std::bit_cast<std::uint32_t>(rounded) - (too_far ? 1 : 0)) | 1);
    }
  }
  return rounded;
}

HEADRACE_INLINE Half to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffff;
  std::uint32_t half = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Adding a half leaves just the bits of a subnormal, rounded by the hardware.
  if (magnitude < 0x38800000) half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
  if (magnitude >= 0x47800000) half = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  return {static_cast<std::uint16_t>(half | (bits >> 16 & 0x8000))};
}

HEADRACE_INLINE BrainFloat to_brain_float(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return {static_cast<std::uint16_t>(is_nan ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

// From a natural type to a stored one. Floats saturate at 64 bits, and then wrap as integers do.
template <class To, class From>
HEADRACE_INLINE To narrow(From value) {
  if constexpr (std::is_same_v<To, Bool>) {
    return {static_cast<std::uint8_t>(value != 0)};
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(round_to_odd(value));
  } else if constexpr (std::is_same_v<To, BrainFloat>) {
    return to_brain_float(round_to_odd(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (std::is_same_v<To, std::uint64_t> && value >= From{0x1p63}) {
      return static_cast<To>(value < From{0x1p64} ? static_cast<std::uint64_t>(value) : UINT64_MAX);
    }
    if (value >= From{-0x1p63} && value < From{0x1p63}) return static_cast<To>(static_cast<std::int64_t>(value));
    return static_cast<To>(value > 0 ? INT64_MAX : value < 0 ? INT64_MIN : 0);
  } else {
    return static_cast<To>(value);
  }
}

template <class From>
HEADRACE_INLINE void store_as(DType type, void* array, std::size_t index, From value) {
  visit_type(type,
             [&](auto stored) { static_cast<decltype(stored)*>(array)[index] = narrow<decltype(stored)>(value); });
}

// Integers wrap, and NaN spreads.
template <class T>
HEADRACE_INLINE T plus(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) + static_cast<std::make_unsigned_t<T>>(b));
  } else {
    return a + b;
  }
}
template <class T>
HEADRACE_INLINE bool is_nan(T value) {
  return !(value <= value);  // NOLINT(misc-redundant-expression)
}
template <class T>
HEADRACE_INLINE T lesser(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}
template <class T>
HEADRACE_INLINE T greater(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

enum class Fold : std::uint8_t { sum, min, max };

// Calls visit(identity, join).
template <class T, class Visit>
__attribute__((always_inline)) constexpr void visit_fold(Fold fold, const Visit& visit) {
  using Limits = std::numeric_limits<T>;
  if (fold == Fold::sum) return visit(T{0}, [](T a, T b) { return plus(a, b); });
  if (fold == Fold::min)
    return visit(Limits::has_infinity ? Limits::infinity() : Limits::max(), [](T a, T b) { return lesser(a, b); });
  visit(Limits::has_infinity ? T{0} - Limits::infinity() : Limits::lowest(), [](T a, T b) { return greater(a, b); });
}

}  // namespace headrace::flow
