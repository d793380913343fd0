#include "store/upkeep/rebase.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/shares.hpp"
#include "kernels/host/planes.hpp"
#include "store/chunks/pack_writer.hpp"

namespace headrace::store {
namespace {

// As for packs: a twentieth is not worth the traffic.
constexpr std::uint64_t kLeastGain = 20;
// These two bound a task's memory.
constexpr std::size_t kFamiliesInTask = 32;
constexpr std::size_t kLargestFamily = 32;

struct Rewritten {
  std::vector<Slot> slots;
  Bytes stored;
};

// Nothing where a member cannot be read.
std::optional<Rewritten> rewrite(const Family& family, ChunkReader& reader) {
  Rewritten rewritten;
  Bytes anchor;
  for (auto hash = family.members.rbegin(); hash != family.members.rend(); ++hash) {
    const std::vector<Copy> copies = reader.index().find_decodable(*hash);
    if (copies.empty() || !copies[0].slot.is_delta()) return std::nullopt;
    Bytes chunk(copies[0].slot.size);
    Bytes old;
    ChunkReader::CopyRead read{copies[0], chunk};
    reader.read_copies({&read, 1}, old);
    if (!read.good || chunk.empty()) return std::nullopt;

    const auto offset = static_cast<std::uint32_t>(rewritten.stored.size());
    rewritten.stored.resize(offset + chunk.size());
    const planes::Encoded encoded = planes::encode(chunk, std::to_integer<std::uint32_t>(old[0]),
                                                   anchor.empty() ? nullptr : anchor.data(), &rewritten.stored[offset]);
    rewritten.stored.resize(offset + encoded.size);
    const Codec codec = codec_of(encoded.coding);
    Bytes decoded = codec == Codec::delta ? anchor : Bytes(chunk.size());
    if (codec != Codec::raw &&
        (!planes::decode(ByteView(rewritten.stored).subspan(offset), decoded.data(), decoded) || decoded != chunk)) {
      fail(Errc::device_failure, "a chunk did not decode to what was encoded; check this machine's memory");
    }
    rewritten.slots.push_back({.hash = *hash,
                               .offset = offset,
                               .stored_size = encoded.size,
                               .size = static_cast<std::uint32_t>(chunk.size()),
                               .codec = codec,
                               .base = codec == Codec::delta ? family.members.back() : Digest{}});
    if (anchor.empty()) anchor = std::move(chunk);
  }
  return rewritten;
}

}  // namespace

std::uint64_t keep_worth_rebasing(std::vector<Family>& families) {
  // The newest takes about what the base did, and the others about what they do.
  std::erase_if(families, [](const Family& family) {
    return family.newest_size * kLeastGain < family.base_size + family.delta_size ||
           family.members.size() > kLargestFamily;
  });
  std::uint64_t gain = 0;
  for (const Family& family : families) gain += family.newest_size;
  return gain;
}

std::uint64_t rebase(const std::vector<Family>& families, ChunkReader& reader, Lease& lease, ThreadPool& workers,
                     ProgressMeter& meter) {
  std::uint64_t total = 0;
  for (const Family& family : families) total += family.base_size + family.delta_size;
  meter.begin("re-encoding", total);
  PackWriter packs(reader.index(), lease);
  in_shares(workers, families.size(), kFamiliesInTask, [&](std::size_t first, std::size_t end) {
    // Each age is kept together, so that a snapshot is read in long runs.
    std::vector<Rewritten> by_age;
    for (std::size_t i = first; i < end; ++i) {
      const std::uint64_t before = families[i].base_size + families[i].delta_size;
      const std::optional<Rewritten> family = rewrite(families[i], reader);
      meter.advance(before);
      if (!family || family->stored.size() >= before) continue;
      by_age.resize(std::max(by_age.size(), family->slots.size()));
      for (std::size_t age = 0; age < family->slots.size(); ++age) {
        Slot& slot = by_age[age].slots.emplace_back(family->slots[age]);
        const ByteView bytes = ByteView(family->stored).subspan(slot.offset, slot.stored_size);
        slot.offset = static_cast<std::uint32_t>(by_age[age].stored.size());
        by_age[age].stored.insert(by_age[age].stored.end(), bytes.begin(), bytes.end());
      }
    }
    for (const Rewritten& age : by_age) packs.append(age.slots, age.stored);
  });
  packs.flush();
  reader.index().flush();
  return packs.written_bytes();
}

}  // namespace headrace::store
