#pragma once

#include <vector>

#include "flow/lower/builder.hpp"

namespace headrace::flow {

// Some consecutive positions of a result, whose borders follow from the data and not from the result's tiles.
struct Piece {
  ValueId value;
  std::uint64_t first;
  std::uint32_t count;
};

// Makes an item's tiles from pieces that cover them, in their order. One that begins at the last position of the piece
// before is folded into that. For a vector there is one list. For a matrix the positions are rows, and there is a list
// for each column of tiles.
void assemble(Builder& builder, ItemId id, std::size_t axis, const std::vector<std::vector<Piece>>& lists, Fold fold);

// Of a stage that makes the pieces. No stage can pull those of a single tile along, so then it must lead.
inline bool must_lead(const Item& item) { return item.grid.count() == 1; }

}  // namespace headrace::flow
