#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "flow/kernels/numbers.hpp"

// A fused chain of element-wise steps, and the machine that runs it on every device. Each instruction works on a batch
// of elements, so that decoding it costs little beside the memory's time, and nothing needs compiling at run time.
namespace headrace::flow {

inline constexpr std::size_t kMostFused = 20;

enum class Op : std::uint8_t {
  // As in Function.
  negative,
  absolute,
  invert,
  sqrt,
  exp,
  log,
  log1p,
  sin,
  cos,
  tanh,
  floor,
  ceil,
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  power,
  minimum,
  maximum,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  equal,
  not_equal,
  less,
  less_equal,
  // On the bits of any type. A choice is the union of one side kept if a condition holds, and the other unless it does.
  keep_if,
  keep_unless,
  unite,
  convert,
  set,
  save,
};

struct Instruction {
  enum class From : std::uint8_t { nowhere, input, slot, constant };

  Op op = Op::set;
  DType type = DType::float32;    // The natural type of the operands.
  DType result = DType::float32;  // For `convert`.
  // The first operand is the accumulator, which also takes the result. This is the second.
  From from = From::nowhere;
  std::uint8_t index = 0;  // Also of the slot for `save`.
  bool swapped = false;
  std::uint64_t constant = 0;
};

struct Program {
  std::array<Instruction, 4 * kMostFused> code;
  std::uint32_t length = 0;
  bool wide = false;  // Some natural type has 64 bits.
};

// A number of a natural type lies in the low bits of a word.
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
template <class T, class Word>
HEADRACE_INLINE T from_word(Word word) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(word));
}
template <class Word, class T>
HEADRACE_INLINE Word to_word(T value) {
  return std::bit_cast<BitsOf<T>>(value);
}

// Like visit_type, for the types whose natural type fits a word.
template <class Word, class Visit>
HEADRACE_INLINE void visit_type_within(DType type, const Visit& visit) {
  visit_type(type, [&](auto stored) {
    if constexpr (sizeof(widen(stored)) <= sizeof(Word)) visit(stored);
  });
}

template <class T>
HEADRACE_INLINE T integer_power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  BitsOf<T> result = 1;
  auto square = static_cast<BitsOf<T>>(base);
  for (auto bits = static_cast<BitsOf<T>>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return static_cast<T>(result);
}

// What is too long to repeat for each element of a batch. Division rounds down, as in Python.
template <class T>
HEADRACE_KERNEL __attribute__((noinline)) T long_operation(Op op, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (op == Op::power) return integer_power(a, b);
    if (b == 0) return 0;
    if constexpr (std::is_signed_v<T>) {
      if (b == -1) return op == Op::remainder ? 0 : plus<T>(~a, 1);
      if (a % b != 0 && (a < 0) != (b < 0)) return op == Op::remainder ? a % b + b : a / b - 1;
    }
    return op == Op::remainder ? a % b : a / b;
  } else {
    switch (op) {
      case Op::sqrt:
        return std::sqrt(a);
      case Op::exp:
        return std::exp(a);
      case Op::log:
        return std::log(a);
      case Op::log1p:
        return std::log1p(a);
      case Op::sin:
        return std::sin(a);
      case Op::cos:
        return std::cos(a);
      case Op::tanh:
        return std::tanh(a);
      case Op::floor:
        return std::floor(a);
      case Op::ceil:
        return std::ceil(a);
      case Op::power:
        return std::pow(a, b);
      default:
        break;
    }
    const T rest = std::fmod(a, b);
    if (b == 0) return op == Op::remainder ? rest : a / b;
    const bool opposite = rest != 0 && (rest < 0) != (b < 0);
    if (op == Op::remainder) return rest == 0 ? std::copysign(rest, b) : opposite ? rest + b : rest;
    const T quotient = (a - rest) / b - (opposite ? 1 : 0);
    if (quotient == 0) return std::copysign(quotient, a / b);
    const T whole = std::floor(quotient);
    return quotient - whole > T{0.5} ? whole + 1 : whole;
  }
}

template <class Word, std::size_t kBatch>
class Interpreter {
 public:
  using Batch = std::array<Word, kBatch>;

