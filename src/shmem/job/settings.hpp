#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headrace::shmem {

// What the environment asks for.
struct Settings {
  // Throws Errc::invalid_argument, naming the variable.
  static Settings read();
  // The text for SHMEM_INFO.
  [[nodiscard]] std::string describe() const;

  std::uint64_t host_bytes = 0;
  std::uint64_t device_bytes = 0;
  bool share_memory = true;
  std::optional<bool> direct;  // Whether UCX reaches into symmetric memory itself; unset is where an adapter can.
  bool print_version = false;
  bool print_info = false;
  bool debug = false;
};

// By the rule for SHMEM_SYMMETRIC_SIZE: a decimal number, then perhaps k, m, g or t, after which anything may follow.
std::optional<std::uint64_t> parse_heap_size(std::string_view text);

}  // namespace headrace::shmem
