#include "shmem/runtime.hpp"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "headrace/version.hpp"
#include "shmem/device_heap.hpp"

namespace headrace::shmem {
namespace {

// Outlives the runtime.
struct Identity {
  pid_t process = 0;
  int pe = 0;
  int pes = 0;
  std::atomic<bool> alone = false;
  std::optional<int> global_status;
  const Mapping* host_heap = nullptr;  // Never freed.
} identity;

__attribute__((destructor)) void on_unload() { Runtime::unload(); }

}  // namespace

// Exit handlers run last first, so the one that is added once CUDA has started runs while CUDA still works.
Runtime::Runtime(std::unique_ptr<Accelerator> found)
    : accelerator(std::move(found)),
      gpu(accelerator.get(), segments, [] { ::on_exit(stop_before_gpu, nullptr); }),
      network(std::ssize(neighbours.pes()) == job.size()
                  ? nullptr
                  : std::make_unique<Network>(job, segments, host_regions.statics, settings.direct)),
      heaps(teams.world(), host_regions.capacities, [this] {
        return share_device_heap(teams.world(), neighbours, settings, host_regions.capacities.device, segments);
      }) {}

void Runtime::start(std::unique_ptr<Accelerator> accelerator) {
  if (running != nullptr) return;
  if (identity.process != 0) refuse_call();
  running = new Runtime(std::move(accelerator));
  identity.process = ::getpid();
  identity.pe = running->job.pe();
  identity.pes = running->job.size();
  ::on_exit(note_exit, nullptr);
  running->announce();
  running->teams.world().sync();
}

void Runtime::announce() const {
  if (job.pe() == 0 && (settings.print_version || settings.print_info)) {
    fmt::print("{} {}, OpenSHMEM {}.{}\n{}", SHMEM_VENDOR_STRING, version(), SHMEM_MAJOR_VERSION, SHMEM_MINOR_VERSION,
               settings.print_info ? settings.describe() : "");
    std::fflush(stdout);
  }
  if (settings.debug) {
    report(fmt::format("of the other PEs, {} are reached through shared memory and {} through UCX",
                       neighbours.pes().size() - 1, job.size() - neighbours.pes().size()));
  }
}

// The last barrier has words of its own, so that no other call can be taken for it.
void Runtime::stop() {
  if (running == nullptr && identity.process != 0) return;
  Runtime& runtime = get();
  runtime.gpu.synchronize();
  runtime.access.quiet();
  Group(runtime.access, 0, 0, runtime.job.size(), &host_control(runtime.segments).farewell).sync();
  delete std::exchange(running, nullptr);
}

void Runtime::exit_globally(int status) {
  Runtime& runtime = get();
  // A second caller waits here for the end. An exit handler that calls again does not.
  static std::recursive_mutex first;
  first.lock();
  if (identity.global_status) abort_job(*identity.global_status);
  identity.global_status = status;
  identity.alone = true;
  runtime.global_exit.begin(status);
  std::exit(status);  // NOLINT(concurrency-mt-unsafe): the specification asks for what exit does.
}

bool Runtime::is_alone() { return identity.alone; }

// After a failure the launcher ends the other PEs, which may be anywhere but at a barrier.
void Runtime::note_exit(int status, void* /*unused*/) {
  if (::getpid() != identity.process || (running != nullptr && status != 0)) identity.alone = true;
}

// Other PEs may use the device heap until the last barrier, so that cannot wait for the program's destructors. They can
// still read the host heap.
void Runtime::stop_before_gpu(int status, void* /*unused*/) try {
  note_exit(status, nullptr);
  if (identity.alone || running == nullptr) return;
  identity.host_heap = new Mapping(running->segments.find(Region::host_heap)->mappings[identity.pe]);
  stop();
  identity.alone = true;
} catch (...) {
  fail_job("exit");
}

void Runtime::unload() noexcept try {
  if (::getpid() != identity.process) return;
  if (identity.global_status) abort_job(*identity.global_status);
  if (identity.alone && running != nullptr) return;
  stop();
  leave_launcher();
} catch (...) {
  fail_job("exit");
}

void Runtime::refuse_call() {
  fail(Errc::invalid_argument, "{}",
       identity.process == 0 ? "called before shmem_init" : "called after shmem_finalize");
}

int Runtime::pe() {
  if (identity.process == 0) refuse_call();
  return identity.pe;
}

int Runtime::pes() {
  if (identity.process == 0) refuse_call();
  return identity.pes;
}

}  // namespace headrace::shmem
