#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "flow/graph/node.hpp"

namespace headrace::flow {

using ItemId = std::uint32_t;

// A node, and what one run decides about it.
struct Item {
  NodePtr node;
  std::vector<ItemId> inputs;
  bool wanted = false;  // It is an output.
  // The item whose tasks compute it: itself, or the last of a fused chain. kNone for a constant that needs no tiles.
  ItemId host = kNone;

  Grid grid;
  // As in Stage.
  std::array<std::uint32_t, kRank> axes{kNone, kNone, kNone};

  [[nodiscard]] const Kept* kept() const {
    return node->as<Keep>() != nullptr ? node->as<Keep>()->kept.get() : nullptr;
  }
  // Its tiles come from outside the run.
  [[nodiscard]] bool is_leaf() const { return node->as<Source>() != nullptr || kept() != nullptr; }
};

struct Items {
  // Fuses element-wise steps, but leaves the grids and axes. Callbacks that need whole axes may be set `apart`, between
  // recuts, so that their tiles need suit nothing else.
  Items(std::span<const Output> outputs, bool apart);

  // Beyond any aliases.
  [[nodiscard]] ItemId origin(ItemId id) const {
    while (all[id].node->is_alias()) id = all[id].inputs.front();
    return id;
  }

  std::vector<Item> all;  // Each after its inputs.
  std::vector<ItemId> of_outputs;
};

}  // namespace headrace::flow
