#include "shmem/job/job.hpp"

#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <future>
#include <numeric>
#include <thread>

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

void help_launcher() {
  if (sharing.world == MPI_COMM_NULL || !mpi_is_running()) return;
  int level = 0;
  int is_main = 0;
  int found = 0;
  PMPI_Query_thread(&level);
  PMPI_Is_thread_main(&is_main);
  if (level == MPI_THREAD_SERIALIZED || (level != MPI_THREAD_MULTIPLE && is_main == 0)) return;
  PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, sharing.world, &found, MPI_STATUS_IGNORE);
}

bool flush_files() noexcept try {
  std::packaged_task flush([] { std::fflush(nullptr); });
  const std::future flushed = flush.get_future();
  std::thread(std::move(flush)).detach();
  return flushed.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
} catch (...) {
  return std::fflush(stdout) == 0;
}

// A flush that is stuck keeps MPI from opening files. The launcher also ends a job in which a process just exits.
void abort_job(int status) noexcept {
  if (flush_files() && mpi_is_running()) PMPI_Abort(MPI_COMM_WORLD, status);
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
