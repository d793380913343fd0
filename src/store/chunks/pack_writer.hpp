#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/threads.hpp"
#include "store/chunks/index.hpp"

namespace headrace::store {

// Puts encoded chunks into packs, and each finished pack into the store and the index. Threads that come at the same
// moment write different packs, because writes to one file take turns. Packs that were finished before a failure stay
// for the next save to reuse.
class PackWriter {
 public:
  // `indexed` hears of the chunks of each finished pack, on a thread of ours.
  PackWriter(Index& index, Lease& lease, std::function<void(std::span<const Slot>)> indexed = {});
  ~PackWriter();

  // The slots' offsets count from `bytes`, where they lie end to end. Any thread may call.
  void append(std::span<const Slot> slots, ByteView bytes);
  // Finishes the open packs. More may be appended afterwards.
  void flush();

  [[nodiscard]] std::uint64_t written_bytes() const { return written_bytes_; }

 private:
  struct OpenPack;

  std::unique_ptr<OpenPack> take_pack();
  void finish(std::shared_ptr<OpenPack> pack);

  Index& index_;
  Lease& lease_;
  const std::function<void(std::span<const Slot>)> indexed_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<OpenPack>> idle_;
  std::atomic<std::uint64_t> written_bytes_ = 0;
  // Syncs wait on the disk, so they stay off the threads that compress.
  ThreadPool sync_threads_{4};
  TaskGroup syncs_{sync_threads_, 8};
};

// The most chunks in one call of PackWriter::append.
inline constexpr std::size_t kMostChunksInAppend = 1024;

}  // namespace headrace::store
