#pragma once

#include <utility>

#include "slab.hpp"

// Advances a slab. The versions differ in how they bring the halos up to date.
class Solver {
 public:
  using Allocate = Array (*)(const Slab& slab, const Stream& stream);

  explicit Solver(const Slab& slab, Allocate allocate = allocate_privately)
      : slab(slab), stream(Stream::make()), grid(allocate(slab, *stream)), next(allocate(slab, *stream)) {}
  virtual ~Solver() = default;

  // Sets every layer, halos too. No rank may advance until all have returned from this.
  void restart() {
    for (const Array& array : {grid, next}) {
      stream->launch(slab.problem.start,
                     {slab.shape, nullptr, array.get(), 0, slab.layers() + 2, /*stride=*/1, slab.origin()});
    }
    stream->synchronize();
  }

  void advance(int steps) {
    for (int n = 0; n < steps; ++n) {
      step();
      std::swap(grid, next);
    }
    stream->synchronize();
  }

  const Array& result() const { return grid; }

 protected:
  // Queues the work that makes `next`, with its halos, from `grid`.
  virtual void step() = 0;

  void compute(int first, int count, int stride = 1) {
    stream->launch(slab.problem.step, {slab.shape, grid.get(), next.get(), first, count, stride});
  }
  void compute_all() { compute(1, slab.layers()); }

  const Slab slab;
  const std::unique_ptr<Stream> stream;
  Array grid, next;

 private:
  static Array allocate_privately(const Slab& slab, const Stream& stream) { return stream.allocate(slab.array_size()); }
};

// Every rank makes, advances and destroys these together.
std::unique_ptr<Solver> make_staged_solver(const Slab& slab);
std::unique_ptr<Solver> make_overlapped_solver(const Slab& slab);
std::unique_ptr<Solver> make_shmem_solver(const Slab& slab);
