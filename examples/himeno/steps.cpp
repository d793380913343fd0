// One step, four ways.

#include "steps.hpp"

using namespace headrace;

namespace {

Span staged(const Slab& slab, int index) {
  return {slab.staging.get() + index * slab.plane_bytes(), slab.plane_bytes(), Memory::host};
}

// The host thread waits for the copies, and then for MPI.
void exchange_by_hand(const Slab& slab, const Stream& stream) {
  const int count = static_cast<int>(slab.plane_bytes());
  std::array<MPI_Request, 4> requests{};
  for (int side : {Slab::lower, Slab::upper}) {
    if (slab.neighbours[side] != MPI_PROC_NULL) stream.copy(staged(slab, side), slab.edge(side));
  }
  stream.synchronize();
  for (int side : {Slab::lower, Slab::upper}) {
    MPI_Irecv(staged(slab, 2 + side).data(), count, MPI_BYTE, slab.neighbours[side], 0, MPI_COMM_WORLD,
              &requests[side]);
    MPI_Isend(staged(slab, side).data(), count, MPI_BYTE, slab.neighbours[side], 0, MPI_COMM_WORLD,
              &requests[2 + side]);
  }
  MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
  for (int side : {Slab::lower, Slab::upper}) {
    if (slab.neighbours[side] != MPI_PROC_NULL) stream.copy(slab.halo(side), staged(slab, 2 + side));
  }
}

// The host thread waits for nothing.
Transfer exchange_halos(const Slab& slab, const Communicator& ranks, const Stream& stream) {
  const auto [below, above] = slab.neighbours;
  return ranks.exchange_async({{slab.edge(Slab::lower), below}, {slab.edge(Slab::upper), above}},
                              {{slab.halo(Slab::lower), below}, {slab.halo(Slab::upper), above}}, stream);
}

}  // namespace

void step_serial(const Slab& slab) {
  slab.sweep(slab.compute, 1, slab.planes + 1);
  exchange_by_hand(slab, slab.compute);
}

void step_overlapped(const Slab& slab) {
  slab.sweep_edges(slab.compute);
  slab.transfer.wait(slab.compute.record());
  slab.sweep_inside(slab.compute);
  exchange_by_hand(slab, slab.transfer);
  slab.compute.wait(slab.transfer.record());
}

Transfer step_headrace(const Slab& slab, const Communicator& ranks) {
  slab.sweep_edges(slab.compute);
  slab.transfer.wait(slab.compute.record());
  slab.sweep_inside(slab.compute);
  Transfer halos = exchange_halos(slab, ranks, slab.transfer);
  slab.compute.wait(slab.transfer.record());
  return halos;
}

// From GPU to GPU the exchange is too short to be worth hiding.
Transfer step_headrace_ipc(const Slab& slab, const Communicator& ranks) {
  slab.sweep(slab.compute, 1, slab.planes + 1);
  return exchange_halos(slab, ranks, slab.compute);
}
