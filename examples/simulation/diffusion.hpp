#pragma once

#include <shmemx.h>

#include <cstddef>

// One step of heat diffusion on a band of rows. Both grids have a halo row before the band and one after it.
struct Diffusion {
  // Calls for all cells of the band may run in any order.
  constexpr void operator()(std::size_t cell) const {
    const std::size_t column = cell % columns;
    const double* row = from + columns + (cell - column);
    const double around = (row - columns)[column] + (row + columns)[column] + row[(column + columns - 1) % columns] +
                          row[(column + 1) % columns];
    // These products are exact, so every processor gives the same bits.
    to[columns + cell] = 0.5 * row[column] + 0.125 * around;
  }

  const double* from;
  double* to;
  std::size_t rows, columns;
};

// Without CUDA, nothing calls these.
shmemx_stream_t create_cuda_stream();
void launch(const Diffusion& step, shmemx_stream_t stream);
