#include "flow/lower/tiling.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "flow/kernels/kernels.hpp"

namespace headrace::flow {
namespace {

// Which axes of the items belong together.
class Forest {
 public:
  explicit Forest(std::size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  std::uint32_t root(std::uint32_t axis) {
    while (parents_[axis] != axis) axis = parents_[axis] = parents_[parents_[axis]];
    return axis;
  }
  void join(std::uint32_t a, std::uint32_t b) { parents_[root(a)] = root(b); }

 private:
  std::vector<std::uint32_t> parents_;
};

// Axes of any arrays that must be cut alike.
struct Cut {
  std::uint64_t length = 1;
  std::uint64_t tile = 1;
  std::uint64_t halo = 0;
  // The fewest bytes between its elements in a large array. Cutting it leaves runs of this times the tile.
  std::uint64_t stride = UINT64_MAX;
  bool of_product = false;
  bool whole = false;
  bool fixed = false;
};

// Lengths go down in eight steps to each halving, so that they stay multiples of a large power of two.
std::uint64_t step_below(std::uint64_t length) { return std::max<std::uint64_t>(std::bit_floor(length - 1) / 8, 1); }

class Tiler {
 public:
  Tiler(Items& items, const Sizing& sizing)
      : items_(items), cuts_(items.all.size() * kRank), alike_(cuts_.size()), abreast_(cuts_.size()) {
    for (ItemId id = 0; id < items.all.size(); ++id) {
      pair_axes(id);
      if (items.all[id].host != kNone && node(id).bytes() != 0) arrays_.push_back(id);
    }
    std::stable_sort(arrays_.begin(), arrays_.end(),
                     [&](ItemId a, ItemId b) { return node(a).bytes() > node(b).bytes(); });
    for (std::uint32_t axis = 0; axis < cuts_.size(); ++axis) roots_.push_back(alike_.root(axis));
    const std::uint64_t stated = sizing.tile_size;
    if (arrays_.empty()) return;
    limit_ = stated != 0 ? stated : choose_limit(sizing, false);
    for (const ItemId id : arrays_) note_needs(id);
    const bool products = std::any_of(cuts_.begin(), cuts_.end(), [](const Cut& cut) { return cut.of_product; });
    if (stated == 0 && products) limit_ = choose_limit(sizing, true);
    tolerated_ = stated != 0 ? stated : std::max(limit_, sizing.share(Sizing::kFewTiles));
    for (const ItemId id : arrays_) {
      if (items.all[id].block != 0) fix(id, items.all[id].block);
    }
  }

  // Gives how many times too large the largest tile is.
  double run() {
    const std::vector<Cut> free = solve(cuts_);
    std::vector<Cut> chosen = free;
    for (const ItemId id : arrays_) {
      if (items_.all[id].kept() != nullptr) respect_kept(id, free, chosen);
    }
    if (grant_wishes()) chosen = solve(cuts_);
    std::vector<std::uint32_t> numbers(cuts_.size(), kNone);
    std::uint32_t count = 0;
    double excess = 0;
    for (const ItemId id : arrays_) {
      Item& item = items_.all[id];
      item.grid = {node(id).extent, tile_of(id, chosen)};
      excess = std::max(excess, static_cast<double>(tile_bytes(id, chosen)) / tolerated_);
      for (std::size_t axis = 0; axis < kRank; ++axis) {
        if (item.grid.counts()[axis] == 1) continue;
        std::uint32_t& number = numbers[abreast_.root(id * kRank + axis)];
        item.axes[axis] = number = number == kNone ? count++ : number;
      }
    }
    return excess;
  }

 private:
  [[nodiscard]] const Node& node(ItemId id) const { return *items_.all[id].node; }
  [[nodiscard]] std::uint32_t cut_of(ItemId id, std::size_t axis) const { return roots_[id * kRank + axis]; }
  [[nodiscard]] bool is_large(ItemId id) const { return node(id).bytes() >= node(arrays_.front()).bytes() / 16; }

