#pragma once

#include <cstdint>

#include "headrace/execution.hpp"
#include "headrace/model.hpp"

namespace headrace::store {

// The device that was given, or else the host.
Device given_or_host(const Execution& execution);

using model::Work;

struct Job {
  Work work;
  std::uint64_t bytes;
  double weight = 1;  // The kernel's work for each byte, as a multiple of that at the default settings.
};

// By the model. `started` says that this process has paid for CUDA's start already.
bool gpu_is_faster(const Job& job, unsigned threads, bool started);

// The device that was given; or a GPU, if that is faster and works; or `fallback`.
Device choose_device(const Execution& execution, const Device& fallback, const Job& job);

}  // namespace headrace::store
