#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "flow/graph/node.hpp"
#include "flow/sizing.hpp"

namespace headrace::flow {

using ItemId = std::uint32_t;

// A node, and what one run decides about it.
struct Item {
  NodePtr node;
  std::vector<ItemId> inputs;
  bool wanted = false;  // It is an output.
  // The item whose tasks compute it: itself, or the last of a fused chain. kNone for a constant that needs no tiles.
  ItemId host = kNone;

  // The length that its tiles must have along the last axis, or else that which would save a recut. 0 for any.
  std::uint32_t block = 0;
  std::uint32_t wished_block = 0;
  Grid grid;
  // As in Stage.
  std::array<std::uint32_t, kRank> axes{kNone, kNone, kNone};

  [[nodiscard]] const Kept* kept() const {
    return node->as<Keep>() != nullptr ? node->as<Keep>()->kept.get() : nullptr;
  }
  // It has the elements of its input, in the same order.
  [[nodiscard]] bool repeats_input() const {
    return node->is_alias() || (node->as<Recut>() != nullptr && node->inputs.empty());
  }
  // Its tiles come from outside the run.
  [[nodiscard]] bool is_leaf() const { return node->as<Source>() != nullptr || kept() != nullptr; }
};

struct Items {
  // Fuses element-wise steps, but leaves the grids and axes. Callbacks that need whole axes may be set `apart`, between
  // recuts, so that their tiles need suit nothing else. Operators on blocks always are.
  Items(std::span<const Array> outputs, const Sizing& sizing, bool apart);

  // Beyond any that repeat their input.
  [[nodiscard]] ItemId origin(ItemId id) const {
    while (all[id].repeats_input()) id = all[id].inputs.front();
    return id;
  }

  std::vector<Item> all;  // Each after its inputs.
  std::vector<ItemId> of_outputs;
};

}  // namespace headrace::flow
