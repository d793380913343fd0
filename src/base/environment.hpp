#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace headrace {

// Nothing where the variable is unset or empty.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the library sets no variable.
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace headrace
