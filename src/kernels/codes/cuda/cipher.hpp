#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/sizes.hpp"
#include "headrace/device.hpp"
#include "kernels/codes/chacha20.hpp"
#include "kernels/codes/poly1305.hpp"

// What cipher.cu offers.
namespace headrace::kernels::cuda {

// A warp takes this much of a message or of its associated data.
inline constexpr std::uint32_t kCipherPiece = 32 << 10;
inline constexpr std::uint32_t kMostEnvelopes = 1 << 15;
// One host thread lists this many.
inline constexpr std::uint32_t kEnvelopesInShare = 1 << 11;
inline constexpr std::uint32_t kMostShares = kMostEnvelopes / kEnvelopesInShare;

// A message, as the kernels take it. The pieces of its text come first, then those of its associated data.
struct Envelope {
  [[nodiscard]] constexpr std::uint32_t text_pieces() const { return divide_up(size, kCipherPiece); }
  [[nodiscard]] constexpr std::uint32_t pieces() const {
    return text_pieces() + divide_up(associated_size, kCipherPiece);
  }

  const std::byte* from;
  std::byte* to;
  const std::byte* associated;
  std::uint64_t size;
  std::uint64_t associated_size;
  chacha20::Nonce nonce;
  std::uint32_t first_piece;  // Among those of its share, until the first kernel makes it among those of the job.
};

// A message's tag in the making. Its keys are erased at the end.
struct Authenticator {
  poly1305::Sum sum;
  poly1305::Words pad;
  poly1305::Number point;
  poly1305::Number leap;  // The power of the point that takes a lane from one tile to the next.
  bool rejected;
};

struct alignas(16) AlignedTag {
  poly1305::Words words;
};

struct Ciphering {
  chacha20::Key key;
  bool opens;
  std::uint32_t count;
  std::uint32_t pieces;
  std::array<std::uint32_t, kMostShares> pieces_before;
  Envelope* envelopes;
  Authenticator* authenticators;  // Scratch, one for each message.
  std::uint32_t* rejections;      // Scratch.
  AlignedTag* tags;               // Written by sealing, and read by opening.
  std::uint8_t* rejected;         // Written by opening.
};

// Queues kernels and returns. There is at least one message.
void run_cipher(const Stream& stream, const Ciphering& job);

}  // namespace headrace::kernels::cuda
