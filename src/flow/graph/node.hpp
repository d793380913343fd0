#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "flow/ends/endpoint.hpp"
#include "flow/grid.hpp"
#include "flow/kernels/keyed.hpp"
#include "flow/kernels/program.hpp"
#include "flow/plan/task_graph.hpp"
#include "headrace/flow.hpp"
#include "headrace/flow_functors.hpp"

// The expression that a user writes. Axes are those of the padded extent.
namespace headrace::flow {

using NodePtr = std::shared_ptr<Node>;

struct Source {
  std::shared_ptr<Endpoint> endpoint;
};

// The same everywhere. Every array without elements is one.
struct Constant {
  std::uint64_t word = 0;
};

// Both operands have one type, but for a condition. A conversion to the same type only broadcasts.
struct Apply {
  Op op;
};

inline constexpr std::size_t kMostMapped = 8;

// Its inputs have its own extent.
struct Map {
  detail::MapFunctor functor;
  std::string name = {};  // If it is from a library.
};

// Each axis is the input's axis `from`. That also adds and drops axes of length 1. Its input is never another.
struct Rearrange {
  std::array<std::uint8_t, kRank> from;
};

// Along adjacent axes, which it leaves with length 1.
struct Reduce {
  Fold fold;
  std::size_t first;
  std::size_t last;
};

struct Scan {
  std::size_t axis;
};

// Of batches x rows x columns.
struct Product {
  bool left_transposed;
  bool right_transposed;
};

inline constexpr std::uint64_t kWidestHalo = 1 << 20;

struct Stencil {
  Size halo;
  Border border;
  std::vector<double> weights;  // Of a Correlation. Without any, there is a functor.
  detail::StencilFunctor functor = {};
  std::string name = {};  // As in Map.
};

struct Callback {
  std::function<void(const TileCall&)> function;
  std::array<bool, kRank> whole;
};

// A box of its input, in tiles of its own. A run adds some of the whole.
struct Recut {
  Extent start{};
};

// Works on vectors that are cut into blocks of a stated length, going by notes that an earlier run has made on each.
// The notes only choose the tasks: whatever they say, no kernel leaves its operands.
struct Blockwise {
  enum class Kind : std::uint8_t {
    // Of one input. These give a number for each block.
    first,
    last,
    reduce,
    heads,  // Of sorted keys: a mask of the first in each group and in each block.
    // Of values and a mask, which is set `end` times in the block. If `first` is 1, the first time goes on with the
    // last group of the block before.
    select,
    fold,
    // Of a source and one element for each result. The note gives the blocks of the source that can matter.
    count_less,
    count_up_to,
    take,
    positions,  // Of no input: 0, 1, 2 and so on.
  };

  [[nodiscard]] bool summarises() const { return kind <= Kind::reduce; }
  // Its result is not in blocks.
  [[nodiscard]] bool shrinks() const { return summarises() || kind == Kind::select || kind == Kind::fold; }

  Kind kind;
  std::uint32_t block;
  std::shared_ptr<const std::vector<Stretch>> notes = {};
  Fold fold = Fold::sum;
};

// Some blocks of a vector, end to end. Of their elements in the order of the keys, `count` go to the result.
struct SortWindow {
  std::vector<std::uint32_t> blocks;
  std::uint32_t skip = 0;
  std::uint32_t count = 0;
};

// One pass of a sort, for a column and its keys. The result is that of each window in turn.
struct Sorted {
  std::uint32_t block;
  std::uint32_t result_block;  // Or 0 for any.
  std::shared_ptr<const std::vector<SortWindow>> windows;
};

// Rows of a sparse matrix, or the pieces of them, whose entries lie in one block and whose ends in one.
struct SparsePart {
  std::uint64_t first_entry;
  std::uint32_t entries;
  std::uint32_t first_row;
  std::uint32_t rows;
  Stretch columns;  // All its entries lie within these.
};

// Of a dense matrix and a sparse one's row ends, columns and values, if it has any. A part that begins in the last row
// of the one before adds to it.
struct SparseProduct {
  std::uint32_t block;
  std::shared_ptr<const std::vector<SparsePart>> parts;
};

// What a run has left of a kept array. Its grid and copies change with any run, in the runtime's turn.
struct Kept {
  std::uint64_t number = 0;  // The same on every rank, and in a client and its server.
  Grid grid;
  std::uint32_t element_size = 0;
  std::shared_ptr<Endpoint> origin;        // With one, a tile may be nowhere.
  std::vector<std::vector<Place>> copies;  // By tile.
};

// Has an input until it has its tiles, and none afterwards. That input is neither a Keep nor a Rearrange.
struct Keep {
  std::shared_ptr<Kept> kept;
};

struct Node {
  using What = std::variant<Source, Constant, Apply, Map, Rearrange, Reduce, Scan, Product, Stencil, Callback, Recut,
                            Blockwise, Sorted, SparseProduct, Keep>;

  Node(std::shared_ptr<Runtime> runtime, DType type, Shape shape, std::vector<NodePtr> inputs, What what)
      : runtime(std::move(runtime)),
        type(type),
        shape(std::move(shape)),
        extent(pad(this->shape)),
        inputs(std::move(inputs)),
        what(std::move(what)) {}
  // Takes no stack for a long chain.
  ~Node();

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&what);
  }
  [[nodiscard]] std::uint64_t bytes() const { return volume(extent) * size_of(type); }
  // Its tiles are those of its input, byte for byte.
  [[nodiscard]] bool is_alias() const;

  const std::shared_ptr<Runtime> runtime;
  const DType type;
  const Shape shape;
  const Extent extent;
  std::vector<NodePtr> inputs;
  What what;
  std::weak_ptr<Node> keeper;  // So that it is kept once.
};

// Checks what is true of every array. `action` is for errors.
Array make_array(const char* action, const std::shared_ptr<Runtime>& runtime, DType type, Shape shape,
                 const std::vector<Array>& inputs, Node::What what);
inline Array make_array(const char* action, DType type, Shape shape, const std::vector<Array>& inputs,
                        Node::What what) {
  return make_array(action, inputs.front().node()->runtime, type, std::move(shape), inputs, std::move(what));
}

// All that the arrays are made from, each once and after its inputs. A run drops those of a Keep, so outside the
// runtime's turn, `is_end` must stop at any that could be running.
std::vector<NodePtr> list_nodes(std::span<const Array> arrays, bool (*is_end)(const Node&) = nullptr);

// The result has the last `rank` of the axes. The others have length 1.
Array rearrange(const Array& array, std::array<std::uint8_t, kRank> from, std::size_t rank);
// From the user's numbering to the padded one.
std::size_t padded_axis(const char* action, int axis, std::size_t rank);
void require_arithmetic(const char* action, const Array& array);
// Where the engine has a GPU, a functor must have been compiled for it.
void require_kernel(const char* action, const Array& array, bool compiled_for_gpu);
// As "float32[3, 4]".
std::string describe(const Array& array);

}  // namespace headrace::flow
