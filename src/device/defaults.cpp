#include "device/defaults.hpp"

#include <algorithm>
#include <charconv>

#include "base/environment.hpp"
#include "base/threads.hpp"

namespace headrace::device {

unsigned thread_count(unsigned asked) {
  if (asked != 0) return asked;
  const std::optional<std::string> text = environment("HEADRACE_THREADS");
  if (!text) return std::min(usable_cores(), 32U);
  unsigned count = 0;
  const char* const end = text->data() + text->size();
  if (std::from_chars(text->data(), end, count).ptr != end || count < 1 || count > 256) {
    fail(Errc::invalid_argument, "HEADRACE_THREADS is \"{}\", which is not a number from 1 to 256", *text);
  }
  return count;
}

}  // namespace headrace::device
