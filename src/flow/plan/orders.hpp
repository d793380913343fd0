#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "flow/plan/shares.hpp"
#include "flow/plan/task_graph.hpp"

// The orders that the `planned` scheduler tries.
namespace headrace::flow {

struct Recipe {
  enum class Kind : std::uint8_t {
    sweep,        // In passes over the tiles, each taking a tile through all the stages that it can.
    depth_first,  // Each result in turn, with whatever it needs.
    submitted,    // Each stage in turn.
  };

  Kind kind = Kind::sweep;
  // Every pass that is longer than this turns back where it ended, since that is what memory holds.
  std::uint64_t turning_bytes = 0;
  bool backwards_first = false;
  // Stages run in the first pass that they can, even if only a later one needs them.
  bool hasty = false;
  // Memory for the stencils that one pass skews in time, and for a product's block. 0 sets no limit, and no block.
  std::uint64_t band_bytes = 0;
  std::uint64_t block_bytes = 0;
  // The terms that each tile of a block takes in at a time. With more, tiles are finished and leave one by one.
  std::uint32_t terms = 1;
  // In a sweep, each device has its own stretch of the tiles.
  bool shared_out = true;

  // For people.
  [[nodiscard]] std::string describe(const TaskGraph& graph) const;
};

struct Order {
  std::vector<TaskId> tasks;  // Each once, after its producers.
  // By task: its device, or kNone for wherever suits it then. Empty if that is so for all.
  std::vector<std::uint32_t> owners;
};

Order make_order(const TaskGraph& graph, const Recipe& recipe, const Shares& shares);

}  // namespace headrace::flow
