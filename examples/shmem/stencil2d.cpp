// Stencil2D smooths a wave on a matrix, of which each rank has a band of rows.
//
//   mpirun -n 2 stencil2d ROWS COLUMNS [OPTIONS]

#include "driver.hpp"

namespace {

// The wave is an eigenvector of the stencil.
double decay(const Shape& shape, int steps) {
  using namespace stencil2d;
  const double down = std::cos(2 * std::numbers::pi / shape.layers);
  const double across = std::cos(2 * std::numbers::pi / shape.columns);
  return std::pow(kCenter + 2 * kCardinal * (down + across) + 4 * kDiagonal * down * across, steps);
}

Reading read(const Shape& shape, const double* grid, int row, int column) {
  const double value = grid[shape.index(row, 0, column)];
  return {.mass = value, .wave = value - 1};
}

}  // namespace

int main(int argc, char** argv) {
  const Problem problem{.name = "stencil2d",
                        .axes = {{"ROWS", &Shape::layers}, {"COLUMNS", &Shape::columns}},
                        .values = 1,
                        .crossing = 1,
                        .first_crossing = {0, 0},
                        .start = stencil2d::Start{},
                        .step = stencil2d::Step{},
                        .read = read,
                        .decay = decay};
  return drive(problem, argc, argv);
}
