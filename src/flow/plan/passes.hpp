#pragma once

#include <cstdint>
#include <vector>

#include "flow/plan/orders.hpp"

namespace headrace::flow {

// Sorts stages into passes over the data. A new one begins after a barrier, at a blocked or sparse product, and where
// one more stencil would not fit in memory.
struct Passes {
  struct Pass {
    // The stages that set its pace. The others run when one of these needs them.
    std::vector<StageId> leaders;
    bool backwards = false;
  };

  Passes(const TaskGraph& graph, const Recipe& recipe);

  std::vector<Pass> all;
  std::vector<std::uint32_t> of_stage;  // The first in which it can run.
};

// Roughly, the size of the largest array that a stage goes through.
std::uint64_t bytes_swept(const TaskGraph& graph, const Stage& stage);

}  // namespace headrace::flow
