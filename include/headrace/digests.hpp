#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "headrace/device.hpp"
#include "headrace/export.hpp"
#include "headrace/hashing.hpp"

// The standard digests. Each call runs after the work already queued on the stream, and has finished when it returns.
// Every span may be host or device memory, of any length and alignment.
namespace headrace {

// Collisions can be forged for MD5 and SHA-1, so they show accidents but not tampering.
enum class DigestKind { md5, sha1, sha256 };

// In bytes.
constexpr std::uint64_t digest_size(DigestKind kind) {
  return kind == DigestKind::md5 ? 16 : kind == DigestKind::sha1 ? 20 : 32;
}

// As md5sum prints it: without the zeros that follow a short digest.
inline std::string to_hex(const Digest& digest, DigestKind kind) {
  return to_hex(digest).substr(0, 2 * digest_size(kind));
}

// Fills `digests`, which has exactly the room, with one for each message, end to end. One message cannot be shared
// among threads, so a GPU needs many thousands to be busy, and leaves the few very long ones to the host.
HEADRACE_API void digest_batch(DigestKind kind, std::span<const ConstSpan> messages, Span digests,
                               const Stream& stream);

// The same for each `segment_size` bytes, from 1 to 1 GiB. The last segment may be shorter; empty input has none.
HEADRACE_API void digest_segments(DigestKind kind, ConstSpan bytes, std::uint64_t segment_size, Span digests,
                                  const Stream& stream);

// The digest of one message that arrives in parts. The result does not depend on how it was divided.
class HEADRACE_API Digester {
 public:
  // Without a segment size this is the standard digest, which one host thread computes wherever the bytes lie. With one
  // it is a tree digest: the digest of the segments' digests, end to end. That is parallel, and has another value.
  Digester(const Stream& stream, DigestKind kind, std::optional<std::uint64_t> segment_size = {});
  Digester(Digester&&) noexcept;
  Digester& operator=(Digester&&) noexcept;
  ~Digester();

  void update(ConstSpan bytes);
  // Ends the message; the next update starts another. Zeros follow the first digest_size(kind) bytes.
  Digest finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
