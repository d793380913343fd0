#pragma once

#include <algorithm>

#include "problem.hpp"

enum Side { lower, upper };
constexpr std::array<Side, 2> kSides{lower, upper};
constexpr Side opposite(Side side) { return side == lower ? upper : lower; }

// One rank's layers. The ranks form a ring, so each has two faces, even where both look at the same neighbour.
struct Slab {
  int layers() const { return shape.layers / ranks + (rank < shape.layers % ranks ? 1 : 0); }
  int origin() const { return shape.layers / ranks * rank + std::min(rank, shape.layers % ranks); }
  Slab of(int other_rank) const { return {problem, shape, other_rank, ranks}; }
  Slab neighbour(Side side) const { return of(wrap(side == lower ? rank - 1 : rank + 1, ranks)); }

  // These count doubles. Rank 0 has the largest array.
  std::size_t array_size() const { return shape.array_size(layers()); }
  std::size_t face_size() const { return shape.index(0, problem.crossing); }
  // Where the array has what the neighbour on `side` needs, and where it takes what that neighbour sends.
  std::ptrdiff_t face(Side side) const {
    return shape.index(side == lower ? 1 : layers(), problem.first_crossing[side]);
  }
  std::ptrdiff_t halo(Side side) const {
    return shape.index(side == lower ? 0 : layers() + 1, problem.first_crossing[opposite(side)]);
  }

  const Problem& problem;
  Shape shape;
  int rank, ranks;
};
