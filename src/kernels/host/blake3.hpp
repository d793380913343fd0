#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "headrace/hashing.hpp"
#include "kernels/blake3_core.hpp"

// BLAKE3 of host memory on the calling thread, for work that is already spread over threads or too small to spread.
namespace headrace::blake3 {

// As kernels::SubtreeHasher. Leaves and parents of different subtrees share vectors, so give it many at once.
void hash_subtrees(std::span<const Subtree> subtrees, const Mode& mode, Words* values);

std::vector<Digest> hash_each(std::span<const ByteView> messages, const std::optional<Blake3Key>& key = {});
Digest hash(ByteView message, const std::optional<Blake3Key>& key = {});

}  // namespace headrace::blake3
