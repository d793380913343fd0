#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "headrace/arrays.hpp"
#include "headrace/export.hpp"

// Lazy arrays, and the operators that make one from others. Nothing is computed until an Engine is asked for a result.
// Shapes, broadcasting and result types follow NumPy 2, and a mismatch throws where the expression is written.
namespace headrace::flow {

struct Node;

namespace detail {

template <class T>
constexpr DType type_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? DType::int8 : sizeof(T) == 2 ? DType::int16 : sizeof(T) == 4 ? DType::int32 : DType::int64;
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 1   ? DType::uint8
           : sizeof(T) == 2 ? DType::uint16
           : sizeof(T) == 4 ? DType::uint32
                            : DType::uint64;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                  "an element is bool, an integer, float, double or std::complex");
    return sizeof(T) == 8 ? DType::complex64 : DType::complex128;
  }
}

}  // namespace detail

// What a stencil sees beyond an end, as scipy.ndimage names it.
enum class Edge {
  reflect,   // c b a | a b c
  mirror,    // d c b | a b c
  nearest,   // a a a | a b c
  wrap,      // x y z | a b c
  constant,  // k k k | a b c
};

struct Border {
  Edge edge = Edge::reflect;
  double constant = 0;  // Converted to the array's type.
};

// As in sum(0) or sum({0, 2}). Negative axes count from the last. None given is all of them.
struct Axes {
  Axes() = default;
  Axes(int axis) : given(std::vector{axis}) {}
  Axes(std::initializer_list<int> axes) : given(axes) {}
  Axes(std::vector<int> axes) : given(std::move(axes)) {}

  std::optional<std::vector<int>> given;
};

struct ReduceOptions {
  bool keepdims = false;  // Leaves the axes in the result, with a length of 1.
};

// An immutable value of up to three dimensions. Copies are cheap, and keep their engine alive. Any thread may use one.
class HEADRACE_API Array {
 public:
  [[nodiscard]] DType type() const;
  [[nodiscard]] const Shape& shape() const;

  // Floats become integers by truncation. Those out of range give the same on every device, and NaN gives 0.
  [[nodiscard]] Array astype(DType type) const;
  // With no axes, reverses them.
  [[nodiscard]] Array transpose(const Axes& axes = {}) const;
  // With a new axis of length 1, which is `axis` of the result.
  [[nodiscard]] Array expand_dims(int axis) const;
  // The positions from `first` up to `end` along an axis, or just one, without the axis. Of an input, only the tiles
  // that hold them are read. Any other array is still computed whole.
  [[nodiscard]] Array slice(int axis, std::uint64_t first, std::uint64_t end) const;
  [[nodiscard]] Array select(int axis, std::uint64_t index) const;

  // Sums accumulate in 64 bits, in an order that depends on the tiles alone.
  [[nodiscard]] Array sum(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  [[nodiscard]] Array mean(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  [[nodiscard]] Array min(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  [[nodiscard]] Array max(const Axes& axes = {}, const ReduceOptions& options = {}) const;
  [[nodiscard]] Array cumsum(int axis) const;

  // As scipy.ndimage.convolve. The weights are row-major, with as many dimensions as the array.
  [[nodiscard]] Array convolve(std::span<const double> weights, const Shape& weights_shape,
                               const Border& border = {}) const;

  // The same value. The first run that computes it leaves it in the engine's memory, where it stays for as long as the
  // result, or an array that depends on it, lives. It then lets go of the arrays that it was computed from. But an
  // input that is kept as it is stays an input: tiles that do not fit are read from it again, so it must not change.
  [[nodiscard]] Array keep() const;

  // For the library's own layers; the type is not public.
  explicit Array(std::shared_ptr<Node> node) : node_(std::move(node)) {}
  [[nodiscard]] const std::shared_ptr<Node>& node() const { return node_; }

 private:
  std::shared_ptr<Node> node_;
};

// Without a type, a number takes that of the array beside it wherever it can, as Python's numbers do in NumPy.
struct Number {
  std::variant<bool, std::int64_t, std::uint64_t, double> value;
  std::optional<DType> type = {};
};

// An array or a number.
struct Operand {
  Operand(Array array) : held(std::move(array)) {}
  Operand(Number number) : held(number) {}
  template <std::same_as<bool> T>
  Operand(T value) : held(Number{value}) {}
  template <std::signed_integral T>
  Operand(T value) : held(Number{std::int64_t{value}}) {}
  template <std::unsigned_integral T>
  requires(!std::same_as<T, bool>) Operand(T value) : held(Number{std::uint64_t{value}}) {}
  template <std::floating_point T>
  Operand(T value) : held(Number{static_cast<double>(value)}) {}

  std::variant<Number, Array> held;
};

// NumPy's functions of these names. Later releases may add more at the end.
enum class Function {
  // Of one operand.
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
  // Of two.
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
  greater,
  greater_equal,
};

HEADRACE_API std::string_view to_string(Function function);
HEADRACE_API std::optional<Function> parse_function(std::string_view name);

// A chain of these is fused into one kernel. At least one operand is an array. No element raises an error: an integer
// divided by 0 is 0, and an integer to a negative power is truncated.
HEADRACE_API Array apply(Function function, const Array& operand);
HEADRACE_API Array apply(Function function, const Operand& left, const Operand& right);
HEADRACE_API Array where(const Array& condition, const Operand& if_true, const Operand& if_false);

inline Array operator-(const Array& operand) { return apply(Function::negative, operand); }
inline Array operator+(const Operand& left, const Operand& right) { return apply(Function::add, left, right); }
inline Array operator-(const Operand& left, const Operand& right) { return apply(Function::subtract, left, right); }
inline Array operator*(const Operand& left, const Operand& right) { return apply(Function::multiply, left, right); }
inline Array operator/(const Operand& left, const Operand& right) { return apply(Function::divide, left, right); }
inline Array operator<(const Operand& left, const Operand& right) { return apply(Function::less, left, right); }
inline Array operator<=(const Operand& left, const Operand& right) { return apply(Function::less_equal, left, right); }
inline Array operator>(const Operand& left, const Operand& right) { return apply(Function::greater, left, right); }
inline Array operator>=(const Operand& left, const Operand& right) {
  return apply(Function::greater_equal, left, right);
}

// As numpy.matmul: of vectors, matrices, or stacks of them.
HEADRACE_API Array matmul(const Array& left, const Array& right);

// A box of an array, packed in row-major order in the memory of the device that runs the callback.
struct Tile {
  void* data = nullptr;
  DType type = DType::uint8;
  Shape shape;
  Shape offset;  // Of its first element in the whole array.
};

struct TileCall {
  std::vector<Tile> inputs;  // Not to be written.
  Tile output;               // To be filled.
  // "cpu" or "cuda:N". On the CPU the call does the work. On a GPU, which is the thread's current one, the call queues
  // it on this cudaStream_t.
  std::string_view device;
  void* cuda_stream = nullptr;
};

struct TileOptions {
  // Of the result. By default, those of the first input.
  std::optional<DType> type = {};
  std::optional<Shape> shape = {};
  // Axes that no tile cuts. Only along these may the inputs and the result differ in length.
  std::vector<int> whole_axes = {};
};

// Has `callback` compute each tile of the result from the same box of each input. The calls come in any order, on the
// engine's threads, one at a time for each device. What one throws ends the run and reaches its caller.
HEADRACE_API Array map_tiles(const std::vector<Array>& inputs, std::function<void(const TileCall&)> callback,
                             const TileOptions& options = {});

}  // namespace headrace::flow
