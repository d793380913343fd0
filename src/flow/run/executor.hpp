#pragma once

#include <array>
#include <exception>
#include <functional>
#include <vector>

#include "base/threads.hpp"
#include "flow/lower/job.hpp"
#include "flow/ranks.hpp"
#include "flow/run/tiers.hpp"
#include "flow/runtime.hpp"

namespace headrace::flow {

// For benchmarks: one half of a plan, with no waits. The outputs are rubbish, and so is whatever was kept.
enum class Part { whole, compute, transfers };

struct Errand {
  const Job& job;
  const Plan& plan;
  std::span<const Sink> sinks;  // By output.
  const Runtime& runtime;
  Ranks& ranks;
  const std::function<void(const Progress&)>& progress;
  Part part = Part::whole;
};

struct Outcome {
  std::exception_ptr failure;  // None where the run stopped for another rank's.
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
//
// A rank that stops early still sends and receives each of its messages, but empty, so that no other waits for ever.
Outcome execute(const Errand& errand, Tiers& tiers, ThreadPool& threads);

}  // namespace headrace::flow
