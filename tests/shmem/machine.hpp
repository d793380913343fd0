#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "headrace/shmem/shmemx.h"
#include "shmem/gpu/accelerator.hpp"

namespace headrace::test {

// What a program does with its GPU without the library.
class Machine {
 public:
  using Stream = std::shared_ptr<CUstream_st>;

  virtual ~Machine() = default;

  // For the library to start with.
  virtual std::unique_ptr<shmem::Accelerator> accelerator() = 0;

  virtual shmem::Mapping allocate_on_device(std::uint64_t size) = 0;
  virtual shmem::Mapping allocate_pinned(std::uint64_t size) = 0;
  // Between any two kinds of memory. It has ended on return.
  virtual void copy(void* to, const void* from, std::uint64_t size) = 0;

  // Null where there is no GPU.
  virtual Stream make_stream() = 0;
  // Between device or pinned memory.
  virtual void copy_on(const Stream& stream, void* to, const void* from, std::uint64_t size) = 0;
  virtual void finish(const Stream& stream) = 0;

  // Calls that may hold up every other in the program's context until its streams have drained. Each may be made once.
  virtual std::vector<std::function<void(const Stream&)>> prepare_hazards() = 0;
  // Calls `meanwhile` as a CUDA graph is recorded in the default mode, and throws if that ruined the graph.
  virtual void record_graph(const std::function<void()>& meanwhile) { meanwhile(); }
};

Machine& machine();

// A GPU whose memory faults when host code touches it, and whose commands start late and refuse unpinned memory.
std::unique_ptr<Machine> make_strict_machine();
// Null where there is no GPU.
std::unique_ptr<Machine> make_cuda_machine();

}  // namespace headrace::test
