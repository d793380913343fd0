#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/internal.hpp"

namespace headrace {

bool tracing();

// While it lives, this thread's scopes go on the timeline's lane of this name, whichever thread had it before.
class TraceLane {
 public:
  // `name` needs no escaping in JSON.
  explicit TraceLane(const std::string& name);
  TraceLane(const TraceLane&) = delete;
  TraceLane& operator=(const TraceLane&) = delete;
  ~TraceLane();
};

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
