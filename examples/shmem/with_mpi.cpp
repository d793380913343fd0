// The halo exchange in two-sided MPI that knows nothing of GPUs: through pinned host memory, both faces at once.

#include <mpi.h>

#include "solver.hpp"

namespace {

class StagedSolver : public Solver {
 public:
  using Solver::Solver;

 protected:
  // The host waits for `copier`, and then for MPI. The copies into the halos are left queued.
  void exchange(Stream& copier) {
    const int count = static_cast<int>(slab.face_size());
    const auto outgoing = [&](Side side) { return staging_.get() + side * slab.face_size(); };
    const auto incoming = [&](Side side) { return staging_.get() + (2 + side) * slab.face_size(); };

    for (Side side : kSides) copier.copy(outgoing(side), next.get() + slab.face(side), count);
    // This also ends the last step's copies out of the buffers that MPI is about to fill.
    copier.synchronize();
    std::array<MPI_Request, 4> requests{};
    for (Side side : kSides) {
      MPI_Irecv(incoming(side), count, MPI_DOUBLE, slab.neighbour(side).rank, side, MPI_COMM_WORLD, &requests[side]);
    }
    for (Side side : kSides) {
      MPI_Isend(outgoing(side), count, MPI_DOUBLE, slab.neighbour(side).rank, opposite(side), MPI_COMM_WORLD,
                &requests[2 + side]);
    }
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
    for (Side side : kSides) copier.copy(next.get() + slab.halo(side), incoming(side), count);
  }

 private:
  void step() override {
    compute_all();
    exchange(*stream);
  }

  const Array staging_ = stream->allocate_pinned(4 * slab.face_size());
};

// The two outer layers go first, and travel on a second stream while the rest is computed.
class OverlappedSolver final : public StagedSolver {
 public:
  using StagedSolver::StagedSolver;

 private:
  void step() override {
    const int outer = std::min(slab.layers(), 2);
    compute(1, outer, /*stride=*/slab.layers() - 1);
    copier_->follow(*stream);
    compute(2, slab.layers() - outer);
    exchange(*copier_);
    stream->follow(*copier_);
  }

  const std::unique_ptr<Stream> copier_ = Stream::make(Stream::high);
};

}  // namespace

std::unique_ptr<Solver> make_staged_solver(const Slab& slab) { return std::make_unique<StagedSolver>(slab); }
std::unique_ptr<Solver> make_overlapped_solver(const Slab& slab) { return std::make_unique<OverlappedSolver>(slab); }
