#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "base/error.hpp"

namespace headrace {

// Nothing where the variable is unset or empty.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the library sets no variable.
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

inline std::optional<bool> environment_switch(const char* name) {
  const std::optional<std::string> text = environment(name);
  if (!text) return std::nullopt;
  if (*text != "0" && *text != "1") fail(Errc::invalid_argument, "{} is \"{}\", which is neither 0 nor 1", name, *text);
  return *text == "1";
}

}  // namespace headrace
