#include "shmem/job/job.hpp"

#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <numeric>

#include "base/error.hpp"

namespace headrace::shmem {
namespace {

// MPI starts once and ends once in a process, so the program and the library share that one time.
struct Sharing {
  MPI_Comm world = MPI_COMM_NULL;  // Ours while a Job lives.
  bool started_by_us = false;
  bool program_has_ended = false;
  std::atomic<int> pe = -1;
} sharing;

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

void check(int status, const char* action) {
  if (status != MPI_SUCCESS) fail(Errc::peer_failed, "MPI could not {}", action);
}

}  // namespace

Job::Job() {
  int ended = 0;
  PMPI_Finalized(&ended);
  if (ended != 0) fail(Errc::invalid_argument, "MPI_Finalize has been called, and MPI is needed to start");
  if (!mpi_is_running()) {
    // The program may yet ask for any level.
    int provided = 0;
    check(PMPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided), "start");
    sharing.started_by_us = true;
  }
  check(PMPI_Comm_dup(MPI_COMM_WORLD, &sharing.world), "make a communicator");
  PMPI_Comm_rank(sharing.world, &pe_);
  PMPI_Comm_size(sharing.world, &size_);
  sharing.pe = pe_;
}

Job::~Job() {
  if (mpi_is_running()) {
    PMPI_Comm_free(&sharing.world);
    if (sharing.program_has_ended) PMPI_Finalize();
  }
  sharing.world = MPI_COMM_NULL;
}

std::vector<std::string> Job::gather(std::string_view mine) const {
  const int length = static_cast<int>(mine.size());
  std::vector<int> lengths(size_);
  check(PMPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, sharing.world), "gather");
  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string joined(starts.back() + lengths.back(), '\0');
  check(PMPI_Allgatherv(mine.data(), length, MPI_BYTE, joined.data(), lengths.data(), starts.data(), MPI_BYTE,
                        sharing.world),
        "gather");
  std::vector<std::string> all(size_);
  for (int pe = 0; pe < size_; ++pe) all[pe] = joined.substr(starts[pe], lengths[pe]);
  return all;
}

void Job::barrier() const {
  if (mpi_is_running()) check(PMPI_Barrier(sharing.world), "pass a barrier");
}

void leave_launcher() {
  if (sharing.started_by_us && mpi_is_running()) PMPI_Finalize();
}

void abort_job(int status) noexcept {
  std::fflush(nullptr);
  if (mpi_is_running()) PMPI_Abort(MPI_COMM_WORLD, status);
  ::_exit(status);
}

void report(std::string_view message) noexcept {
  const int pe = sharing.pe;
  const std::string who = pe < 0 ? "" : fmt::format("PE {}: ", pe);
  std::fputs(fmt::format("headrace-shmem: {}{}\n", who, message).c_str(), stderr);
}

void fail_job(const char* doing) noexcept {
  report(fmt::format("{}: {}", doing, current_error().what()));
  abort_job(1);
}

}  // namespace headrace::shmem

// These stand in front of MPI's own, through its profiling interface.
#pragma GCC visibility push(default)
extern "C" {

int MPI_Init(int* argc, char*** argv) {
  return headrace::shmem::sharing.started_by_us ? MPI_SUCCESS : PMPI_Init(argc, argv);
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return headrace::shmem::sharing.started_by_us ? PMPI_Query_thread(provided)
                                                : PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Finalize() {
  headrace::shmem::sharing.program_has_ended = true;
  return headrace::shmem::sharing.world != MPI_COMM_NULL ? MPI_SUCCESS : PMPI_Finalize();
}

int MPI_Finalized(int* flag) {
  if (!headrace::shmem::sharing.program_has_ended || headrace::shmem::sharing.world == MPI_COMM_NULL) {
    return PMPI_Finalized(flag);
  }
  *flag = 1;
  return MPI_SUCCESS;
}
}
#pragma GCC visibility pop
