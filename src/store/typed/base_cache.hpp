#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/threads.hpp"
#include "store/chunks/pack.hpp"

namespace headrace::store {

// Keeps the bases that deltas were made on, as a device decodes them. Saves pass over all of them in one order, so it
// evicts nothing to make room, only what a whole save did not use. It is never asked whether the store has a chunk, and
// what it gives is checked. Any thread may call.
class BaseCache {
 public:
  struct Base {
    Bytes bytes;
    std::uint32_t width;  // As in DecodeTask.
  };

  struct Use {
    Digest hash;
    ByteView bytes;
    std::uint32_t width;
  };

  explicit BaseCache(std::uint64_t budget) : budget_(budget) {}

  [[nodiscard]] std::shared_ptr<const Base> find(const Digest& hash) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(hash);
    return found == entries_.end() ? nullptr : found->second.base;
  }

  void keep(std::span<const Use> uses, ThreadPool& workers) {
    std::vector<const Use*> admitted;
    std::unique_lock lock(mutex_);
    for (const Use& use : uses) {
      if (const auto found = entries_.find(use.hash); found != entries_.end()) {
        found->second.used = true;
      } else if (const std::uint64_t size = use.bytes.size() + kEntrySize; size <= budget_ - size_) {
        size_ += size;
        entries_[use.hash] = {nullptr, size, true};
        admitted.push_back(&use);
      }
    }
    lock.unlock();
    std::vector<std::shared_ptr<const Base>> bases(admitted.size());
    workers.parallel_for(admitted.size(), [&](std::size_t i) {
      bases[i] = std::make_shared<const Base>(
          Base{{admitted[i]->bytes.begin(), admitted[i]->bytes.end()}, admitted[i]->width});
    });
    lock.lock();
    for (std::size_t i = 0; i < admitted.size(); ++i) entries_[admitted[i]->hash].base = std::move(bases[i]);
  }

  void end_save() {
    const std::lock_guard lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const bool stays = std::exchange(entry->second.used, false) && entry->second.saves++ < kSavesUnread;
      if (!stays) size_ -= entry->second.size;
      entry = stays ? std::next(entry) : entries_.erase(entry);
    }
  }

 private:
  static constexpr std::uint64_t kEntrySize = 160;
  // Only reading a base shows that the store still has it whole.
  static constexpr int kSavesUnread = 3;

  struct Entry {
    std::shared_ptr<const Base> base;
    std::uint64_t size = 0;
    bool used = false;
    int saves = 0;
  };

  const std::uint64_t budget_;
  mutable std::mutex mutex_;
  std::unordered_map<Digest, Entry, DigestHasher> entries_;
  std::uint64_t size_ = 0;
};

}  // namespace headrace::store
