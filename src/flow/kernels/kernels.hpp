#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "flow/kernels/halo.hpp"
#include "flow/kernels/keyed.hpp"
#include "flow/kernels/program.hpp"
#include "flow/plan/machine.hpp"
#include "headrace/device.hpp"
#include "headrace/flow_functors.hpp"

// What a device does to tiles. A tile is packed, has fewer than 2^31 elements, and has a footprint of its own.
namespace headrace::flow {

struct Evaluation {
  struct Input {
    const void* data;
    Size strides;  // 0 along an axis that is broadcast.
    DType type;
    std::uint8_t element_size;
    bool flat;  // Nothing is broadcast.
  };

  Program program;
  std::array<Input, kMostFused + 1> inputs;
  std::uint32_t input_count;
  void* output;
  DType type;
  Size size;
};

// A tile, as seen along one of its axes.
struct Lines {
  std::uint32_t outer;
  std::uint32_t length;
  std::uint32_t inner;

  [[nodiscard]] constexpr std::uint32_t count() const { return outer * inner; }
  [[nodiscard]] constexpr std::uint32_t start(std::uint32_t line) const {
    return line / inner * length * inner + line % inner;
  }
};

struct Reduction {
  // Where there are too few lines to share out, each is cut into this many chunks, which are then joined.
  [[nodiscard]] static std::uint32_t count_chunks(const Lines& lines);
  [[nodiscard]] static std::uint64_t scratch_bytes(const Lines& lines);
  // Of a GPU's block: the threads that share a line.
  [[nodiscard]] static std::uint32_t threads_per_line(const Lines& lines);

  const void* input;
  void* output;  // Of outer x chunks x inner.
  DType input_type;
  DType output_type;
  Fold fold;
  Lines lines;
  std::uint32_t chunks;
};

// Of partial results, element by element and in their order.
struct Joining {
  static constexpr std::size_t kMostInputs = 16;

  std::array<const void*, kMostInputs> inputs;
  std::uint32_t input_count;
  void* output;
  DType input_type;
  DType output_type;
  Fold fold;
  std::uint32_t count;
};

// Like visit_type, for the types that partial results have.
template <class Visit>
void visit_partial_type(DType type, const Visit& visit) {
  if (type == DType::float32) return visit(float{});
  if (type == DType::float64) return visit(double{});
  type == DType::int64 ? visit(std::int64_t{}) : visit(std::uint64_t{});
}

// Floats keep their type, and integers take 64 bits.
template <class T>
using Summed = std::conditional_t<std::is_floating_point_v<Wide<T>>, T, Wide<T>>;

struct Scanning {
  // A GPU's block takes a chunk of a line, and chunks are summed in groups.
  static constexpr std::uint32_t kChunk = 8192;
  static constexpr std::uint32_t kGroup = 128;

  [[nodiscard]] static constexpr bool in_chunks(const Lines& lines) {
    return lines.length >= kChunk / 16 && (lines.inner == 1 || lines.count() < 8192);
  }
  // Those of one line's chunks, and then those of its groups.
  [[nodiscard]] static constexpr std::uint32_t count_totals(const Lines& lines) {
    return divide_up(lines.length, kChunk) + divide_up(lines.length, kChunk * kGroup);
  }
  [[nodiscard]] static constexpr std::uint64_t scratch_bytes(const Lines& lines) {
    return in_chunks(lines) ? std::uint64_t{16} * lines.count() * count_totals(lines) : 0;
  }

  const void* input;
  void* output;
  // The 64-bit sum of each line before this tile, and with it. Either may be null.
  const void* carry_in;
  void* carry_out;
  void* scratch;
  DType type;
  Lines lines;
};

// Strides are in elements. The output is packed along the last axis, and the input best along that or the middle one.
struct Copying {
  static Copying of_run(const void* input, void* output, std::uint32_t element_size, std::uint32_t count) {
    return {input, output, element_size, {1, 1, count}, {0, 0, 1}, {0, 0, 1}};
  }
  [[nodiscard]] bool is_one_run() const { return size[0] == 1 && size[1] == 1 && input_strides[2] == 1; }

