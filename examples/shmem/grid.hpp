#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif

// A grid that wraps around along every axis, as a stack of layers. A layer holds the first value of each of its cells,
// then the second of each, and so on. An array of n layers has them at 1 to n, between two halos.
struct Shape {
  HOST_DEVICE int cells() const { return rows * columns; }
  HOST_DEVICE std::ptrdiff_t index(int layer, int value = 0, int cell = 0) const {
    return (std::ptrdiff_t{layer} * values + value) * cells() + cell;
  }
  std::size_t array_size(int own_layers) const { return index(own_layers + 2); }

  // A plane wave with one period along each axis. `layer` counts as in an array of the whole grid.
  HOST_DEVICE double wave(int layer, int cell) const {
    const double z = layer % layers;
    const int y = cell / columns;
    const int x = cell % columns;
    return std::sin(2 * std::numbers::pi * (z / layers + 1.0 * y / rows + 1.0 * x / columns));
  }

  int layers = 1, rows = 1, columns = 1, values = 1;
};

// `position` is at most one step outside [0, size).
HOST_DEVICE inline int wrap(int position, int size) {
  if (position < 0) return size - 1;
  return position == size ? 0 : position;
}

// What a kernel works on. It is called for every cell of `count` layers, in any order.
struct Pass {
  HOST_DEVICE int layer(int n) const { return first + n * stride; }

  Shape shape;
  const double* from = nullptr;
  double* to = nullptr;
  int first = 1, count = 0, stride = 1;
  int origin = 0;  // The layers of the whole grid that lie below those of these arrays.
};

// Sets `*differs` if any bit of `from` is unlike that of `to`.
struct Compare {
  HOST_DEVICE void operator()(const Pass& pass, int layer, int cell) const {
    for (int value = 0; value < pass.shape.values; ++value) {
      const std::ptrdiff_t n = pass.shape.index(layer, value, cell);
      if (std::bit_cast<std::uint64_t>(pass.from[n]) != std::bit_cast<std::uint64_t>(pass.to[n])) *differs = 1;
    }
  }

  double* differs;
};
