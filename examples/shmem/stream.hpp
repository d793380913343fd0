#pragma once

#include <shmemx.h>

#include <memory>
#include <string>
#include <variant>

#include "lbm.hpp"
#include "stencil2d.hpp"

using Kernel = std::variant<Compare, lbm::Start, lbm::Step, stencil2d::Start, stencil2d::Step>;
using Array = std::shared_ptr<double>;

// Ends the whole job. An exception would unwind one rank into collective calls that the others never make.
[[noreturn]] void fail(const std::string& message);

// A CUDA stream on the GPU that has the device heap. Where there is none, the calling thread does each job at once.
class Stream {
 public:
  enum Priority { normal, high };

  static std::unique_ptr<Stream> make(Priority priority = normal);
  virtual ~Stream() = default;

  virtual shmemx_stream_t handle() const = 0;
  virtual Array allocate(std::size_t count) const = 0;
  // Host memory that kernels can reach too.
  virtual Array allocate_pinned(std::size_t count) const = 0;

  virtual void launch(const Kernel& kernel, const Pass& pass) = 0;
  virtual void copy(double* to, const double* from, std::size_t count) = 0;
  // Holds this stream's later work until what `other` has been given so far has ended.
  virtual void follow(const Stream& other) = 0;
  virtual void synchronize() = 0;
};

// Deals a node's GPUs, if it has any, to its ranks in turn. Call it before anything makes OpenSHMEM settle on one.
void choose_gpu(int rank_in_node);
std::unique_ptr<Stream> make_gpu_stream(Stream::Priority priority);