  const void* input;
  void* output;
  std::uint32_t element_size;
  Size size;
  Size input_strides;
  Size output_strides;
};

// The correlation of a tile with a box of 2 x halo + 1 weights. Each product is rounded and then added, in row-major
// order and in double precision, and weights of 0 are left out. That is SciPy's arithmetic.
struct Correlation {
  // A GPU needs scratch memory for more.
  static constexpr std::size_t kFewWeights = 125;

  DType type;
  Size halo;
  std::span<const double> weights;
  void* scratch;
};

// From an element of a matrix to those below it and beside it.
struct Steps {
  std::size_t row;
  std::size_t column;
};

// Row-major. Products of 16-bit floats are float32.
struct Multiplication {
  struct Factor {
    const void* data;
    bool transposed;
    std::uint32_t batch_stride;
  };

  [[nodiscard]] constexpr Steps left_steps() const { return left.transposed ? Steps{1, rows} : Steps{depth, 1}; }
  [[nodiscard]] constexpr Steps right_steps() const { return right.transposed ? Steps{1, depth} : Steps{columns, 1}; }

  Factor left;
  Factor right;
  void* output;
  DType type;  // A float, or int64.
  std::uint32_t batches, rows, columns, depth;
  bool accumulate;
};

struct alignas(16) Sixteen {
  std::uint64_t low, high;
};

// Calls the visitor with a value of a type that is as large as an element.
template <class Visit>
void visit_size(std::uint32_t element_size, const Visit& visit) {
  if (element_size == 1) return visit(std::uint8_t{});
  if (element_size == 2) return visit(std::uint16_t{});
  if (element_size == 4) return visit(std::uint32_t{});
  element_size == 8 ? visit(std::uint64_t{}) : visit(Sixteen{});
}

class Kernels {
 public:
  virtual ~Kernels() = default;

  // Runs `task`, which calls the functions below, in the order of the stream: later on the CPU, where they do the
  // work, and at once for a GPU, where they queue it.
  virtual void submit(std::function<void()> task) = 0;
  // By which kernels reach the device's memory.
  [[nodiscard]] virtual std::byte* address(ConstSpan memory) const = 0;
  // Loads the library for matrix products, or says how to get it.
  virtual void prepare_products() = 0;
  // What can be told of its speed without timing it.
  virtual void estimate(Processor& processor) const = 0;

  virtual void evaluate(const Evaluation& job) = 0;
  virtual void reduce(const Reduction& job) = 0;
  virtual void join(const Joining& job) = 0;
  virtual void scan(const Scanning& job) = 0;
  virtual void copy(const Copying& job) = 0;
  virtual void gather(const Gathering& job) = 0;
  virtual void correlate(const Correlation& job, const detail::Patches& patches) = 0;
  virtual void multiply(const Multiplication& job) = 0;

  virtual void order(const Ordering& job) = 0;
  virtual void take(const Taking& job) = 0;
  virtual void find(const Finding& job) = 0;
  virtual void mark(const Marking& job) = 0;
  virtual void search(const Searching& job) = 0;
  virtual void count(const Counting& job) = 0;
  virtual void fold(const Grouping& job) = 0;
  virtual void multiply(const SparseMultiplication& job) = 0;

  virtual void map(const detail::MapFunctor& functor, const detail::Elements& elements) = 0;
  virtual void stencil(const detail::StencilFunctor& functor, const detail::Patches& patches) = 0;
  virtual void call(const std::function<void(const TileCall&)>& callback, TileCall tiles) = 0;
};

std::unique_ptr<Kernels> make_host_kernels(const Stream& stream);
std::unique_ptr<Kernels> make_cuda_kernels(const Stream& stream);

}  // namespace headrace::flow
