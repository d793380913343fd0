#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "base/internal.hpp"
#include "headrace/error.hpp"

namespace headrace {

template <class... Args>
[[noreturn]] void fail(Errc code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

// Throws "ACTION PATH: what errno says", with the nearest code.
[[noreturn]] HEADRACE_INTERNAL void fail_system(std::string_view action, std::string_view path, int error = errno);

// Inside a catch block: what was caught, as an Error.
HEADRACE_INTERNAL Error current_error();

// Runs `action`. False where it fails with `expected`, as when another process got there first.
template <class Action>
bool succeeds_unless(Errc expected, const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.code() != expected) throw;
    return false;
  }
}

}  // namespace headrace
