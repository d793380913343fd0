#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headrace/device.hpp"
#include "headrace/export.hpp"

namespace headrace {

struct Digest {
  std::array<std::uint8_t, 32> bytes{};

  friend auto operator<=>(const Digest&, const Digest&) = default;
};

// Byte by byte, as b3sum prints a hash.
HEADRACE_API std::string to_hex(const Digest& digest);
// As four little-endian words, the way Xet prints chunk and file hashes.
HEADRACE_API std::string to_xet_hex(const Digest& digest);

using Blake3Key = std::array<std::uint8_t, 32>;

// Hashing runs on the stream's device, after the work already queued there, and has finished with its input when the
// call returns. Input may be host or device memory, of any length and alignment.

// One BLAKE3 hash for each message.
HEADRACE_API std::vector<Digest> blake3_batch(std::span<const ConstSpan> messages, const Stream& stream,
                                              const std::optional<Blake3Key>& key = {});

// BLAKE3 of one message that arrives in parts. The result does not depend on how it was divided.
class HEADRACE_API Blake3 {
 public:
  explicit Blake3(const Stream& stream, const std::optional<Blake3Key>& key = {});
  Blake3(Blake3&&) noexcept;
  Blake3& operator=(Blake3&&) noexcept;
  ~Blake3();

  void update(ConstSpan bytes);
  // Ends the message. The next update starts another.
  Digest finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
