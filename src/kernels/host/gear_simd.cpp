// The gear scan with one stretch of the input in each lane. Its cost is two loads a byte, the byte and its table entry.
// Plain loads do that faster than gather instructions, and four lanes already keep the load ports full.

#include <algorithm>
#include <array>

#include "kernels/host/simd.hpp"
#include "kernels/xet.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/host/gear_simd.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::kernels::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE const std::uint64_t& gear(std::byte byte) { return xet::kGear[std::to_integer<std::size_t>(byte)]; }

std::uint64_t hash_before(const std::byte* bytes, std::uint64_t position) {
  std::uint64_t hash = 0;
  for (std::uint64_t i = position - std::min(position, xet::kWindow); i < position; ++i) {
    hash = 2 * hash + gear(bytes[i]);
  }
  return hash;
}

std::uint64_t first_bytewise(const std::byte* bytes, std::uint64_t begin, std::uint64_t end) {
  std::uint64_t hash = hash_before(bytes, begin);
  for (; begin < end; ++begin) {
    hash = 2 * hash + gear(bytes[begin]);
    if (hash < xet::kCandidateBelow) break;
  }
  return begin;
}

// What a lane has yet to scan.
struct Range {
  // Scans the next `size` bytes, or up to a candidate and then skips.
  void scan_bytewise(const std::byte* bytes, std::uint64_t size, std::vector<std::uint64_t>& found) {
    const std::uint64_t stop = at + size;
    at = first_bytewise(bytes, at, stop);
    if (at == stop) return;
    found.push_back(at);
    at = std::min(at + xet::kMinChunk, end);
  }

  [[nodiscard]] std::uint64_t size() const { return end - at; }

  std::uint64_t at = 0;
  std::uint64_t end = 0;
};

#if HWY_TARGET != HWY_SCALAR

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<std::uint64_t, 4>;
constexpr std::size_t kLanes = hn::MaxLanes(Tag());

constexpr std::uint64_t kStep = 32;
// Sharing out less costs more than it gains.
constexpr std::uint64_t kLeastShare = 8 * kStep;
using Lanes = std::array<Range, kLanes>;

constexpr std::array<std::uint64_t, 256> kDoubled = [] {
  std::array<std::uint64_t, 256> entries = xet::kGear;
  for (std::uint64_t& entry : entries) entry *= 2;
  return entries;
}();

// Moves all lanes on together, until one has no whole step left or its next step may hold a candidate. Gives a bit for
// each lane of the latter kind. Two bytes go in at once, which halves the chain of sums that wait for each other. The
// hash between them is seen doubled, so only 15 of its bits are tested.
HWY_NOINLINE unsigned advance(const std::byte* bytes, Lanes& lanes) {
  const Tag tag;
  const hn::Repartition<std::uint16_t, Tag> shorts;
  std::array<const std::byte*, kLanes> starts{};
  std::array<std::uint64_t, kLanes> words{};
  std::uint64_t size = UINT64_MAX;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    starts[lane] = bytes + lanes[lane].at;
    words[lane] = hash_before(bytes, lanes[lane].at);
    size = std::min(size, lanes[lane].size() / kStep * kStep);
  }
  auto hashes = hn::LoadU(tag, words.data());
  std::uint8_t hits = 0;
  std::uint64_t done = 0;
  for (; done < size; done += kStep) {
    std::uint32_t word = 0;
    const auto entries = [&](const std::array<std::uint64_t, 256>& table, std::size_t i) HWY_ATTR {
      const auto pair = [&](std::byte even, std::byte odd) HWY_ATTR {
        return hn::OddEven(hn::Set(tag, table[std::to_integer<std::size_t>(odd)]),
                           hn::Set(tag, table[std::to_integer<std::size_t>(even)]));
      };
      // One lane takes its bytes from words, which moves some work from the load ports to idle ones. The empty asm
      // keeps the compiler from undoing that.
      word = i % 4 == 0 ? load<std::uint32_t>(starts[0] + done + i) : word >> 8;
      asm("" : "+r"(word));
      const auto lower = pair(static_cast<std::byte>(word), starts[1][done + i]);
      if constexpr (kLanes == 2) return lower;
      return hn::ConcatUpperLower(tag, pair(starts[kLanes - 2][done + i], starts[kLanes - 1][done + i]), lower);
    };
    auto least = hn::Set(shorts, 2);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kStep; i += 2) {
      const auto first = entries(kDoubled, i);
      const auto both = hn::Add(first, entries(xet::kGear, i + 1));
      const auto shifted = hn::ShiftLeft<2>(hashes);
      hashes = hn::Add(shifted, both);
      least = hn::Min(least, hn::Min(hn::BitCast(shorts, hn::Add(shifted, first)), hn::BitCast(shorts, hashes)));
    }
    const auto hit = hn::Eq(hn::ShiftRight<49>(hn::BitCast(tag, least)), hn::Zero(tag));
    if (HWY_LIKELY(hn::AllFalse(tag, hit))) continue;
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(tag, hit, bits.data());
    hits = bits[0];
    break;
  }
  for (Range& lane : lanes) lane.at += done;
  return hits;
}

// Lanes skip different amounts, so one that runs out takes half of what the slowest has left. False when that is
// little.
bool keep_lanes_busy(const std::byte* bytes, Lanes& lanes, std::vector<std::uint64_t>& found) {
  for (Range& lane : lanes) {
    if (lane.size() >= kStep) continue;
    lane.scan_bytewise(bytes, lane.size(), found);
    Range& slowest = *std::max_element(lanes.begin(), lanes.end(),
                                       [](const Range& a, const Range& b) { return a.size() < b.size(); });
    if (slowest.size() < 2 * kLeastShare) return false;
    lane = {slowest.at + slowest.size() / 2, slowest.end};
    slowest.end = lane.at;
  }
  return true;
}

#endif

}  // namespace

void scan_range(const std::byte* bytes, std::uint64_t begin, std::uint64_t end, std::vector<std::uint64_t>& found) {
#if HWY_TARGET == HWY_SCALAR
  std::array<Range, 1> lanes = {Range{begin, end}};
#else
  Lanes lanes;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    lanes[lane] = {begin + (end - begin) * lane / kLanes, begin + (end - begin) * (lane + 1) / kLanes};
  }
  while (keep_lanes_busy(bytes, lanes, found)) {
    const unsigned hits = advance(bytes, lanes);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      if ((hits >> lane & 1) != 0) lanes[lane].scan_bytewise(bytes, kStep, found);
    }
  }
#endif
  for (Range& lane : lanes) {
    while (lane.size() > 0) lane.scan_bytewise(bytes, lane.size(), found);
  }
}

}  // namespace headrace::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::kernels::simd {

HWY_EXPORT(scan_range);

void scan_gear(const std::byte* bytes, std::uint64_t begin, std::uint64_t end, std::vector<std::uint64_t>& found) {
  HWY_DYNAMIC_DISPATCH(scan_range)(bytes, begin, end, found);
}

std::uint64_t first_gear_candidate(const std::byte* bytes, std::uint64_t begin, std::uint64_t end) {
  return HWY_STATIC_DISPATCH(first_bytewise)(bytes, begin, end);
}

}  // namespace headrace::kernels::simd
#endif
