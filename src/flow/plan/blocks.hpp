#pragma once

#include <vector>

#include "flow/plan/orders.hpp"

namespace headrace::flow {

// The tasks of some rows and columns of a product. A block of the result's tiles stays in memory while the operands
// stream past, and the blocks are those that need the fewest operands.
std::vector<TaskId> list_in_blocks(const TaskGraph& graph, const Stage& stage, Shares::Range rows,
                                   Shares::Range columns, const Recipe& recipe);

}  // namespace headrace::flow
