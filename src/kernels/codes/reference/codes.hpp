#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "headrace/cipher.hpp"

// The codes as they are specified, slowly. Every fast path must equal these; they share no code with it.
namespace headrace::reference {

void bloom_insert(Bytes& filter, ByteView hashes);
Bytes bloom_query(ByteView filter, ByteView hashes);

std::vector<Bytes> parity_stripes(const std::vector<Bytes>& data, unsigned parity);

struct Sealed {
  Bytes text;
  CipherTag tag;
};

CipherTag poly1305(ByteView key, ByteView message);
Sealed seal(const CipherKey& key, const CipherNonce& nonce, ByteView associated, ByteView message);

}  // namespace headrace::reference
