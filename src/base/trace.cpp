#include "base/trace.hpp"

#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "base/environment.hpp"

namespace headrace {
namespace {

// Chrome's trace event format. Events stream to the file, so memory stays flat, and viewers accept the array without
// its end if the process is killed. The FILE stays open for threads that outlive main.
std::FILE* timeline() {
  static std::FILE* const file = []() -> std::FILE* {
    std::optional<std::string> path = environment("HEADRACE_TRACE");
    if (!path) return nullptr;
    if (const std::size_t at = path->rfind("%p"); at != std::string::npos)
      path->replace(at, 2, std::to_string(::getpid()));
    std::FILE* opened = std::fopen(path->c_str(), "we");
    if (opened == nullptr) {
      std::perror("headrace: HEADRACE_TRACE");
      return nullptr;
    }
    std::fprintf(opened, R"([{"name":"process_name","ph":"M","pid":%d,"args":{"name":"headrace"}})", ::getpid());
    std::atexit([] { std::fputs("\n]\n", timeline()); });
    return opened;
  }();
  return file;
}

double microseconds(std::chrono::steady_clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

// 0 while the thread is on its own lane.
thread_local int named_lane = 0;

}  // namespace

bool tracing() { return timeline() != nullptr; }

TraceLane::TraceLane(const std::string& name) {
  if (!tracing()) return;
  constexpr int kAboveEveryThread = 1 << 23;
  static std::mutex mutex;
  static auto& lanes = *new std::map<std::string, int>;
  const std::lock_guard lock(mutex);
  const auto [lane, fresh] = lanes.emplace(name, kAboveEveryThread + static_cast<int>(lanes.size()));
  named_lane = lane->second;
  if (!fresh) return;
  std::fprintf(timeline(),
               ",\n"
               R"({"name":"thread_name","ph":"M","pid":%d,"tid":%d,"args":{"name":"%s"}})",
               ::getpid(), named_lane, name.c_str());
}

TraceLane::~TraceLane() { named_lane = 0; }

TraceScope::TraceScope(const char* name, std::uint64_t bytes) : name_(name), bytes_(bytes) {
  if (timeline() != nullptr) start_ = std::chrono::steady_clock::now();
}

TraceScope::~TraceScope() {
  if (timeline() == nullptr) return;
  // Whole microseconds, because the program's locale may write a decimal comma.
  std::fprintf(timeline(),
               ",\n"
               R"({"name":"%s","ph":"X","pid":%d,"tid":%d,"ts":%.0f,"dur":%.0f,"args":{"bytes":%)" PRIu64 "}}",
               name_, ::getpid(), named_lane != 0 ? named_lane : ::gettid(), microseconds(start_.time_since_epoch()),
               microseconds(std::chrono::steady_clock::now() - start_), bytes_);
}

}  // namespace headrace
