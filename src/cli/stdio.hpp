#pragma once

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string_view>
#include <system_error>

#include <fmt/core.h>

#include <headrace/error.hpp>

// For the text files that the command reads and writes itself.
namespace headrace::cli {

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Throws "ACTION PATH: what errno says".
[[noreturn]] inline void fail_system(std::string_view action, std::string_view path, int error = errno) {
  const Errc code = error == ENOENT   ? Errc::not_found
                    : error == EACCES ? Errc::permission_denied
                    : error == ENOSPC ? Errc::no_space
                                      : Errc::io;
  throw Error(code, fmt::format("{} {}: {}", action, path, std::generic_category().message(error)));
}

}  // namespace headrace::cli
