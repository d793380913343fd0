#pragma once

#include "grid.hpp"

// The nine-point stencil of SHOC's Stencil2D. A layer is one row of the matrix.
namespace stencil2d {

// They add up to 1, so that no number of steps overflows.
constexpr double kCenter = 0.2;
constexpr double kCardinal = 0.15;
constexpr double kDiagonal = 0.05;

struct Start {
  HOST_DEVICE void operator()(const Pass& pass, int row, int column) const {
    pass.to[pass.shape.index(row, 0, column)] = 1 + pass.shape.wave(pass.origin + row, column);
  }
};

struct Step {
  HOST_DEVICE void operator()(const Pass& pass, int row, int column) const {
    const int columns = pass.shape.columns;
    const double* here = pass.from + pass.shape.index(row);
    const double* below = here - columns;
    const double* above = here + columns;
    const int left = wrap(column - 1, columns);
    const int right = wrap(column + 1, columns);
    const double cardinal = below[column] + above[column] + here[left] + here[right];
    const double diagonal = below[left] + below[right] + above[left] + above[right];
    pass.to[pass.shape.index(row, 0, column)] = kCenter * here[column] + kCardinal * cardinal + kDiagonal * diagonal;
  }
};

}  // namespace stencil2d
