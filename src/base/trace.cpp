#include "base/trace.hpp"

#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "base/environment.hpp"

namespace headrace {
namespace {

// Chrome's trace event format. Events stream to the file, so memory stays flat, and viewers accept the array without
// its end if the process is killed. The FILE stays open for threads that outlive main.
std::FILE* timeline() {
  static std::FILE* const file = []() -> std::FILE* {
    const std::optional<std::string> path = environment("HEADRACE_TRACE");
    if (!path) return nullptr;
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

}  // namespace

TraceScope::TraceScope(const char* name, std::uint64_t bytes) : name_(name), bytes_(bytes) {
  if (timeline() != nullptr) start_ = std::chrono::steady_clock::now();
}

TraceScope::~TraceScope() {
  if (timeline() == nullptr) return;
  // Whole microseconds, because the program's locale may write a decimal comma.
  std::fprintf(timeline(),
               ",\n"
               R"({"name":"%s","ph":"X","pid":%d,"tid":%d,"ts":%.0f,"dur":%.0f,"args":{"bytes":%)" PRIu64 "}}",
               name_, ::getpid(), ::gettid(), microseconds(start_.time_since_epoch()),
               microseconds(std::chrono::steady_clock::now() - start_), bytes_);
}

}  // namespace headrace
