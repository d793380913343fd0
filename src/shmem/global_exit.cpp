#include "shmem/global_exit.hpp"

#include <pthread.h>

#include "base/threads.hpp"
#include "shmem/memory/control.hpp"

namespace headrace::shmem {

using namespace std::chrono_literals;

GlobalExit::GlobalExit(Access& access)
    : access_(access), thread_([this](const std::stop_token& stop) { watch(stop); }) {
  ::pthread_setname_np(thread_.native_handle(), "headrace-exit");
}

void GlobalExit::watch(const std::stop_token& stop) try {
  const Segments& segments = access_.segments();
  HostControl& control = host_control(segments);
  while (sleep_unless_stopped(stop, 100ms)) {
    const auto caller = static_cast<int>(load_word(&control.ended_by, sizeof(long))) - 1;
    if (caller < 0) continue;
    if (caller != segments.pe()) flush_files();
    return access_.notify(segments.locate(&control.flushed, sizeof(long), caller), {Atomic::add, sizeof(long), 1});
  }
} catch (...) {
  fail_job("shmem_global_exit");
}

// A PE that is stuck, perhaps in a read that holds a file's lock, does not keep the job alive.
void GlobalExit::begin(int status) {
  const Segments& segments = access_.segments();
  HostControl& control = host_control(segments);
  for (int pe = 0; pe < segments.pes(); ++pe) {
    access_.notify(segments.locate(&control.ended_by, sizeof(long), pe),
                   {Atomic::compare_swap, sizeof(long), segments.pe() + 1U, 0});
  }
  const auto deadline = std::chrono::steady_clock::now() + 2s;
  access_.wait_until([&] {
    return load_word(&control.flushed, sizeof(long)) == static_cast<std::uint64_t>(segments.pes()) ||
           std::chrono::steady_clock::now() > deadline;
  });
  std::thread([status] {
    std::this_thread::sleep_for(10s);
    abort_job(status);
  }).detach();
}

}  // namespace headrace::shmem
