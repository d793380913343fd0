#pragma once

#include <memory>
#include <memory_resource>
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

// Stores each chunk that the store lacks, once, compressing in the background. Any thread may claim and append, and one
// may do the rest.
class ChunkWriter {
 public:
  ChunkWriter(Index& index, Lease& lease, ThreadPool& workers);

  // True the first time that a chunk is offered which the store lacks. The caller must then write it.
  bool claim(const Digest& hash);
  // The same for many, looked up on the workers. Threads that each claimed one at a time would mostly wait for a lock.
  std::vector<bool> claim(std::span<const Digest> hashes);
  // For chunks that are encoded already, as PackWriter::append.
  void append(std::span<const Slot> slots, ByteView bytes) { packs_.append(slots, bytes); }
  // Blocks while the workers are far behind.
  void write(ChunkGroup group);

  // Hashes, claims and writes one chunk. If it is new, its size is added to `new_bytes`.
  Digest put(Bytes chunk, std::uint64_t* new_bytes = nullptr);
  // Its two halves, of which any thread may do the first. The second tells whether the chunk is new.
  static Digest hash_of(ByteView chunk);
  bool put_hashed(const Digest& hash, Bytes chunk);
  // The whole, for the code that writes trees.
  auto putter() {
    return [this](Bytes chunk) { return put(std::move(chunk)); };
  }

  // Waits until no group is in use any more.
  void wait() { tasks_.wait(); }
  // Gives up what has not started and waits for the rest.
  void abandon() noexcept { tasks_.cancel(); }
  // Look-ups find everything that has been written when this returns.
  void flush();
  // Everything claimed is durable and indexed when this returns. The arguments are for Index::merge_some.
  void finish(bool merge = true, std::uint64_t added_by_others = 0);

  [[nodiscard]] std::uint64_t written_bytes() const { return packs_.written_bytes() + index_.written_bytes(); }

 private:
  struct Workspace {
    Compressor compressor;
    Bytes encoded;
  };

  Index& index_;
  ThreadPool& workers_;
  std::mutex mutex_;
  std::pmr::unsynchronized_pool_resource nodes_;
  std::pmr::unordered_set<Digest, DigestHasher> unindexed_{&nodes_};
  PackWriter packs_;
  Recycler<Workspace> workspaces_;
  ChunkGroup metadata_;
  TaskGroup tasks_;
};

}  // namespace headrace::store
