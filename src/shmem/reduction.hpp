#pragma once

#include <cstdint>
#include <type_traits>

// The arithmetic of reductions, for the processor and the GPU alike.
namespace headrace::shmem {

enum class Operator { bit_and, bit_or, bit_xor, max, min, sum, product };
enum class Number { signed_integer, unsigned_integer, real, complex };

struct Reduction {
  // A GPU has no long double.
  [[nodiscard]] constexpr bool suits_gpu() const { return number != Number::real || bytes <= sizeof(double); }

  Operator operation;
  Number number;
  std::uint64_t bytes;  // Of one number.
};

template <class Real>
struct Complex {
  constexpr Complex operator+(Complex other) const { return {real + other.real, imaginary + other.imaginary}; }
  constexpr Complex operator*(Complex other) const {
    return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
  }

  Real real, imaginary;
};

// Numbers `first`, `first + step` and so on of `into` take in their counterparts in `operand`.
struct Combination {
  Reduction reduction;
  void* into;
  const void* operand;
  std::uint64_t count;

  template <class T>
  constexpr void apply(std::uint64_t first, std::uint64_t step) const {
    const auto each = [&](auto combine) {
      auto* results = static_cast<T*>(into);
      const auto* operands = static_cast<const T*>(operand);
      for (std::uint64_t i = first; i < count; i += step) results[i] = static_cast<T>(combine(results[i], operands[i]));
    };
    // Integers wrap around.
    using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    const Operator operation = reduction.operation;
    if (operation == Operator::sum) each([](Wide a, Wide b) { return a + b; });
    if (operation == Operator::product) each([](Wide a, Wide b) { return a * b; });
    if constexpr (std::is_arithmetic_v<T>) {
      if (operation == Operator::max) each([](T a, T b) { return a < b ? b : a; });
      if (operation == Operator::min) each([](T a, T b) { return b < a ? b : a; });
    }
    if constexpr (std::is_integral_v<T>) {
      if (operation == Operator::bit_and) each([](T a, T b) { return a & b; });
      if (operation == Operator::bit_or) each([](T a, T b) { return a | b; });
      if (operation == Operator::bit_xor) each([](T a, T b) { return a ^ b; });
    }
  }

  // For a reduction that suits a GPU.
  constexpr void run(std::uint64_t first, std::uint64_t step) const {
    switch (reduction.number) {
      case Number::signed_integer:
        return by_size<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(first, step);
      case Number::unsigned_integer:
        return by_size<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(first, step);
      case Number::real:
        return by_size<float, double>(first, step);
      case Number::complex:
        return by_size<Complex<float>, Complex<double>>(first, step);
    }
  }

  template <class... Types>
  constexpr void by_size(std::uint64_t first, std::uint64_t step) const {
    ((reduction.bytes == sizeof(Types) ? apply<Types>(first, step) : void()), ...);
  }
};

}  // namespace headrace::shmem
