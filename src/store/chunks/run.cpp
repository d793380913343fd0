#include "store/chunks/run.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "kernels/host/blake3.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {
namespace {

static_assert(sizeof(RunEntry) == 84 && std::has_unique_object_representations_v<RunEntry>);
static_assert(sizeof(Bucket) == 16);

constexpr std::string_view kRunMagic = "HRlookup";
constexpr std::uint64_t kEntriesInBucket = 8;
constexpr std::uint64_t kMostEntriesInRead = 1 << 20;

std::uint32_t bucket_of(const Digest& hash, std::uint64_t buckets) {
  return static_cast<std::uint32_t>(__builtin_bswap32(load<std::uint32_t>(hash.bytes.data())) * buckets >> 32);
}

// It runs at every look-up, where BLAKE3 would take most of the time. Each step can be undone, so damage to one word
// always shows.
std::uint64_t bucket_check(std::uint64_t bucket, std::span<const RunEntry> entries) {
  const ByteView bytes = std::as_bytes(entries);
  std::uint64_t check = ~bucket;
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    check = std::rotl((check ^ load<std::uint32_t>(&bytes[at])) * 0x9e3779b97f4a7c15, 29);
  }
  return check;
}

// Look-ups would miss an entry that is out of place, and a merge would misplace others after it.
bool belong_in(std::uint64_t bucket, std::uint64_t buckets, std::span<const RunEntry> entries) {
  const auto by_hash = [](const RunEntry& a, const RunEntry& b) {
    return std::memcmp(&a.slot.hash, &b.slot.hash, sizeof(Digest)) < 0;
  };
  return entries.empty() || (std::is_sorted(entries.begin(), entries.end(), by_hash) &&
                             bucket_of(entries.front().slot.hash, buckets) == bucket &&
                             bucket_of(entries.back().slot.hash, buckets) == bucket);
}

std::uint64_t count_chunks(const std::vector<PackSummary>& packs) {
  std::uint64_t chunks = 0;
  for (const PackSummary& pack : packs) chunks += pack.chunks;
  return chunks;
}

}  // namespace

RunWriter::RunWriter(std::unique_ptr<Disk::Output> output, std::vector<PackSummary> packs)
    : output_(std::move(output)),
      packs_(std::move(packs)),
      bucket_count_(count_chunks(packs_) / kEntriesInBucket + 1),
      filter_(Filter::blocks_for(count_chunks(packs_))) {}

void RunWriter::add(const RunEntry& entry) {
  close_buckets_before(bucket_of(entry.slot.hash, bucket_count_));
  unwritten_.push_back(entry);
  ++count_;
  ++open_count_;
}

void RunWriter::close_buckets_before(std::uint64_t bucket) {
  while (buckets_.size() < bucket) {
    buckets_.push_back(
        {count_ - open_count_, open_count_, bucket_check(buckets_.size(), std::span(unwritten_).last(open_count_))});
    open_count_ = 0;
    if (unwritten_.size() >= 4096) write_entries();
  }
}

void RunWriter::write_entries() {
  // In a loop of their own, the filter's cache misses overlap.
  for (const RunEntry& entry : unwritten_) filter_.insert(entry.slot.hash);
  output_->append(std::as_bytes(std::span(unwritten_)));
  unwritten_.clear();
}

std::uint64_t RunWriter::finish() {
  close_buckets_before(bucket_count_);
  write_entries();
  Encoder body;
  body.number(count_);
  body.number(bucket_count_);
  body.number(filter_.bytes().size() / Filter::kBlockSize);
  body.fixed(blake3::hash(filter_.bytes()));
  body.number(packs_.size());
  for (const PackSummary& pack : packs_) {
    body.text(pack.id);
    body.number(pack.size);
    body.number(pack.chunks);
  }
  const Bytes footer = make_footer(kRunMagic, body.bytes());
  output_->append(std::as_bytes(std::span(buckets_)));
  output_->append(filter_.bytes());
  output_->append(footer);
  output_->finish();
  return count_ * sizeof(RunEntry) + bucket_count_ * sizeof(Bucket) + filter_.bytes().size() + footer.size();
}

