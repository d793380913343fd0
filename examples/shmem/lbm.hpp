#pragma once

#include <array>

#include "grid.hpp"

// The lattice Boltzmann method with 19 velocities (D3Q19) and one relaxation time (BGK), in lattice units. A layer is
// a plane of constant z, and a cell's values are its populations after the collision.
namespace lbm {

constexpr int kPopulations = 19;
// The five that move down come first and the five that move up next, so each face is one run of memory.
constexpr int kCrossing = 5;
constexpr double kRelaxationTime = 0.8;
constexpr double kWaveSpeed = 0.01;

using Populations = std::array<double, kPopulations>;

struct Velocity {
  int x, y, z;
};

HOST_DEVICE inline Velocity velocity(int q) {
  static constexpr std::array<Velocity, kPopulations> kVelocities{{
      {0, 0, -1}, {1, 0, -1}, {-1, 0, -1}, {0, 1, -1},  {0, -1, -1},  //
      {0, 0, 1},  {1, 0, 1},  {-1, 0, 1},  {0, 1, 1},   {0, -1, 1},   //
      {0, 0, 0},  {1, 0, 0},  {-1, 0, 0},  {0, 1, 0},   {0, -1, 0},   //
      {1, 1, 0},  {1, -1, 0}, {-1, 1, 0},  {-1, -1, 0},
  }};
  return kVelocities[q];
}

struct Vector {
  HOST_DEVICE double dot(const Vector& other) const { return x * other.x + y * other.y + z * other.z; }
  HOST_DEVICE Vector operator*(double factor) const { return {x * factor, y * factor, z * factor}; }

  double x, y, z;
};

struct Fluid {
  HOST_DEVICE static Fluid of(const Populations& f) {
    double density = 0;
    Vector momentum{};
    for (int q = 0; q < kPopulations; ++q) {
      const Velocity c = velocity(q);
      density += f[q];
      momentum = {momentum.x + c.x * f[q], momentum.y + c.y * f[q], momentum.z + c.z * f[q]};
    }
    return {density, momentum * (1 / density)};
  }

  HOST_DEVICE double equilibrium(int q) const {
    const Velocity c = velocity(q);
    const int square = c.x * c.x + c.y * c.y + c.z * c.z;
    const double weight = square == 0 ? 1.0 / 3 : 1.0 / (18 * square);
    const double along = c.x * u.x + c.y * u.y + c.z * u.z;
    return weight * density * (1 + 3 * along + 4.5 * along * along - 1.5 * u.dot(u));
  }

  double density;
  Vector u;
};

// A unit vector at right angles to the wave's own direction, which makes it a shear wave.
HOST_DEVICE inline Vector shear_direction(const Shape& shape) {
  const Vector direction{1.0 * shape.columns, 1.0 * shape.rows, -2.0 * shape.layers};
  return direction * (1 / std::sqrt(direction.dot(direction)));
}

struct Start {
  HOST_DEVICE void operator()(const Pass& pass, int z, int cell) const {
    const Fluid fluid{1, shear_direction(pass.shape) * (kWaveSpeed * pass.shape.wave(pass.origin + z, cell))};
    for (int q = 0; q < kPopulations; ++q) pass.to[pass.shape.index(z, q, cell)] = fluid.equilibrium(q);
  }
};

// Pulls each population from the cell that it leaves, and relaxes it towards equilibrium.
struct Step {
  HOST_DEVICE void operator()(const Pass& pass, int z, int cell) const {
    const Shape& shape = pass.shape;
    const int y = cell / shape.columns;
    const int x = cell % shape.columns;
    Populations f;
    for (int q = 0; q < kPopulations; ++q) {
      const Velocity c = velocity(q);
      const int source = wrap(y - c.y, shape.rows) * shape.columns + wrap(x - c.x, shape.columns);
      f[q] = pass.from[shape.index(z - c.z, q, source)];
    }
    const Fluid fluid = Fluid::of(f);
    for (int q = 0; q < kPopulations; ++q) {
      pass.to[shape.index(z, q, cell)] = f[q] + (fluid.equilibrium(q) - f[q]) * (1 / kRelaxationTime);
    }
  }
};

}  // namespace lbm
