#include "flow/graph/soundness.hpp"

#include <algorithm>

#include "flow/graph/promotion.hpp"
#include "flow/sizing.hpp"

namespace headrace::flow {
namespace {

template <class Enum>
bool is_up_to(Enum value, Enum last) {
  return static_cast<unsigned>(value) <= static_cast<unsigned>(last);
}

bool is_vector(const Node& node) { return node.extent[0] == 1 && node.extent[1] == 1; }
bool is_block(std::uint32_t block) { return block != 0 && block <= Sizing::kLongestBlock; }

class Check {
 public:
  explicit Check(const Node& node) : node_(node), count_(node.inputs.size()) {}

  bool operator()(const Source& /*what*/) const { return count_ == 0; }
  bool operator()(const Constant& /*what*/) const {
    return count_ == 0 && (is_arithmetic(node_.type) || node_.bytes() == 0);
  }
  bool operator()(const Callback& /*what*/) const { return false; }

  bool operator()(const Apply& what) const {
    const Op op = what.op;
    if (op > Op::convert || count_ != (op < Op::add || op == Op::convert ? 1 : 2) || !is_arithmetic(node_.type))
      return false;
    const bool broadcasts = all_inputs([&](const Node& each) {
      return is_arithmetic(each.type) && for_all_axes([&](std::size_t axis) {
               return each.extent[axis] == 1 || each.extent[axis] == node_.extent[axis];
             });
    });
    const DType type = input(0).type;
    if (!broadcasts || op == Op::convert) return broadcasts;
    if (op >= Op::sqrt && op <= Op::ceil && !is_float(type)) return false;
    const bool chooses = op == Op::keep_if || op == Op::keep_unless;
    return input(count_ - 1).type == (chooses ? DType::boolean : type) &&
           node_.type == (op >= Op::equal && op <= Op::less_equal ? DType::boolean : type);
  }

  bool operator()(const Map& what) const {
    const auto suits = [&](const NodePtr& each, DType type) {
      return each->type == type && each->extent == node_.extent;
    };
    return count_ != 0 && count_ <= kMostMapped && node_.type == what.functor.output &&
           std::equal(node_.inputs.begin(), node_.inputs.end(), what.functor.inputs.begin(), what.functor.inputs.end(),
                      suits);
  }

  bool operator()(const Rearrange& what) const {
    constexpr std::array<std::uint8_t, kRank> kAxes{0, 1, 2};
    return keeps_type() && std::is_permutation(what.from.begin(), what.from.end(), kAxes.begin()) &&
           for_all_axes([&](std::size_t axis) { return node_.extent[axis] == input(0).extent[what.from[axis]]; });
  }

  bool operator()(const Reduce& what) const {
    return count_ == 1 && is_arithmetic(node_.type) && is_arithmetic(input(0).type) && what.fold <= Fold::max &&
           what.first <= what.last && what.last < kRank && for_all_axes([&](std::size_t axis) {
             return node_.extent[axis] == (axis >= what.first && axis <= what.last ? 1 : input(0).extent[axis]);
           });
  }

  bool operator()(const Scan& what) const {
    return keeps_extent() && what.axis < kRank && is_arithmetic(input(0).type) &&
           node_.type == summed_type(input(0).type);
  }

  bool operator()(const Product& what) const {
    if (count_ != 2) return false;
    Extent a = input(0).extent;
    Extent b = input(1).extent;
    if (what.left_transposed) std::swap(a[1], a[2]);
    if (what.right_transposed) std::swap(b[1], b[2]);
    const DType type = input(0).type;
    return (is_float(type) || type == DType::int64) && input(1).type == type && node_.type == natural_type(type) &&
           a[2] == b[1] && (a[0] == b[0] || a[0] == 1 || b[0] == 1) &&
           node_.extent == Extent{std::max(a[0], b[0]), a[1], b[2]};
  }

  bool operator()(const Stencil& what) const {
    if (!keeps_extent() || !is_up_to(what.border.edge, Edge::constant) ||
        *std::max_element(what.halo.begin(), what.halo.end()) > kWidestHalo)
      return false;
    if (what.weights.empty())
      return what.functor.inputs == std::vector{input(0).type} && what.functor.output == node_.type;
    return keeps_type() && is_arithmetic(node_.type) &&
           what.weights.size() == volume(Size{2 * what.halo[0] + 1, 2 * what.halo[1] + 1, 2 * what.halo[2] + 1});
  }

  bool operator()(const Recut& what) const {
    return keeps_type() && node_.extent != input(0).extent && for_all_axes([&](std::size_t axis) {
             return what.start[axis] < input(0).extent[axis] &&
                    node_.extent[axis] <= input(0).extent[axis] - what.start[axis];
           });
  }

  bool operator()(const Keep& /*what*/) const {
    return keeps_type() && keeps_extent() && input(0).as<Keep>() == nullptr && input(0).as<Rearrange>() == nullptr;
  }

