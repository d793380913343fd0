#pragma once

#include "flow/lower/items.hpp"
#include "flow/plan/machine.hpp"

namespace headrace::flow {

// Gives the items with their grids and axes. Axes that an operator pairs are cut alike, so each task finds its operands
// in whole tiles. Kept arrays have their way where they can; the others get a grid that is not their own.
//
// Nothing here depends on the scheduler, or on where any tile is.
Items cut_into_tiles(std::span<const Output> outputs, const Machine& machine, std::uint64_t stated_tile_bytes);

}  // namespace headrace::flow
