#pragma once

#include <array>
#include <vector>

#include <headrace/mpi.hpp>

#include "grid.hpp"

// One rank's planes: 1 to `planes` are its own, and 0 and planes + 1 are copies of its neighbours'.
struct Slab {
  enum Side { lower, upper };

  [[nodiscard]] std::size_t plane_bytes() const { return sizeof(float) * shape.rows * shape.columns; }
  [[nodiscard]] headrace::Span plane(int i) const { return next.span().subspan(i * plane_bytes(), plane_bytes()); }
  [[nodiscard]] headrace::Span edge(int side) const { return plane(side == lower ? 1 : planes); }
  [[nodiscard]] headrace::Span halo(int side) const { return plane(side == lower ? 0 : planes + 1); }

  // From `pressure` into `next`.
  void sweep(const Lane& lane, int first, int last) const {
    lane.launch({reinterpret_cast<float*>(pressure.span().data()), reinterpret_cast<float*>(next.span().data()),
                 reinterpret_cast<float*>(terms.span().data()), shape.stride, shape.rows, shape.columns, first, last});
  }
  void sweep_edges(const Lane& lane) const {
    sweep(lane, 1, 2);
    sweep(lane, planes, planes + 1);
  }
  void sweep_inside(const Lane& lane) const { sweep(lane, 2, planes); }

  Sweep shape;
  int planes;
  std::array<int, 2> neighbours;  // MPI_PROC_NULL at either end of the grid.
  headrace::Buffer pressure, next, terms;
  Lane compute, transfer;
  std::shared_ptr<std::byte> staging;  // Four planes of pinned memory, for the versions that move them by hand.
};

// Each computes `next`, halos included.
void step_serial(const Slab& slab);
void step_overlapped(const Slab& slab);
headrace::Transfer step_headrace(const Slab& slab, const headrace::Communicator& ranks);
headrace::Transfer step_headrace_ipc(const Slab& slab, const headrace::Communicator& ranks);
