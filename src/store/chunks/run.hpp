#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/chunks/filter.hpp"
#include "store/chunks/pack.hpp"

// A run is one file of the index: where the chunks of some packs are, sorted by hash.
namespace headrace::store {

struct PackSummary {
  std::string id;
  std::uint64_t size = 0;
  std::uint32_t chunks = 0;
};

struct RunEntry {
  Slot slot;
  std::uint32_t pack = 0;  // Among the run's.

  friend bool operator<(const RunEntry& a, const RunEntry& b) {
    const int order = std::memcmp(&a.slot.hash, &b.slot.hash, sizeof(Digest));
    return order != 0 ? order < 0 : a.pack < b.pack;
  }
};

// About eight entries whose hashes start alike, which are read and checked together.
struct Bucket {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  std::uint64_t check = 0;
};

class RunWriter {
 public:
  RunWriter(std::unique_ptr<Disk::Output> output, std::vector<PackSummary> packs);

  // In order.
  void add(const RunEntry& entry);
  // Gives the file's size.
  std::uint64_t finish();

 private:
  void close_buckets_before(std::uint64_t bucket);
  void write_entries();

  std::unique_ptr<Disk::Output> output_;
  const std::vector<PackSummary> packs_;
  const std::uint64_t bucket_count_;
  Filter filter_;
  std::vector<Bucket> buckets_;
  std::vector<RunEntry> unwritten_;
  std::uint32_t count_ = 0;
  std::uint32_t open_count_ = 0;
};

// Only the list of packs and the filter are held in memory. Calls throw where they meet damage.
class Run {
 public:
  Run(Disk& disk, std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::vector<PackSummary>& packs() const { return packs_; }
  [[nodiscard]] std::uint64_t entries() const { return entries_; }
  [[nodiscard]] std::uint64_t filter_size() const { return filter_blocks_ * Filter::kBlockSize; }

  // Without it, every look-up reads the disk.
  void load_filter();

  // Any thread may call these. Large filters miss the cache, so let all runs expect a hash before one is asked.
  void expect(const Digest& hash) const {
    if (filter_) filter_->prefetch(hash);
  }
  [[nodiscard]] bool may_hold(const Digest& hash) const { return !filter_ || filter_->may_hold(hash); }
  [[nodiscard]] std::vector<RunEntry> find(const Digest& hash) const;

  // Reads the entries in order, a few thousand to a call, moving `bucket` on from 0. Empty at the end.
  std::vector<RunEntry> read_on(std::uint64_t& bucket) const;

 private:
  [[nodiscard]] std::vector<RunEntry> read_buckets(std::uint64_t first, std::uint64_t count) const;

  std::string path_;
  std::unique_ptr<Disk::Input> input_;
  std::uint64_t entries_ = 0;
  std::uint64_t buckets_ = 0;
  std::uint64_t filter_blocks_ = 0;
  Digest filter_hash_;
  std::vector<PackSummary> packs_;
  std::optional<Filter> filter_;
};

}  // namespace headrace::store
