#include "store/chunks/chunk_reader.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "device/backend.hpp"
#include "kernels/host/blake3.hpp"
#include "kernels/xet.hpp"

namespace headrace::store {
namespace {

constexpr std::size_t kMostOpenPacks = 128;
constexpr std::size_t kMostWorkspaces = 256;

std::vector<Digest> hash_chunks(std::span<const ByteView> chunks, const std::optional<Stream>& stream) {
  // A trip to the device costs more than hashing one chunk here.
  if (!stream || chunks.size() <= 1) return blake3::hash_each(chunks, xet::kChunkKey);
  std::vector<ConstSpan> spans;
  for (const ByteView chunk : chunks) spans.emplace_back(chunk.data(), chunk.size(), Memory::host);
  return blake3_batch(spans, *stream, xet::kChunkKey);
}

}  // namespace

ChunkReader::ChunkReader(Index& index, const std::optional<Device>& device)
    : index_(index), workspaces_(kMostWorkspaces, [device] {
        auto workspace = std::make_unique<Workspace>();
        if (device && !device->backend().shares_host_memory()) workspace->stream.emplace(*device);
        return workspace;
      }) {}

std::shared_ptr<const Disk::Input> ChunkReader::open(const Pack& pack) {
  if (const std::lock_guard lock(mutex_); open_packs_.contains(pack.name.id)) return open_packs_[pack.name.id];
  std::shared_ptr<const Disk::Input> input = index_.disk().open(pack.name.path());
  keep_open(pack.name.id, input);
  return input;
}

void ChunkReader::keep_open(const std::string& pack_id, std::shared_ptr<const Disk::Input> input) {
  const std::lock_guard lock(mutex_);
  if (open_packs_.size() == kMostOpenPacks) open_packs_.clear();
  open_packs_[pack_id] = std::move(input);
}

void ChunkReader::close(const std::string& pack_id) {
  const std::lock_guard lock(mutex_);
  open_packs_.erase(pack_id);
}

void ChunkReader::fetch(std::span<CopyRead> neighbours, std::byte* stored) {
  const Copy& first = neighbours.front().copy;
  const Slot& last = neighbours.back().copy.slot;
  const std::size_t size = std::size_t{last.offset} + last.stored_size - first.slot.offset;
  const bool fetched = !damage_in([&] { open(*first.pack)->read(first.slot.offset, {stored, size}); });
  for (CopyRead& read : neighbours) {
    read.good = fetched;
    // A bad sector or an early end need not cost all of them.
    if (!fetched && neighbours.size() > 1) fetch({&read, 1}, stored + (read.copy.slot.offset - first.slot.offset));
  }
}

void ChunkReader::fetch_stored(std::span<CopyRead> reads, std::byte* stored) {
  for (std::size_t begin = 0, end = 0; begin < reads.size(); begin = end) {
    const Copy& first = reads[begin].copy;
    std::size_t length = 0;
    for (; end < reads.size() && reads[end].copy.pack == first.pack &&
           reads[end].copy.slot.offset == first.slot.offset + length;
         ++end) {
      length += reads[end].copy.slot.stored_size;
    }
    fetch(reads.subspan(begin, end - begin), std::exchange(stored, stored + length));
  }
}

// Each goes where its delta is to be decoded.
void ChunkReader::read_bases(std::span<CopyRead> reads) {
  const auto needs_base = [](const CopyRead& read) { return read.good && read.copy.slot.is_delta(); };
  std::vector<Request> bases;
  for (const CopyRead& read : reads) {
    if (needs_base(read)) bases.push_back({.hash = read.copy.slot.base, .into = read.into, .as_base = true});
  }
  try_every_copy(bases);
  auto base = bases.begin();
  for (CopyRead& read : reads) {
    if (needs_base(read)) read.good = base++->good;
  }
}

void ChunkReader::read_copies(std::span<CopyRead> reads, Bytes& stored) {
  std::size_t size = 0;
  for (const CopyRead& read : reads) size += read.copy.slot.stored_size;
  const TraceScope trace("read chunks", size);
  stored.resize(size);
  fetch_stored(reads, stored.data());
  for (const CopyRead& read : reads) {
    if (!read.good) index_.note_damage(*read.copy.pack);
  }
  // A delta that lacks its base is not to blame.
  read_bases(reads);

  const std::shared_ptr<Workspace> workspace = workspaces_.take();
  const auto reject = [&](CopyRead& read) {
    read.good = false;
    index_.note_damage(*read.copy.pack);
  };
  std::vector<ByteView> decoded;
  const std::byte* next = stored.data();
  for (CopyRead& read : reads) {
    const Slot& slot = read.copy.slot;
    const ByteView bytes(std::exchange(next, next + slot.stored_size), slot.stored_size);
    if (read.good && !workspace->decompressor.decode(slot.codec, bytes, read.into)) reject(read);
    if (read.good) decoded.emplace_back(read.into);
  }
  const std::vector<Digest> hashes = hash_chunks(decoded, workspace->stream);
  auto hash = hashes.begin();
  for (CopyRead& read : reads) {
    if (read.good && *hash++ != read.copy.slot.hash) reject(read);
  }
}

void ChunkReader::try_every_copy(std::span<Request> requests) {
  std::vector<std::vector<Copy>> copies(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (requests[i].good) continue;
    copies[i] = requests[i].as_base ? index_.find_whole(requests[i].hash) : index_.find(requests[i].hash);
    std::erase_if(copies[i],
                  [&](const Copy& copy) { return !copy.pack->present || copy.slot.size != requests[i].into.size(); });
  }
  Bytes stored;
  for (std::size_t choice = 0;; ++choice) {
    std::vector<CopyRead> reads;
    std::vector<Request*> askers;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (requests[i].good || choice >= copies[i].size()) continue;
      reads.push_back({copies[i][choice], requests[i].into});
      askers.push_back(&requests[i]);
    }
    if (reads.empty()) return;
    read_copies(reads, stored);
    for (std::size_t i = 0; i < reads.size(); ++i) askers[i]->good = reads[i].good;
  }
}

void ChunkReader::read(std::span<Request> requests) {
  retry_while_store_changes(index_, [&] {
    try_every_copy(requests);
    return std::all_of(requests.begin(), requests.end(), [](const Request& request) { return request.good; });
  });
}

Bytes ChunkReader::read(const Digest& hash) {
  Bytes chunk;
  Bytes stored;
  const bool found = retry_while_store_changes(index_, [&] {
    for (const Copy& copy : index_.find(hash)) {
      chunk.resize(copy.slot.size);
      CopyRead read{copy, chunk};
      if (copy.pack->present) read_copies({&read, 1}, stored);
      if (read.good) return true;
    }
    return false;
  });
  if (!found) fail(Errc::damaged, "chunk {} is missing or damaged", to_xet_hex(hash));
  return chunk;
}

}  // namespace headrace::store
