#pragma once

#include <stdexcept>
#include <string_view>

#include "headrace/export.hpp"

namespace headrace {

// Later releases may add codes at the end.
enum class Errc {
  invalid_argument = 1,
  not_found,
  already_exists,
  permission_denied,
  no_space,
  io,
  truncated,  // A file ended before the bytes that were asked for.
  not_a_store,
  damaged,      // Stored bytes are missing or wrong.
  unsupported,  // Written by a newer version, or past a stated limit.
  lease_lost,   // The work stalled for so long that gc gave it up. Nothing was published.
  no_device,
  device_failure,
  out_of_memory,
  cancelled,
  message_too_long,  // For the buffer that was to receive it.
  peer_failed,       // Another rank, or a server, failed at its part or has gone.
  wrong_password,    // Or none, for an encrypted store; or one for a store that is not encrypted.
  busy,              // Other work is in the way for now.
};

// The enumerator's spelling, such as "not_found".
HEADRACE_API std::string_view to_string(Errc code);

// What the library throws, std::bad_alloc aside. what() is one line of valid UTF-8 that is safe to show on a terminal.
class HEADRACE_API Error : public std::runtime_error {
 public:
  Error(Errc code, std::string_view message);

  [[nodiscard]] Errc code() const noexcept { return code_; }

 private:
  Errc code_;
};

}  // namespace headrace
