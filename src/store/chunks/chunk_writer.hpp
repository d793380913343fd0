#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "base/recycler.hpp"
#include "headrace/device.hpp"
#include "store/chunks/pack_writer.hpp"

namespace headrace::store {

// Chunks in host memory that are compressed as one task.
struct ChunkGroup {
  struct Member {
    Digest hash;
    ByteView bytes;
  };

  static constexpr std::uint64_t kFullSize = 512 * kKiB;

  void add(const Digest& hash, ByteView bytes) {
    members.push_back({hash, bytes});
    size += bytes.size();
  }
  [[nodiscard]] bool full() const { return size >= kFullSize || members.size() == kMostChunksInAppend; }

  std::vector<Member> members;
  std::uint64_t size = 0;
  // The bytes are in place once this has happened, and stay there for as long as these live.
  Event ready;
  std::vector<std::shared_ptr<const void>> owners;
};

// Stores each chunk that the store lacks, once, compressing in the background. One thread may call.
class ChunkWriter {
 public:
  ChunkWriter(Index& index, Lease& lease, ThreadPool& workers);

  // True the first time that a chunk is offered which the store lacks. The caller must then write it.
  bool claim(const Digest& hash);
  // Blocks while the workers are far behind.
  void write(ChunkGroup group);

  // Hashes, claims and writes one chunk of metadata.
  Digest put(Bytes chunk);

  // Waits until no group is in use any more.
  void wait() { tasks_.wait(); }
  // Gives up what has not started and waits for the rest.
  void abandon() noexcept { tasks_.cancel(); }
  // Everything claimed is durable and indexed when this returns.
  void finish();

  [[nodiscard]] std::uint64_t written_bytes() const { return packs_.written_bytes() + index_.written_bytes(); }

 private:
  struct Workspace {
    Compressor compressor;
    Bytes encoded;
  };

  Index& index_;
  std::mutex mutex_;
  std::unordered_set<Digest, DigestHasher> unindexed_;
  PackWriter packs_;
  Recycler<Workspace> workspaces_;
  ChunkGroup metadata_;
  TaskGroup tasks_;
};

}  // namespace headrace::store
