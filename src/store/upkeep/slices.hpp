#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "store/chunks/chunk_reader.hpp"
#include "store/chunks/pack_writer.hpp"

namespace headrace::store {

// Divides a pack's slots into shares of about a megabyte, one for each task.
inline std::vector<std::span<const Slot>> slice_slots(std::span<const Slot> slots) {
  std::vector<std::span<const Slot>> slices;
  while (!slots.empty()) {
    std::size_t count = 0;
    for (std::uint64_t size = 0; count < slots.size() && count < kMostChunksInAppend && size < kMiB; ++count) {
      size += std::max(slots[count].size, slots[count].stored_size);
    }
    slices.push_back(slots.first(count));
    slots = slots.subspan(count);
  }
  return slices;
}

// Copies that were read only to check them, or to move their stored bytes.
struct CheckedCopies {
  CheckedCopies(ChunkReader& reader, std::span<const Copy> copies) {
    std::size_t size = 0;
    for (const Copy& copy : copies) size += copy.slot.size;
    Bytes decoded(size);
    std::vector<ChunkReader::CopyRead> reads;
    std::byte* next = decoded.data();
    for (const Copy& copy : copies) {
      reads.push_back({copy, {std::exchange(next, next + copy.slot.size), copy.slot.size}});
    }
    reader.read_copies(reads, stored);
    std::uint32_t offset = 0;
    for (const ChunkReader::CopyRead& read : reads) {
      good.push_back(read.good);
      slots.push_back(read.copy.slot);
      slots.back().offset = std::exchange(offset, offset + read.copy.slot.stored_size);
    }
  }

  [[nodiscard]] bool all_good() const { return std::find(good.begin(), good.end(), false) == good.end(); }

  std::vector<bool> good;
  std::vector<Slot> slots;  // With their offsets in `stored`.
  Bytes stored;
};

}  // namespace headrace::store