  [[nodiscard]] Extent tile_of(ItemId id, const std::vector<Cut>& cuts) const {
    return {cuts[cut_of(id, 0)].tile, cuts[cut_of(id, 1)].tile, cuts[cut_of(id, 2)].tile};
  }
  [[nodiscard]] std::uint64_t tile_bytes(ItemId id, const std::vector<Cut>& cuts) const {
    return volume(tile_of(id, cuts)) * size_of(node(id).type);
  }

  void keep_abreast(ItemId a, std::size_t axis_a, ItemId b, std::size_t axis_b) {
    abreast_.join(a * kRank + axis_a, b * kRank + axis_b);
  }

  void pair(ItemId a, std::size_t axis_a, ItemId b, std::size_t axis_b) {
    if (node(a).extent[axis_a] == 1 || node(b).extent[axis_b] == 1) return;
    alike_.join(a * kRank + axis_a, b * kRank + axis_b);
    keep_abreast(a, axis_a, b, axis_b);
  }

  void pair_axes(ItemId id) {
    const std::vector<ItemId>& inputs = items_.all[id].inputs;
    if (node(id).as<SparseProduct>() != nullptr) {
      for (const ItemId input : std::span(inputs).subspan(1)) keep_abreast(id, 1, input, 2);
      return pair(id, 2, inputs[0], 2);
    }
    if (node(id).as<Blockwise>() != nullptr || node(id).as<Sorted>() != nullptr) {
      for (const ItemId input : inputs) keep_abreast(id, 2, input, 2);
      return;
    }
    if (node(id).as<Recut>() != nullptr) {
      const bool of_blocks = items_.all[id].block != 0 || items_.all[inputs[0]].block != 0;
      if (of_blocks) keep_abreast(id, node(id).extent[1] > 1 ? 1 : 2, inputs[0], node(id).extent[1] > 1 ? 1 : 2);
      // A slice is cut as its input is, along the axes that it leaves whole.
      for (std::size_t axis = 0; axis < kRank && node(id).extent != node(inputs[0]).extent; ++axis) {
        if (node(id).extent[axis] == node(inputs[0]).extent[axis]) pair(id, axis, inputs[0], axis);
      }
      return;
    }
    if (const auto* const product = node(id).as<Product>()) {
      const std::size_t rows = product->left_transposed ? 2 : 1;
      const std::size_t columns = product->right_transposed ? 1 : 2;
      for (const ItemId input : inputs) pair(id, 0, input, 0);
      pair(id, 1, inputs[0], rows);
      pair(id, 2, inputs[1], columns);
      return pair(inputs[0], 3 - rows, inputs[1], 3 - columns);
    }
    const auto* const rearranged = node(id).as<Rearrange>();
    const auto* const callback = node(id).as<Callback>();
    for (const ItemId input : inputs) {
      for (std::size_t axis = 0; axis < kRank; ++axis) {
        if (callback == nullptr || !callback->whole[axis])
          pair(id, axis, input, rearranged != nullptr ? rearranged->from[axis] : axis);
      }
    }
  }

  [[nodiscard]] std::uint64_t choose_limit(const Sizing& sizing, bool products) const {
    const bool stays = std::any_of(arrays_.begin(), arrays_.end(),
                                   [&](ItemId id) { return node(id).as<Keep>() != nullptr && is_large(id); });
    const std::uint64_t largest = node(arrays_.front()).bytes();
    const bool roomy = stays && largest <= sizing.device_memory / 4;
    const std::uint64_t share = sizing.share(products || roomy ? Sizing::kFewTiles : Sizing::kManyTiles);
    return stays ? share : std::min(share, sizing.part_of(largest, Sizing::kTilesInArray / (products ? 4 : 1)));
  }

  void fix(ItemId id, std::uint64_t block) {
    Cut& cut = cuts_[cut_of(id, 2)];
    cut.tile = std::min(block, cut.length);
    cut.fixed = true;
  }

