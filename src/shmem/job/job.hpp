#pragma once

#include <string>
#include <string_view>
#include <vector>

// What the launcher gives: a number for each process, a way to meet before anything is mapped, and a way to end all.
namespace headrace::shmem {

class Job {
 public:
  // Starts MPI unless the program has. The program's own MPI_Init and MPI_Finalize may come at any time.
  Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  [[nodiscard]] int pe() const { return pe_; }
  [[nodiscard]] int size() const { return size_; }

  // Collective, and only while the library starts or ends: the program's MPI may not allow calls from other threads.
  [[nodiscard]] std::vector<std::string> gather(std::string_view mine) const;
  void barrier() const;

 private:
  int pe_ = 0;
  int size_ = 1;
};

// Ends MPI if the library started it and the program has not ended it. For a process that is exiting.
void leave_launcher();

// Lets the program's pending MPI messages move on, if its thread level allows a call from this thread.
void help_launcher();

// Writes out the buffers of all C streams. False after a second: a thread that reads from one holds its lock.
bool flush_files() noexcept;

// Ends every process of the job, from any thread and at any time.
[[noreturn]] void abort_job(int status) noexcept;
// A line on standard error, with this process's number if it has one.
void report(std::string_view message) noexcept;
// Inside a catch block: says what `doing` ran into, and ends the job.
[[noreturn]] void fail_job(const char* doing) noexcept;

}  // namespace headrace::shmem
