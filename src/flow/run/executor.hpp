#pragma once

#include <array>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

#include "base/threads.hpp"
#include "flow/lower/job.hpp"
#include "flow/run/tiers.hpp"

namespace headrace::flow {

// For benchmarks: one half of a plan, with no waits. The outputs are rubbish, and so is whatever was kept.
enum class Part { whole, compute, transfers };

struct Errand {
  const Job& job;
  const Plan& plan;
  std::span<const std::shared_ptr<Endpoint>> sinks;  // By output.
  const std::function<void(const Progress&)>& progress;
  Part part = Part::whole;
};

struct Outcome {
  std::exception_ptr failure;
  // By lane: the commands before the first have run, and those before the second may have touched their memory.
  std::vector<CommandId> ended;
  std::vector<CommandId> begun;

  struct Moved {
    std::uint64_t bytes = 0;
    double seconds = 0;
  };
  std::array<Moved, kChannels> channels{};
};

// Runs any plan, with a thread for each lane, and returns only when all of them and their streams are idle.
//
// A stream is only ever made to wait for an event that has been recorded. For all else the lane's thread waits, before
// it queues the command. So nothing that a callback or another thread does in CUDA can deadlock a run.
Outcome execute(const Errand& errand, Tiers& tiers, ThreadPool& threads);

// Marks a thread as one that a run waits for, so that it can be refused rather than wait for its own turn.
class InsideRun {
 public:
  explicit InsideRun(const Tiers& tiers) : outer_(std::exchange(current_, &tiers)) {}
  InsideRun(const InsideRun&) = delete;
  InsideRun& operator=(const InsideRun&) = delete;
  ~InsideRun() { current_ = outer_; }

  static bool of(const Tiers& tiers) { return current_ == &tiers; }

 private:
  static inline thread_local const Tiers* current_ = nullptr;

  const Tiers* outer_;
};

}  // namespace headrace::flow