  bool operator()(const Blockwise& what) const {
    using Kind = Blockwise::Kind;
    if (what.kind > Kind::positions || what.fold > Fold::max || !is_block(what.block) || !is_vector(node_) ||
        !all_inputs(is_vector))
      return false;
    if (what.kind == Kind::positions) return count_ == 0 && node_.type == DType::int64;
    if (what.kind == Kind::heads) return keeps_extent() && is_arithmetic(input(0).type) && node_.type == DType::boolean;
    if (count_ != (what.summarises() ? 1 : 2)) return false;
    const std::uint64_t blocks = divide_up(input(count_ - 1).extent[2], what.block);
    const DType type = input(0).type;
    if (what.summarises()) {
      return node_.extent[2] == blocks &&
             (what.kind == Kind::reduce ? is_arithmetic(type) && node_.type == DType::int64 : node_.type == type);
    }
    if (what.notes->size() != blocks) return false;
    if (what.shrinks())
      return node_.type == type && (what.kind == Kind::select || (is_arithmetic(type) && type == wide_type(type))) &&
             counts_add_up(what);
    const bool typed = what.kind == Kind::take
                           ? node_.type == type && input(1).type == DType::int64
                           : node_.type == DType::int64 && is_arithmetic(type) && input(1).type == type;
    return typed && node_.extent == input(1).extent &&
           std::all_of(what.notes->begin(), what.notes->end(), [&](const Stretch& reach) {
             return reach.first <= reach.end && reach.end <= divide_up(input(0).extent[2], what.block);
           });
  }

  bool operator()(const Sorted& what) const {
    const auto alike = [&](const Node& each) { return each.extent == node_.extent; };
    if (count_ != 2 || !is_vector(node_) || !all_inputs(alike) || node_.type != input(0).type ||
        !is_arithmetic(input(1).type) || !is_block(what.block) || what.result_block > Sizing::kLongestBlock)
      return false;
    std::uint64_t total = 0;
    for (const SortWindow& window : *what.windows) {
      const std::vector<std::uint32_t>& blocks = window.blocks;
      if (blocks.empty() || std::adjacent_find(blocks.begin(), blocks.end(), std::greater_equal<>()) != blocks.end())
        return false;
      const std::uint64_t last = std::uint64_t{blocks.back()} * what.block;
      if (last >= node_.extent[2]) return false;
      const std::uint64_t length =
          (blocks.size() - 1) * what.block + std::min<std::uint64_t>(what.block, node_.extent[2] - last);
      if (length > 1 << 30 || window.count == 0 || std::uint64_t{window.skip} + window.count > length) return false;
      total += window.count;
    }
    return total == node_.extent[2];
  }

  bool operator()(const SparseProduct& what) const {
    if (count_ < 3 || count_ > 4 || !is_block(what.block) ||
        node_.extent != Extent{1, input(1).extent[2], input(0).extent[2]})
      return false;
    const DType type = node_.type;
    if ((type != DType::float32 && type != DType::float64 && type != DType::int64) || input(0).type != type ||
        input(0).extent[0] != 1 || !is_vector(input(1)) || !is_vector(input(2)) || input(1).type != DType::uint32 ||
        input(2).type != DType::uint32 ||
        (count_ == 4 && (input(3).type != type || input(3).extent != input(2).extent)))
      return false;
    const auto in_one_block = [&](std::uint64_t first, std::uint64_t count, const Node& vector) {
      return first <= vector.extent[2] && count <= vector.extent[2] - first && first % what.block + count <= what.block;
    };
    std::uint64_t rows = 0;
    for (const SparsePart& part : *what.parts) {
      const bool follows = part.rows != 0 && (part.first_row == rows || part.first_row + std::uint64_t{1} == rows);
      const bool reaches = part.entries == 0
                               ? part.columns.first == 0 && part.columns.end == 0
                               : part.columns.first < part.columns.end && part.columns.end <= input(0).extent[1];
      if (!follows || !reaches || !in_one_block(part.first_row, part.rows, input(1)) ||
          !in_one_block(part.first_entry, part.entries, input(2)))
        return false;
      rows = std::uint64_t{part.first_row} + part.rows;
    }
    return rows == node_.extent[1] && input(0).extent[1] <= UINT32_MAX;
  }

 private:
  [[nodiscard]] const Node& input(std::size_t index) const { return *node_.inputs[index]; }
  [[nodiscard]] bool keeps_type() const { return count_ == 1 && input(0).type == node_.type; }
  [[nodiscard]] bool keeps_extent() const { return count_ == 1 && input(0).extent == node_.extent; }

  template <class Holds>
  [[nodiscard]] bool all_inputs(const Holds& holds) const {
    return std::all_of(node_.inputs.begin(), node_.inputs.end(), [&](const NodePtr& each) { return holds(*each); });
  }
  template <class Holds>
  [[nodiscard]] static bool for_all_axes(const Holds& holds) {
    return holds(0) && holds(1) && holds(2);
  }

  [[nodiscard]] bool counts_add_up(const Blockwise& what) const {
    std::uint64_t total = 0;
    std::uint64_t left = input(1).extent[2];
    for (const Stretch& note : *what.notes) {
      if (note.first > (total != 0 ? 1 : 0) || note.first > note.end ||
          note.end > std::min<std::uint64_t>(left, what.block))
        return false;
      total += note.end - note.first;
      left -= what.block;
    }
    return total == node_.extent[2] && input(1).type == DType::boolean && input(0).extent == input(1).extent;
  }

  const Node& node_;
  const std::size_t count_;
};

}  // namespace

bool is_sound(const Node& node) {
  return std::none_of(node.inputs.begin(), node.inputs.end(),
                      [](const NodePtr& input) { return input->bytes() == 0; }) &&
         std::visit(Check(node), node.what);
}

}  // namespace headrace::flow
