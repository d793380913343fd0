#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/arguments.hpp"

namespace headrace::cli {

// The password is the first line of `file`, if there is one. Otherwise the terminal is asked when one is needed.
Credentials credentials_for(const std::string& store, const std::optional<std::filesystem::path>& file);

inline Store open_store(const Arguments& arguments, const Execution& execution) {
  return Store(arguments.store, execution, credentials_for(arguments.store, arguments.password_file));
}

}  // namespace headrace::cli