Run::Run(Disk& disk, std::string path) : path_(std::move(path)), input_(disk.open(path_)) {
  const Footer footer = read_footer(*input_, kRunMagic, path_);
  Decoder decoder(footer.body, path_);
  entries_ = decoder.number32();
  buckets_ = decoder.number32();
  filter_blocks_ = decoder.number32();
  filter_hash_ = decoder.fixed<Digest>();
  for (std::uint64_t count = decoder.number(); count > 0; --count) {
    PackSummary& pack = packs_.emplace_back();
    pack.id = decoder.text();
    pack.size = decoder.number();
    pack.chunks = static_cast<std::uint32_t>(decoder.number(kMostChunksInPack));
    decoder.require(pack.id.size() == kIdSize && is_hex(pack.id));
  }
  decoder.require(decoder.at_end() && buckets_ > 0 && filter_blocks_ > 0 && entries_ == count_chunks(packs_) &&
                  footer.offset == entries_ * sizeof(RunEntry) + buckets_ * sizeof(Bucket) + filter_size());
}

void Run::load_filter() {
  Filter filter(filter_blocks_);
  input_->read(entries_ * sizeof(RunEntry) + buckets_ * sizeof(Bucket), filter.bytes());
  if (blake3::hash(filter.bytes()) != filter_hash_) fail(Errc::damaged, "the filter of {} fails its checksum", path_);
  filter_ = std::move(filter);
}

std::vector<RunEntry> Run::read_buckets(std::uint64_t first, std::uint64_t count) const {
  const Decoder checker({}, path_);
  // With the next one, which shows that no entry lies between them.
  std::vector<Bucket> buckets(std::min(count + 1, buckets_ - first));
  input_->read(entries_ * sizeof(RunEntry) + first * sizeof(Bucket), std::as_writable_bytes(std::span(buckets)));
  const std::uint64_t begin = buckets[0].first;
  std::uint64_t end = begin;
  for (const Bucket& bucket : std::span(buckets).first(count)) {
    checker.require(bucket.first == std::exchange(end, end + bucket.count));
  }
  checker.require((first > 0 || begin == 0) && end == (buckets.size() > count ? buckets.back().first : entries_));
  checker.require(end <= entries_ && end - begin <= kMostEntriesInRead);

  std::vector<RunEntry> entries(end - begin);
  input_->read(begin * sizeof(RunEntry), std::as_writable_bytes(std::span(entries)));
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::span held = std::span(entries).subspan(buckets[i].first - begin, buckets[i].count);
    if (bucket_check(first + i, held) != buckets[i].check) fail(Errc::damaged, "{} fails a checksum", path_);
    checker.require(belong_in(first + i, buckets_, held));
  }
  for (const auto& [slot, pack] : entries) {
    checker.require(pack < packs_.size() && slot.ordinal < packs_[pack].chunks && slot.size <= kLargestChunk &&
                    slot.stored_size <= kLargestChunk);
  }
  return entries;
}

std::vector<RunEntry> Run::find(const Digest& hash) const {
  if (!may_hold(hash)) return {};
  std::vector<RunEntry> entries = read_buckets(bucket_of(hash, buckets_), 1);
  std::erase_if(entries, [&](const RunEntry& entry) { return entry.slot.hash != hash; });
  return entries;
}

std::vector<RunEntry> Run::read_on(std::uint64_t& bucket) const {
  std::vector<RunEntry> entries;
  while (entries.empty() && bucket < buckets_) {
    const std::uint64_t count = std::min<std::uint64_t>(256, buckets_ - bucket);
    entries = read_buckets(std::exchange(bucket, bucket + count), count);
  }
  return entries;
}

}  // namespace headrace::store