  // Cuts vectors as the operators on blocks will want them, where no other operator or array minds. False if there are
  // none.
  bool grant_wishes() {
    std::vector<std::uint64_t> thickest(cuts_.size());
    for (const ItemId id : arrays_) {
      for (std::size_t axis = 0; axis < kRank; ++axis) {
        std::uint64_t& bytes = thickest[cut_of(id, axis)];
        bytes = std::max(bytes, node(id).bytes() / node(id).extent[axis]);
      }
    }
    bool granted = false;
    for (const ItemId id : arrays_) {
      const std::uint64_t block = items_.all[id].wished_block;
      const Cut& cut = cuts_[cut_of(id, 2)];
      if (block == 0 || cut.fixed || cut.whole || cut.of_product || cut.halo > block ||
          thickest[cut_of(id, 2)] > sizeof(Sixteen))
        continue;
      fix(id, block);
      granted = true;
    }
    return granted;
  }

  void note_needs(ItemId id) {
    const Item& item = items_.all[id];
    const auto matrix_bytes = [&](ItemId each) { return node(each).bytes() / node(each).extent[0]; };
    // Large matrices are cut into squares. If one fits in a tile, the others' tiles may be oblong, and beside a vector
    // they are slabs.
    const bool square = node(id).as<Product>() != nullptr && std::min({matrix_bytes(id), matrix_bytes(item.inputs[0]),
                                                                       matrix_bytes(item.inputs[1])}) > limit_;
    const auto is_matrix = [&](ItemId each) { return node(each).extent[1] > 1 && node(each).extent[2] > 1; };
    const bool oblong = node(id).as<Product>() != nullptr && is_matrix(item.inputs[0]) && is_matrix(item.inputs[1]);
    for (std::size_t axis = 0; axis < kRank; ++axis) {
      Cut& cut = cuts_[cut_of(id, axis)];
      cut.tile = cut.length = node(id).extent[axis];
      if (is_large(id)) cut.stride = std::min(cut.stride, strides_of(node(id).extent)[axis] * size_of(node(id).type));
      if (const auto* const stencil = node(id).as<Stencil>())
        cut.halo = std::max<std::uint64_t>(cut.halo, stencil->halo[axis]);
      const bool whole = node(id).as<Callback>() != nullptr && node(id).as<Callback>()->whole[axis];
      if (whole) cut.whole = true;
      for (const ItemId input : item.inputs) {
        if (whole) cuts_[cut_of(input, axis)].whole = true;
        if (square && axis != 0) cuts_[cut_of(input, axis)].of_product = true;
        std::uint64_t& stride = cuts_[cut_of(input, axis)].stride;
        if (oblong && axis != 0) stride = std::min<std::uint64_t>(stride, 4 * size_of(node(input).type));
      }
    }
  }

  // Shortens the axis that leaves the longest runs, until each array's tile is within the limit.
  [[nodiscard]] std::vector<Cut> solve(std::vector<Cut> cuts) const {
    const auto shorter = [](const Cut& cut) { return (cut.tile - 1) / step_below(cut.tile) * step_below(cut.tile); };
    // A tile that is thin beside its halo would be mostly faces.
    const auto merit = [&](const Cut& cut) {
      const bool possible = !cut.whole && !cut.fixed && cut.tile > 1 && shorter(cut) >= cut.halo;
      const bool thick = possible && shorter(cut) >= 8 * cut.halo;
      const double run = static_cast<double>(cut.tile) * (cut.of_product ? 1 : cut.stride);
      return std::tuple(possible, thick, thick ? run : static_cast<double>(cut.tile) / (cut.halo + 1));
    };
    for (const ItemId id : arrays_) {
      while (tile_bytes(id, cuts) > limit_) {
        Cut* best = &cuts[cut_of(id, 0)];
        for (std::size_t axis = 1; axis < kRank; ++axis) {
          if (Cut& other = cuts[cut_of(id, axis)]; merit(other) > merit(*best)) best = &other;
        }
        if (!std::get<0>(merit(*best))) break;
        best->tile = shorter(*best);
      }
    }
    grow_back(cuts);
    // As many tiles, of more equal lengths. But BLAS is faster with round ones.
    for (Cut& cut : cuts) {
      if (cut.fixed || cut.of_product || cut.tile == cut.length) continue;
      const std::uint64_t even = divide_up(cut.length, divide_up(cut.length, cut.tile));
      cut.tile = std::min(cut.tile,
                          std::max(cut.halo, round_up(even, std::min<std::uint64_t>(step_below(cut.tile + 1), 256))));
    }
    return cuts;
  }

