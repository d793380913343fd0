#include "driver.hpp"

#include <mpi.h>

#include <cstdio>
#include <stdexcept>

#include "options.hpp"
#include "reference.hpp"

namespace {

class KernelAlone final : public Solver {
 public:
  using Solver::Solver;

 private:
  void step() override { compute_all(); }
};

struct Trial {
  // From the same start each time, until the last of `ranks` has ended.
  void run(MPI_Comm ranks, int steps, bool timed) {
    solver->restart();
    MPI_Barrier(ranks);
    const double began = MPI_Wtime();
    solver->advance(steps);
    MPI_Barrier(ranks);
    if (timed) times.push_back((MPI_Wtime() - began) / steps * 1e6);
  }

  void print(const char* verdict) {
    std::sort(times.begin(), times.end());
    const double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
    std::printf("%-11s %5s %9.1f us a step (%.1f to %.1f)\n", name, verdict, median, times.front(), times.back());
  }

  const char* name;
  std::unique_ptr<Solver> solver;
  std::vector<double> times{};
  bool right = true;
};

int rank_in_node() {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int rank = 0;
  MPI_Comm_rank(node, &rank);
  MPI_Comm_free(&node);
  return rank;
}

bool run(const Problem& problem, const Options& options) {
  const Slab slab{problem, options.shape, shmem_my_pe(), shmem_n_pes()};
  std::vector<Trial> trials;
  trials.reserve(options.versions.size());
  for (const Version& version : options.versions) trials.push_back({version.name, version.make(slab)});
  Trial kernel{"kernel", std::make_unique<KernelAlone>(slab)};
  const Reference reference(problem, options.shape, options.steps);

  for (int turn = 0; turn <= options.repeats; ++turn) {
    // The other ranks stay off the GPU meanwhile, since they may share it.
    if (slab.rank == 0) kernel.run(MPI_COMM_SELF, options.steps, turn > 0);
    MPI_Barrier(MPI_COMM_WORLD);
    for (Trial& trial : trials) {
      trial.run(MPI_COMM_WORLD, options.steps, turn > 0);
      trial.right &= reference.matches(slab, trial.solver->result());
      MPI_Allreduce(MPI_IN_PLACE, &trial.right, 1, MPI_CXX_BOOL, MPI_LAND, MPI_COMM_WORLD);
    }
  }

  if (slab.rank == 0) {
    std::printf("%s on the %s; ranks: %d; bytes in each of a rank's two faces: %zu\n", problem.name,
                shmemx_device() < 0 ? "CPU" : "GPU", slab.ranks, slab.face_size() * sizeof(double));
    kernel.print("");
    for (Trial& trial : trials) trial.print(trial.right ? "right" : "WRONG");
    if (options.physics) {
      const Reading left = reference.measure();
      std::printf("mass %.14g, wave %.14g, in theory %.14g\n", left.mass, left.wave,
                  problem.decay(options.shape, options.steps));
    }
    std::fflush(stdout);
  }
  return std::all_of(trials.begin(), trials.end(), [](const Trial& trial) { return trial.right; });
}

int parse_and_run(const Problem& problem, const std::vector<std::string_view>& words) {
  const bool speaks = shmem_my_pe() == 0;
  if (std::count(words.begin(), words.end(), "--help") > 0) {
    if (speaks) std::fputs(Options::usage(problem).c_str(), stdout);
    return 0;
  }
  Options options;
  try {
    options = Options::parse(problem, words, shmem_n_pes());
  } catch (const std::invalid_argument& error) {
    if (speaks) std::fprintf(stderr, "%s: %s\n%s", problem.name, error.what(), Options::usage(problem).c_str());
    return 2;
  }
  return run(problem, options) ? 0 : 1;
}

}  // namespace

int drive(const Problem& problem, int argc, char** argv) {
  MPI_Init(&argc, &argv);
  shmem_init();
  choose_gpu(rank_in_node());
  const int status = parse_and_run(problem, {argv + 1, argv + argc});
  shmem_finalize();
  MPI_Finalize();
  return status;
}
