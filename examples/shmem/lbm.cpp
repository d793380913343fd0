// A lattice Boltzmann solver follows a shear wave as viscosity damps it. Each rank has a slab of planes.
//
//   mpirun -n 2 lbm PLANES ROWS COLUMNS [OPTIONS]

#include "driver.hpp"

namespace {

using namespace lbm;

// By the Navier-Stokes equations, which the lattice approaches as the wave grows longer.
double decay(const Shape& shape, int steps) {
  const double viscosity = (kRelaxationTime - 0.5) / 3;
  const Vector k = Vector{1.0 / shape.columns, 1.0 / shape.rows, 1.0 / shape.layers} * (2 * std::numbers::pi);
  return std::exp(-viscosity * k.dot(k) * steps);
}

Reading read(const Shape& shape, const double* grid, int z, int cell) {
  Populations f;
  for (int q = 0; q < kPopulations; ++q) f[q] = grid[shape.index(z, q, cell)];
  const Fluid fluid = Fluid::of(f);
  return {.mass = fluid.density, .wave = fluid.u.dot(shear_direction(shape)) / kWaveSpeed};
}

}  // namespace

int main(int argc, char** argv) {
  const Problem problem{.name = "lbm",
                        .axes = {{"PLANES", &Shape::layers}, {"ROWS", &Shape::rows}, {"COLUMNS", &Shape::columns}},
                        .values = kPopulations,
                        .crossing = kCrossing,
                        .first_crossing = {0, kCrossing},
                        .start = Start{},
                        .step = Step{},
                        .read = read,
                        .decay = decay};
  return drive(problem, argc, argv);
}
