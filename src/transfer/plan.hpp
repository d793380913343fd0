#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/internal.hpp"
#include "base/sizes.hpp"
#include "headrace/transfer.hpp"

namespace headrace::transfer {

enum class Operation { read, write, send, receive };

// Into the buffer.
constexpr bool is_inward(Operation operation) {
  return operation == Operation::read || operation == Operation::receive;
}
constexpr bool is_message(Operation operation) {
  return operation == Operation::send || operation == Operation::receive;
}
inline bool has_gaps(const ConstPitchedSpan& span) { return span.extent().size() != span.size(); }

HEADRACE_INTERNAL std::string_view to_string(Operation operation);
// In any letter case.
std::optional<Route> parse_route(std::string_view name);

inline constexpr std::uint64_t kLeastPiece = 4 * kKiB;
inline constexpr std::uint64_t kMostPiece = 16 * kMiB;

// How one run of bytes travels between a buffer and a file or a peer. An exchange has several such parts.
struct Plan {
  Operation operation = Operation::read;
  std::uint64_t size = 0;  // For a receive, that of the buffer.
  Route route = Route::mapped;
  std::uint64_t piece = kMostPiece;
  // Pinned memory: none if mapped, `size` if pinned, and a power of two of at least two pieces if pipelined.
  std::uint64_t window = 0;
  // How often the device may stop looking for more to copy, and be started again.
  unsigned rounds = 1;
  // The bytes may bypass the window, and go through memory that two ranks' devices share.
  bool ipc = false;
  // The tuner wants to know how long it takes.
  bool timed = false;

  [[nodiscard]] bool inward() const { return is_inward(operation); }
};

}  // namespace headrace::transfer
