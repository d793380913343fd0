// Each step, rank 0 works out 42 MB of coefficients on its host and sends them to every rank's device, its own
// included. The devices apply them to their state while rank 0 goes on to the next step. A plain loop checks the
// result.
//
//   mpirun -n 3 --bind-to none coefficients [STEPS]

#include <cstdio>
#include <vector>

#include "setup.hpp"

namespace {

constexpr std::size_t kCount = 42'000'000 / sizeof(cl_uint);
constexpr int kBytes = kCount * sizeof(cl_uint);

const char* const kSource = R"(
kernel void apply(global uint* state, global const uint* coefficients) {
  const size_t i = get_global_id(0);
  state[i] = state[i] * 31 + coefficients[i];
})";

cl_uint coefficient(int step, std::size_t i) { return (i + 1) * (2 * step + 2654435761U); }

void send_coefficients(int steps, int ranks) {
  // One is filled while the other is on its way.
  std::array<std::vector<cl_uint>, 2> host{std::vector<cl_uint>(kCount), std::vector<cl_uint>(kCount)};
  std::vector<MPI_Request> sending(ranks, MPI_REQUEST_NULL);
  for (int step = 0; step < steps; ++step) {
    for (std::size_t i = 0; i < kCount; ++i) host[step % 2][i] = coefficient(step, i);
    MPI_Waitall(ranks, sending.data(), MPI_STATUSES_IGNORE);
    for (int rank = 0; rank < ranks; ++rank) {
      MPI_Isend(host[step % 2].data(), kBytes, MPI_CL_MEM, rank, 0, MPI_COMM_WORLD, &sending[rank]);
    }
  }
  MPI_Waitall(ranks, sending.data(), MPI_STATUSES_IGNORE);
}

bool run(int steps, int rank, int ranks) {
  const OpenCl cl(kSource);
  cl_command_queue queue = cl.queue();
  std::vector<cl_uint> state(kCount, rank);
  cl_mem on_device = cl.buffer(kBytes, state.data());
  cl_mem coefficients = cl.buffer(kBytes);

  MPI_Barrier(MPI_COMM_WORLD);
  const double began = MPI_Wtime();
  for (int step = 0; step < steps; ++step) {
    check(clEnqueueRecvBuffer(queue, coefficients, CL_FALSE, 0, kBytes, 0, 0, MPI_COMM_WORLD, 0, nullptr, nullptr));
    cl.launch(queue, "apply", kCount, nullptr, on_device, coefficients);
  }
  if (rank == 0) send_coefficients(steps, ranks);
  check(clFinish(queue));
  MPI_Barrier(MPI_COMM_WORLD);
  const double seconds = MPI_Wtime() - began;

  check(clEnqueueReadBuffer(queue, on_device, CL_TRUE, 0, kBytes, state.data(), 0, nullptr, nullptr));
  int wrong = 0;
  for (std::size_t i = 0; i < kCount; ++i) {
    cl_uint expected = rank;
    for (int step = 0; step < steps; ++step) expected = expected * 31 + coefficient(step, i);
    wrong += state[i] != expected ? 1 : 0;
  }
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    std::printf("%s  %.1f ms a step on %d ranks\n", wrong == 0 ? "right" : "WRONG", seconds / steps * 1e3, ranks);
  }
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) try {
  int threading = 0;
  int rank = 0;
  int ranks = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bool right = run(argc > 1 ? std::stoi(argv[1]) : 10, rank, ranks);
  MPI_Finalize();
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "coefficients: %s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, 1);
}
