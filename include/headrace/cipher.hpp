#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/device.hpp"
#include "headrace/export.hpp"

namespace headrace {

using CipherKey = std::array<std::uint8_t, 32>;
using CipherNonce = std::array<std::uint8_t, 12>;
using CipherTag = std::array<std::uint8_t, 16>;

// Each span may be host or device memory, at any alignment, of up to 256 GiB less 64 bytes.
struct CipherMessage {
  // Sealing two messages with one key and one nonce exposes both, and lets others forge tags.
  CipherNonce nonce{};
  ConstSpan from;
  // As long as `from`. It may be `from` itself, but overlaps nothing else in the batch.
  Span to;
  // The tag covers these bytes too, but they are not encrypted.
  ConstSpan associated;
};

// The authenticated cipher of RFC 8439, over batches of messages. A call runs on the stream's device, after the work
// already queued there, and has finished when it returns.
class HEADRACE_API ChaCha20Poly1305 {
 public:
  explicit ChaCha20Poly1305(const Stream& stream);
  ChaCha20Poly1305(ChaCha20Poly1305&&) noexcept;
  ChaCha20Poly1305& operator=(ChaCha20Poly1305&&) noexcept;
  ~ChaCha20Poly1305();

  // Encrypts each message, and writes its tag.
  void seal(const CipherKey& key, std::span<const CipherMessage> messages, std::span<CipherTag> tags);
  // Decrypts each message, and gives the indices of those that fail their tag, in order. Their `to` is all zeros. Until
  // the call returns, any `to` may hold bytes that are not yet checked.
  [[nodiscard]] std::vector<std::size_t> open(const CipherKey& key, std::span<const CipherMessage> messages,
                                              std::span<const CipherTag> tags);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
