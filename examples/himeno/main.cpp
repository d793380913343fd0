// The Himeno benchmark, cut into slabs over the ranks, with its halos exchanged in each way in turn. Every result must
// equal, bit for bit, that of one plain loop over the whole grid.
//
//   mpirun -n 2 --bind-to none himeno cpu|cuda:N PLANES ROWS COLUMNS STEPS

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "steps.hpp"

using namespace headrace;

namespace {

constexpr int kCheckedSteps = 4;
constexpr int kRepeats = 7;

struct Grid {
  int planes, rows, columns;

  [[nodiscard]] std::ptrdiff_t plane() const { return std::ptrdiff_t{rows} * columns; }

  // The benchmark's ramp, with ripples so that no point is at rest.
  [[nodiscard]] std::vector<float> pressure(int first, int count) const {
    std::vector<float> values(count * plane());
    for (std::size_t n = 0; n < values.size(); ++n) {
      const std::size_t point = first * plane() + n;
      const float depth = static_cast<float>(first + static_cast<int>(n / plane())) / static_cast<float>(planes - 1);
      values[n] = depth * depth + static_cast<float>(point * point % 101) / 1000;
    }
    return values;
  }

  [[nodiscard]] std::vector<float> terms(int count) const {
    std::vector<float> values;
    for (float term : {1.F, 1.F, 1.F, 1.F / 6, 0.F, 0.F, 0.F, 1.F, 1.F, 1.F, 0.F, 1.F}) {
      values.insert(values.end(), count * plane(), term);
    }
    return values;
  }

  [[nodiscard]] std::vector<float> solve_plainly(int steps) const {
    std::vector<float> p = pressure(0, planes);
    std::vector<float> next = p;
    const std::vector<float> all_terms = terms(planes);
    for (int step = 0; step < steps; ++step, p.swap(next)) {
      Sweep{p.data(), next.data(), all_terms.data(), planes * plane(), rows, columns, 1, planes - 1}.on_host();
    }
    return p;
  }
};

void upload(const Buffer& buffer, const std::vector<float>& values, const Stream& stream) {
  stream.copy(buffer.span(), {values.data(), buffer.size(), Memory::host});
  stream.synchronize();
}

// The CPU has no public way to queue a kernel, so there the caller's thread runs it.
Lane make_lane(const Device& device) {
  if (device.name() != "cpu") return make_gpu_lane(device);
  const Stream stream(device);
  return {stream, [stream](const Sweep& sweep) {
            stream.synchronize();
            sweep.on_host();
          }};
}

bool run(const Device& device, const Grid& grid, int steps) {
  const Communicator with_ipc = Communicator::attach(MPI_COMM_WORLD, device);
  const Communicator without_ipc = Communicator::attach(MPI_COMM_WORLD, device, {.ipc_bytes = 0});
  const int rank = with_ipc.rank();
  const int ranks = with_ipc.size();
  if (grid.planes - 2 < ranks || std::min({grid.rows, grid.columns}) < 3 || steps < 1) {
    throw std::runtime_error("the grid needs a plane for each rank, a border, and a step");
  }
  const int first = (grid.planes - 2) * rank / ranks;
  const int planes = (grid.planes - 2) * (rank + 1) / ranks - first;
  const std::vector<float> start = grid.pressure(first, planes + 2);
  const std::size_t bytes = start.size() * sizeof(float);
  Slab slab{{.stride = (planes + 2) * grid.plane(), .rows = grid.rows, .columns = grid.columns},
            planes,
            {rank == 0 ? MPI_PROC_NULL : rank - 1, rank == ranks - 1 ? MPI_PROC_NULL : rank + 1},
            Buffer(device, bytes),
            Buffer(device, bytes),
            Buffer(device, Sweep::kTerms * bytes),
            make_lane(device),
            make_lane(device)};
  std::vector<std::byte> pageable(4 * slab.plane_bytes());
  slab.staging = device.name() != "cpu" ? allocate_pinned(pageable.size())
                                        : std::shared_ptr<std::byte>(slab.staging, pageable.data());
  upload(slab.terms, grid.terms(planes + 2), slab.compute);

  const std::array names{"serial", "overlapped", "headrace", "headrace-ipc"};
  const auto advance = [&](int version, int count) {
    std::vector<Transfer> pending;
    for (int step = 0; step < count; ++step, std::swap(slab.pressure, slab.next)) {
      if (version == 0) step_serial(slab);
      if (version == 1) step_overlapped(slab);
      if (version == 2) pending.push_back(step_headrace(slab, without_ipc));
      if (version == 3) pending.push_back(step_headrace_ipc(slab, with_ipc));
    }
    for (const Transfer& transfer : pending) transfer.wait();
    slab.compute.synchronize();
    MPI_Barrier(MPI_COMM_WORLD);
  };

  const std::vector<float> expected = grid.solve_plainly(kCheckedSteps);
  std::array<int, 4> right{};
  for (int version = 0; version < 4; ++version) {
    upload(slab.pressure, start, slab.compute);
    upload(slab.next, start, slab.compute);
    advance(version, kCheckedSteps);
    std::vector<float> got(start.size());
    slab.compute.copy({got.data(), bytes, Memory::host}, slab.pressure.span());
    slab.compute.synchronize();
    right[version] = std::equal(got.begin(), got.end(), expected.begin() + first * grid.plane()) && got != start;
  }
  MPI_Allreduce(MPI_IN_PLACE, right.data(), 4, MPI_INT, MPI_LAND, MPI_COMM_WORLD);

  std::array<std::vector<double>, 4> times;
  for (int turn = 0; turn < 4 * kRepeats; ++turn) {
    const double began = MPI_Wtime();
    advance(turn % 4, steps);
    times[turn % 4].push_back((MPI_Wtime() - began) / steps * 1e6);
  }
  for (int version = 0; version < 4 && rank == 0; ++version) {
    std::vector<double>& time = times[version];
    std::sort(time.begin(), time.end());
    std::printf("%-16s %s  %.0f us a step (%.0f to %.0f)\n", names[version], right[version] != 0 ? "right" : "WRONG",
                time[kRepeats / 2], time.front(), time.back());
  }
  return std::count(right.begin(), right.end(), 0) == 0;
}

}  // namespace

int main(int argc, char** argv) try {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
  if (argc != 6) throw std::runtime_error("usage: himeno cpu|cuda:N PLANES ROWS COLUMNS STEPS");
  const Grid grid{std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4])};
  const bool right = run(Device::open(argv[1]), grid, std::stoi(argv[5]));
  MPI_Finalize();
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "himeno: %s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, 1);
}
