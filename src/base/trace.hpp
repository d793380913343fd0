#pragma once

#include <chrono>
#include <cstdint>

#include "base/internal.hpp"

namespace headrace {

// Puts its own lifetime on this thread's lane of the timeline that HEADRACE_TRACE names. Costs a test when that is
// unset.
class HEADRACE_INTERNAL TraceScope {
 public:
  // `name` is a literal that needs no escaping in JSON.
  explicit TraceScope(const char* name, std::uint64_t bytes = 0);
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope();

 private:
  const char* name_;
  std::uint64_t bytes_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace headrace
