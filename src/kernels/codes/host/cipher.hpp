#pragma once

#include "base/bytes.hpp"
#include "headrace/cipher.hpp"

// ChaCha20-Poly1305 (RFC 8439) of one message, on the calling thread. `to` may be the message itself.
namespace headrace::kernels {

using CipherKey = headrace::CipherKey;
using Nonce = CipherNonce;
using Tag = CipherTag;

Tag encrypt_on_host(const CipherKey& key, const Nonce& nonce, ByteView associated, ByteView message, std::byte* to);
// False, with zeros at `to`, unless the tag is right.
[[nodiscard]] bool decrypt_on_host(const CipherKey& key, const Nonce& nonce, ByteView associated, ByteView message,
                                   const Tag& tag, std::byte* to);

}  // namespace headrace::kernels
