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
} identity;

}  // namespace

// Exit handlers run last first, so the one that is added once CUDA has started runs while CUDA still works.
Runtime::Runtime(std::unique_ptr<Accelerator> found)
    : accelerator(std::move(found)),
      gpu(accelerator.get(), segments, [] { ::on_exit(on_exit, nullptr); }),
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
  identity = {::getpid(), running->job.pe(), running->job.size()};
  ::on_exit(on_exit, nullptr);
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

// After a failure the launcher ends the other PEs, which may be anywhere but at a barrier.
void Runtime::on_exit(int status, void* /*unused*/) try {
  if (::getpid() != identity.process || (running != nullptr && status != 0)) return;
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
