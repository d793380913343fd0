#pragma once

#include <array>
#include <vector>

#include "stream.hpp"

// One cell's mass, which starts at 1 on average, and its part in the wave, which starts as Shape::wave.
struct Reading {
  double mass, wave;
};

// All that sets one application apart from the other.
struct Problem {
  struct Axis {
    const char* name;
    int Shape::*size;
  };

  const char* name;
  std::vector<Axis> axes;             // As on the command line. The ranks share out the first.
  int values;                         // In each cell.
  int crossing;                       // How many of them, in a row, the next layer reads.
  std::array<int, 2> first_crossing;  // For the layer below, and for the layer above.
  Kernel start, step;
  Reading (*read)(const Shape& shape, const double* grid, int layer, int cell);
  // The share of the wave that theory leaves.
  double (*decay)(const Shape& shape, int steps);
};