  // load(index, batch) fetches the batch's elements of an input.
  template <class Load>
  HEADRACE_INLINE static void run(const Program& program, Batch& accumulator, const Load& load) {
    std::array<Batch, kMostFused> slots;
    Batch operand{};
    for (std::uint32_t at = 0; at < program.length; ++at) {
      const Instruction& instruction = program.code[at];
      if (instruction.from == Instruction::From::input) {
        load(instruction.index, operand);
      } else if (instruction.from == Instruction::From::slot) {
        operand = slots[instruction.index];
      } else if (instruction.from == Instruction::From::constant) {
        each([&](std::size_t i) { operand[i] = static_cast<Word>(instruction.constant); });
      }
      if (instruction.swapped) {
        each([&](std::size_t i) {
          const Word first = operand[i];
          operand[i] = accumulator[i];
          accumulator[i] = first;
        });
      }
      if (instruction.op == Op::save) {
        slots[instruction.index] = accumulator;
      } else {
        step(instruction, accumulator, operand);
      }
    }
  }

  template <class Body>
  HEADRACE_INLINE static void each(const Body& body) {
    HEADRACE_UNROLL
    for (std::size_t i = 0; i < kBatch; ++i) body(i);
  }

 private:
  HEADRACE_INLINE static void step(const Instruction& instruction, Batch& a, const Batch& b) {
    switch (instruction.op) {
      case Op::set:
        return each([&](std::size_t i) { a[i] = b[i]; });
      case Op::keep_if:
        return each([&](std::size_t i) { a[i] = b[i] != 0 ? a[i] : 0; });
      case Op::keep_unless:
        return each([&](std::size_t i) { a[i] = b[i] != 0 ? 0 : a[i]; });
      case Op::bitwise_and:
        return each([&](std::size_t i) { a[i] &= b[i]; });
      case Op::bitwise_xor:
        return each([&](std::size_t i) { a[i] ^= b[i]; });
      case Op::bitwise_or:
      case Op::unite:
        return each([&](std::size_t i) { a[i] |= b[i]; });
      default:
        break;
    }
    if (instruction.type == DType::float32) return step_as<float>(instruction, a, b);
    if (instruction.type == DType::int32) return step_as<std::int32_t>(instruction, a, b);
    if constexpr (sizeof(Word) == 8) {
      if (instruction.type == DType::float64) return step_as<double>(instruction, a, b);
      if (instruction.type == DType::int64) return step_as<std::int64_t>(instruction, a, b);
      step_as<std::uint64_t>(instruction, a, b);
    }
  }

  template <class T>
  HEADRACE_INLINE static void step_as(const Instruction& instruction, Batch& a, const Batch& b) {
    // Where integers wrap without undefined behaviour.
    using Ring = std::conditional_t<std::is_integral_v<T>, BitsOf<T>, T>;
    const auto apply = [&](auto operation) {
      each([&](std::size_t i) { a[i] = to_word<Word>(operation(from_word<T>(a[i]), from_word<T>(b[i]))); });
    };
    const Op op = instruction.op;
    switch (op) {
      case Op::add:
        return apply([](Ring x, Ring y) { return x + y; });
      case Op::subtract:
        return apply([](Ring x, Ring y) { return x - y; });
      case Op::multiply:
        return apply([](Ring x, Ring y) { return x * y; });
      case Op::minimum:
        return apply([](T x, T y) { return lesser(x, y); });
      case Op::maximum:
        return apply([](T x, T y) { return greater(x, y); });
      case Op::equal:
        return apply([](T x, T y) { return x == y ? 1 : 0; });
      case Op::not_equal:
        return apply([](T x, T y) { return x != y ? 1 : 0; });
      case Op::less:
        return apply([](T x, T y) { return x < y ? 1 : 0; });
      case Op::less_equal:
        return apply([](T x, T y) { return x <= y ? 1 : 0; });
      case Op::convert:
        return visit_type_within<Word>(instruction.result, [&](auto stored) {
          apply([](T x, T /*unused*/) { return widen(narrow<decltype(stored)>(x)); });
        });
      default:
        break;
    }
    if constexpr (std::is_floating_point_v<T>) {
      if (op == Op::divide) return apply([](T x, T y) { return x / y; });
      if (op == Op::negative) return apply([](T x, T /*unused*/) { return -x; });
      if (op == Op::absolute) return apply([](T x, T /*unused*/) { return std::fabs(x); });
    } else {
      if (op == Op::invert) return apply([](T x, T /*unused*/) { return ~x; });
      if (op == Op::negative) return apply([](T x, T /*unused*/) { return plus<T>(~x, 1); });
      if (op == Op::absolute)
        return apply([](T x, T /*unused*/) { return x > 0 || std::is_unsigned_v<T> ? x : plus<T>(~x, 1); });
    }
    apply([op](T x, T y) { return long_operation(op, x, y); });
  }
};

}  // namespace headrace::flow
