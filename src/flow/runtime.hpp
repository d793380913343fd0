#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "flow/ends/endpoint.hpp"
#include "flow/sizing.hpp"
#include "headrace/flow.hpp"
#include "headrace/flow_kernels.hpp"

namespace headrace::flow {

// What an Engine and its arrays share: the devices themselves, or the way to a server.
class Runtime {
 public:
  struct Traits {
    std::vector<std::string> devices;
    Budgets budgets;
    Sizing sizing;
    KernelList kernels;
    bool needs_gpu_kernels = false;
  };

  virtual ~Runtime() = default;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  // Null if there is none.
  [[nodiscard]] const detail::NamedKernel* find_kernel(std::string_view name) const;

  // The caller's memory, as an input or output. Throws where the devices cannot reach it.
  [[nodiscard]] virtual std::shared_ptr<Endpoint> reach(const char* action, const MemoryLayout& layout,
                                                        const Extent& extent,
                                                        std::shared_ptr<const void> owner) const = 0;

  virtual Report plan(const std::vector<Output>& outputs, const RunOptions& options) = 0;
  virtual Report run(const std::vector<Output>& outputs, const RunOptions& options) = 0;
  virtual void trim() = 0;

  // Throws where waiting for a turn would never end.
  void check_caller() const;

 protected:
  Traits traits_;

 private:
  const pid_t process_ = ::getpid();
};

// Marks a thread as one that a run waits for, so that it can be refused rather than wait for its own turn.
class InsideRun {
 public:
  explicit InsideRun(const Runtime& runtime) : outer_(std::exchange(current_, &runtime)) {}
  InsideRun(const InsideRun&) = delete;
  InsideRun& operator=(const InsideRun&) = delete;
  ~InsideRun() { current_ = outer_; }

  static bool of(const Runtime& runtime) { return current_ == &runtime; }

 private:
  static inline thread_local const Runtime* current_ = nullptr;

  const Runtime* outer_;
};

}  // namespace headrace::flow
