#pragma once

#include <array>

#include "base/bytes.hpp"

// ChaCha20-Poly1305 (RFC 8439) of one message, on the calling thread. `to` may be the message itself.
namespace headrace::kernels {

using CipherKey = std::array<std::uint8_t, 32>;
using Nonce = std::array<std::uint8_t, 12>;
using Tag = std::array<std::uint8_t, 16>;

Tag encrypt_on_host(const CipherKey& key, const Nonce& nonce, ByteView associated, ByteView message, std::byte* to);
// False, with zeros at `to`, unless the tag is right.
[[nodiscard]] bool decrypt_on_host(const CipherKey& key, const Nonce& nonce, ByteView associated, ByteView message,
                                   const Tag& tag, std::byte* to);

}  // namespace headrace::kernels
