// The halo exchange in OpenSHMEM. Each PE puts its faces straight into its neighbours' grids, in the order of its
// stream, so the host only queues work and never waits between steps.

#include <shmem.h>
#include <shmemx.h>

#include "solver.hpp"

namespace {

template <class T>
std::shared_ptr<T> allocate_symmetric(std::size_t count) {
  void* memory = shmem_malloc_with_hints(count * sizeof(T), SHMEMX_MALLOC_DEVICE);
  if (memory == nullptr) fail("the device heap has no room for the slab twice over; raise HEADRACE_SHMEM_DEVICE_SIZE");
  return {static_cast<T*>(memory), shmem_free};
}

// Every PE must ask for the same size, so all ask for the largest.
Array allocate_grid(const Slab& slab, const Stream& /*stream*/) {
  return allocate_symmetric<double>(slab.of(0).array_size());
}

class ShmemSolver final : public Solver {
 public:
  explicit ShmemSolver(const Slab& slab) : Solver(slab, allocate_grid) {
    for (Side side : kSides) shmem_uint64_p(arrived(side), 0, slab.rank);
    shmem_barrier_all();
  }

 private:
  // No PE needs leave to write into a halo, because the two grids take turns. The neighbour last read the halo of
  // `next` in the step before, and the signal that we awaited in that step came after its kernel.
  void step() override {
    ++steps_;
    compute_all();
    for (Side side : kSides) {
      const Slab neighbour = slab.neighbour(side);
      shmemx_double_put_signal_on_stream(next.get() + neighbour.halo(opposite(side)), next.get() + slab.face(side),
                                         slab.face_size(), arrived(opposite(side)), steps_, SHMEM_SIGNAL_SET,
                                         neighbour.rank, stream->handle());
    }
    // A neighbour may be a step ahead already, so a wait for equality could miss its signal.
    for (Side side : kSides) shmemx_signal_wait_until_on_stream(arrived(side), SHMEM_CMP_GE, steps_, stream->handle());
  }

  // The last step whose halo has come from `side`.
  std::uint64_t* arrived(Side side) const { return signals_.get() + side; }

  const std::shared_ptr<std::uint64_t> signals_ = allocate_symmetric<std::uint64_t>(kSides.size());
  std::uint64_t steps_ = 0;
};

}  // namespace

std::unique_ptr<Solver> make_shmem_solver(const Slab& slab) { return std::make_unique<ShmemSolver>(slab); }