  // An axis that was cut for one array may have room again, now that another has been cut for the next.
  void grow_back(std::vector<Cut>& cuts) const {
    std::map<std::uint32_t, std::vector<ItemId>> users;
    for (const ItemId id : arrays_) {
      for (std::size_t axis = 0; axis < kRank; ++axis) {
        if (const Cut& cut = cuts[cut_of(id, axis)]; !cut.fixed && cut.tile < cut.length)
          users[cut_of(id, axis)].push_back(id);
      }
    }
    for (const auto& [index, arrays] : users) {
      for (Cut& cut = cuts[index]; cut.tile < cut.length;) {
        const std::uint64_t before = std::exchange(cut.tile, std::min(2 * cut.tile, cut.length));
        if (std::all_of(arrays.begin(), arrays.end(), [&](ItemId id) { return tile_bytes(id, cuts) <= limit_; }))
          continue;
        cut.tile = before;
        break;
      }
    }
  }

  void respect_kept(ItemId id, const std::vector<Cut>& free, std::vector<Cut>& chosen) {
    const Extent& own = items_.all[id].kept()->grid.tile();
    std::vector<Cut> fixed = cuts_;
    for (std::size_t axis = 0; axis < kRank; ++axis) {
      Cut& cut = fixed[cut_of(id, axis)];
      const bool too_thin =
          cut.whole || own[axis] < cut.halo || (cut.of_product && 4 * own[axis] < free[cut_of(id, axis)].tile);
      if ((cut.fixed && cut.tile != own[axis]) || (own[axis] < cut.length && too_thin)) return;
      cut.tile = own[axis];
      cut.fixed = true;
    }
    if (tile_of(id, chosen) != own) {
      // A small array is soon cut anew, and should not dictate to large ones.
      if (!is_large(id)) return;
      std::vector<Cut> solved = solve(fixed);
      for (const ItemId other : arrays_) {
        if (tile_bytes(other, solved) > std::max(tolerated_, tile_bytes(other, free))) return;
      }
      chosen = std::move(solved);
    }
    cuts_ = std::move(fixed);
  }

  Items& items_;
  std::vector<Cut> cuts_;  // At the roots of the axes that are alike.
  Forest alike_;
  Forest abreast_;  // Those, and the ones that a pass should advance along together.
  std::vector<std::uint32_t> roots_;
  std::vector<ItemId> arrays_;  // Those that have tiles, largest first.
  std::uint64_t limit_ = 0;
  std::uint64_t tolerated_ = 0;  // For the sake of a kept array.
};

void check_tile(const Item& item) {
  double elements = 1;
  const auto* const stencil = item.node->as<Stencil>();
  for (std::size_t axis = 0; axis < kRank; ++axis)
    elements *= item.grid.tile()[axis] + (stencil != nullptr ? 2.0 * stencil->halo[axis] : 0);
  if (elements <= 1 << 30) return;
  fail(Errc::unsupported, "a tile of {} would have {:.0f} elements, with any halo, and the most is 2^30",
       describe(Array(item.node)), elements);
}

}  // namespace

Items cut_into_tiles(std::span<const Array> outputs, const Sizing& sizing) {
  Items items(outputs, sizing, false);
  // Callbacks that want whole rows and whole columns of one array would leave it in one piece.
  if (const double excess = Tiler(items, sizing).run(); excess > 2) {
    Items apart(outputs, sizing, true);
    if (apart.all.size() != items.all.size() && 2 * Tiler(apart, sizing).run() < excess) items = std::move(apart);
  }
  std::for_each(items.all.begin(), items.all.end(), check_tile);
  return items;
}

}  // namespace headrace::flow
