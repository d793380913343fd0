#include "flow/graph/node.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "base/error.hpp"
#include "flow/runtime.hpp"
#include "formats/dtype.hpp"
#include "headrace/flow_pairs.hpp"

namespace headrace::flow {

Node::~Node() {
  // The outermost destructor on a thread lets go of the inputs of all that it sets off.
  thread_local std::vector<NodePtr>* orphans = nullptr;
  if (orphans != nullptr) {
    std::move(inputs.begin(), inputs.end(), std::back_inserter(*orphans));
    return;
  }
  for (orphans = &inputs; !inputs.empty();) {
    const NodePtr last = std::move(inputs.back());
    inputs.pop_back();
  }
  orphans = nullptr;
}

bool Node::is_alias() const {
  if (as<Keep>() != nullptr) return !inputs.empty();
  const auto* const rearranged = as<Rearrange>();
  if (rearranged == nullptr) return false;
  int previous = -1;
  for (std::size_t axis = 0; axis < kRank; ++axis) {
    if (extent[axis] != 1 && std::exchange(previous, rearranged->from[axis]) > rearranged->from[axis]) return false;
  }
  return true;
}

Array make_array(const char* action, const std::shared_ptr<Runtime>& runtime, DType type, Shape shape,
                 const std::vector<Array>& inputs, Node::What what) {
  if (type > formats::kLastDType) fail(Errc::invalid_argument, "{}: {} is not a type", action, static_cast<int>(type));
  if (shape.size() > kRank) {
    fail(Errc::unsupported, "{}: the shape {} has over {} dimensions", action, formats::format_shape(shape), kRank);
  }
  if (!formats::byte_size(size_of(type), shape)) {
    fail(Errc::invalid_argument, "{}: the shape {} would pass 8 EiB", action, formats::format_shape(shape));
  }
  std::vector<NodePtr> nodes;
  for (const Array& input : inputs) {
    if (input.node()->runtime != runtime)
      fail(Errc::invalid_argument, "{}: the arrays belong to different engines", action);
    nodes.push_back(input.node());
  }
  if (volume(pad(shape)) == 0) {
    nodes.clear();
    what = Constant{};
  }
  return Array(std::make_shared<Node>(runtime, type, std::move(shape), std::move(nodes), std::move(what)));
}

std::vector<NodePtr> list_nodes(std::span<const Array> arrays, bool (*is_end)(const Node&)) {
  std::vector<NodePtr> listed;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<NodePtr, std::size_t>> open;
  for (const Array& array : arrays) {
    if (seen.insert(array.node().get()).second) open.emplace_back(array.node(), 0);
    while (!open.empty()) {
      auto& [node, next] = open.back();
      if ((is_end != nullptr && is_end(*node)) || next == node->inputs.size()) {
        listed.push_back(std::move(node));
        open.pop_back();
      } else if (const NodePtr& input = node->inputs[next++]; seen.insert(input.get()).second) {
        open.emplace_back(input, 0);
      }
    }
  }
  return listed;
}

Array rearrange(const Array& array, std::array<std::uint8_t, kRank> from, std::size_t rank) {
  NodePtr input = array.node();
  if (const auto* const earlier = input->as<Rearrange>()) {
    for (std::uint8_t& axis : from) axis = earlier->from[axis];
    input = NodePtr(input->inputs.front());
  }
  Shape shape;
  for (std::size_t axis = kRank - rank; axis < kRank; ++axis) shape.push_back(input->extent[from[axis]]);
  Array result = make_array("transpose", input->type, shape, {Array(input)}, Rearrange{from});
  return shape == input->shape && result.node()->is_alias() ? Array(input) : result;
}

std::size_t padded_axis(const char* action, int axis, std::size_t rank) {
  const int count = static_cast<int>(rank);
  if (axis < -count || axis >= count)
    fail(Errc::invalid_argument, "{}: there is no axis {} in {} dimensions", action, axis, rank);
  return kRank - rank + (axis + count) % count;
}

void require_arithmetic(const char* action, const Array& array) {
  if (is_arithmetic(array.type())) return;
  fail(Errc::unsupported, "{}: there is no built-in arithmetic on {}; use a functor or a tile callback", action,
       to_string(array.type()));
}

void require_kernel(const char* action, const Array& array, bool compiled_for_gpu) {
  if (compiled_for_gpu || !array.node()->runtime->traits().needs_gpu_kernels) return;
  fail(Errc::unsupported, "{}: the engine has a GPU, so the functor must be in a file that nvcc compiles", action);
}

std::string describe(const Array& array) {
  if (array.shape() == Shape{kUnknownLength}) return fmt::format("{}[unknown]", to_string(array.type()));
  return fmt::format("{}{}", to_string(array.type()), formats::format_shape(array.shape()));
}

DType Array::type() const { return node_->type; }
const Shape& Array::shape() const { return node_->shape; }

Array Array::keep() const {
  if (node_->as<Keep>() != nullptr || node_->as<Constant>() != nullptr) return *this;
  // Beneath a transpose, a file's tiles can still be dropped and read again.
  if (const auto* const rearranged = node_->as<Rearrange>()) {
    return rearrange(Array(node_->inputs.front()).keep(), rearranged->from, shape().size());
  }
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  NodePtr keeper = node_->keeper.lock();
  if (!keeper) node_->keeper = keeper = make_array("keep", type(), shape(), {*this}, Keep{}).node();
  return Array(keeper);
}

}  // namespace headrace::flow
