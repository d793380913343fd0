#pragma once

#include "flow/lower/items.hpp"
#include "flow/sizing.hpp"

namespace headrace::flow {

// Gives the items with their grids and axes. Axes that an operator pairs are cut alike, so each task finds its operands
// in whole tiles. Kept arrays have their way where they can; the others get a grid that is not their own.
//
// Nothing here depends on the scheduler, or on where any tile is.
Items cut_into_tiles(std::span<const Array> outputs, const Sizing& sizing);

}  // namespace headrace::flow
