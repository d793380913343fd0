#pragma once

#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "headrace/chunking.hpp"

// The rules as they are specified, slowly. Every fast path must equal these; they share only constants with it.
namespace headrace::reference {

Digest blake3(ByteView message, const std::optional<Blake3Key>& key = {});
Digest digest(DigestKind kind, ByteView message);
// End to end.
Bytes segment_digests(DigestKind kind, ByteView input, std::size_t segment_size);
std::vector<Chunk> chunks(ByteView input, const ChunkerOptions& options = {});
Digest xet_file_hash(std::vector<Chunk> chunks);

}  // namespace headrace::reference
