#include "store/chunks/chunk_writer.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/shares.hpp"
#include "base/trace.hpp"
#include "kernels/host/blake3.hpp"
#include "kernels/xet.hpp"

namespace headrace::store {

ChunkWriter::ChunkWriter(Index& index, Lease& lease, ThreadPool& workers)
    : index_(index),
      workers_(workers),
      packs_(index, lease,
             [this](std::span<const Slot> slots) {
               const std::lock_guard lock(mutex_);
               for (const Slot& slot : slots) unindexed_.erase(slot.hash);
             }),
      workspaces_(workers.size(), [] { return std::make_unique<Workspace>(); }),
      tasks_(workers, 8 + std::size_t{4} * workers.size()) {}

bool ChunkWriter::claim(const Digest& hash) {
  // In this order, because a chunk enters the index before it leaves the set.
  if (const std::lock_guard lock(mutex_); !unindexed_.insert(hash).second) return false;
  if (!index_.can_reuse(hash)) return true;
  const std::lock_guard lock(mutex_);
  unindexed_.erase(hash);
  return false;
}

std::vector<bool> ChunkWriter::claim(std::span<const Digest> hashes) {
  constexpr std::size_t kInTask = 128;
  std::vector<bool> claimed(hashes.size());
  std::unique_lock lock(mutex_);
  for (std::size_t i = 0; i < hashes.size(); ++i) claimed[i] = unindexed_.insert(hashes[i]).second;
  lock.unlock();
  std::vector<std::uint8_t> stored(hashes.size());
  in_shares(workers_, hashes.size(), kInTask, [&](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) {
      stored[i] = claimed[i] && index_.can_reuse(hashes[i]) ? 1 : 0;
    }
  });
  lock.lock();
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    if (stored[i] == 0) continue;
    unindexed_.erase(hashes[i]);
    claimed[i] = false;
  }
  return claimed;
}

void ChunkWriter::write(ChunkGroup group) {
  if (group.members.empty()) return;
  tasks_.run([this, group = std::move(group)]() mutable {
    group.ready.wait();
    const std::shared_ptr<Workspace> workspace = workspaces_.take();
    Bytes& encoded = workspace->encoded;
    if (encoded.size() < group.size) encoded.resize(group.size);
    std::vector<Slot> slots;
    std::uint32_t offset = 0;
    for (const TraceScope trace("compress", group.size); const auto& [hash, bytes] : group.members) {
      const auto [codec, size] = workspace->compressor.encode(bytes, encoded.data() + offset);
      slots.push_back(
          {hash, offset, static_cast<std::uint32_t>(size), static_cast<std::uint32_t>(bytes.size()), 0, codec});
      offset += static_cast<std::uint32_t>(size);
    }
    group.owners.clear();
    packs_.append(slots, std::span(encoded).first(offset));
  });
}

Digest ChunkWriter::put(Bytes chunk, std::uint64_t* new_bytes) {
  const Digest hash = hash_of(chunk);
  const std::uint64_t size = chunk.size();
  if (put_hashed(hash, std::move(chunk)) && new_bytes != nullptr) *new_bytes += size;
  return hash;
}

Digest ChunkWriter::hash_of(ByteView chunk) { return blake3::hash(chunk, xet::kChunkKey); }

bool ChunkWriter::put_hashed(const Digest& hash, Bytes chunk) {
  if (chunk.size() > kLargestChunk) fail(Errc::unsupported, "an entry holds more than 16 MiB of attributes or shards");
  if (!claim(hash)) return false;
  const auto owner = std::make_shared<const Bytes>(std::move(chunk));
  metadata_.add(hash, *owner);
  metadata_.owners.push_back(owner);
  if (metadata_.full()) write(std::exchange(metadata_, {}));
  return true;
}

void ChunkWriter::flush() {
  const TraceScope trace("finish packs");
  write(std::exchange(metadata_, {}));
  tasks_.wait();
  packs_.flush();
}

void ChunkWriter::finish(bool merge, std::uint64_t added_by_others) {
  flush();
  if (merge) index_.merge_some(added_by_others);
  index_.flush();
}

}  // namespace headrace::store
