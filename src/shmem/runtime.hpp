#pragma once

#include "shmem/global_exit.hpp"
#include "shmem/groups/teams.hpp"
#include "shmem/heaps.hpp"
#include "shmem/streams/streams.hpp"

namespace headrace::shmem {

// All that lives between shmem_init and shmem_finalize. Each part uses only those before it.
struct Runtime {
  // Collective. Does nothing if it is running.
  static void start(std::unique_ptr<Accelerator> accelerator);
  // Collective. Does nothing the second time. A process that exits with status 0 does this if the program has not.
  static void stop();
  // Has the other PEs write out their files, exits as exit() does, and then ends them.
  [[noreturn]] static void exit_globally(int status);
  // Whether the process is exiting, and the other PEs will join no more of its collective calls. Its exit handlers may
  // still free blocks and finalize, to no effect.
  static bool is_alone();
  // For the library's destructor, which runs after those of the program.
  static void unload() noexcept;

  // Throws Errc::invalid_argument unless it is running.
  static Runtime& get() {
    if (running == nullptr) refuse_call();
    return *running;
  }
  // These two still answer after the end.
  static int pe();
  static int pes();

  const Settings settings = Settings::read();
  const Job job;
  const Neighbours neighbours{job, settings.share_memory};
  const std::unique_ptr<Accelerator> accelerator;
  Segments segments{job.pe(), job.size()};
  const HostRegions host_regions = share_host_regions(job, neighbours, settings, segments);
  Gpu gpu;
  const std::unique_ptr<Network> network;
  Access access{segments, gpu, network.get()};
  Teams teams{access, neighbours.pes()};
  Heaps heaps;
  Streams streams{access};
  GlobalExit global_exit{access};

 private:
  explicit Runtime(std::unique_ptr<Accelerator> found);
  [[noreturn]] static void refuse_call();
  static void note_exit(int status, void* /*unused*/);
  static void stop_before_gpu(int status, void* /*unused*/);
  void announce() const;

  static inline Runtime* running = nullptr;
};

}  // namespace headrace::shmem
