// The gear scan with one stretch of the input in each lane. Its cost is two loads a byte, the byte and its table entry.
// Plain loads do that faster than gather instructions, and four lanes already keep the load ports full.

#include <algorithm>
#include <array>

#include "base/sizes.hpp"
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
  for (std::uint64_t i = position - std::min(position, xet::kWindow); i < position; ++i)
    hash = 2 * hash + gear(bytes[i]);
  return hash;
}

HWY_NOINLINE void scan_bytewise(const std::byte* bytes, std::uint64_t begin, std::uint64_t end, std::uint64_t* bitmap) {
  std::uint64_t hash = hash_before(bytes, begin);
  for (std::uint64_t i = begin; i < end; ++i) {
    hash = 2 * hash + gear(bytes[i]);
    if (hash < xet::kCandidateBelow) bitmap[i / 64] |= std::uint64_t{1} << i % 64;
  }
}

#if HWY_TARGET != HWY_SCALAR

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<std::uint64_t, 4>;
constexpr std::size_t kLanes = hn::MaxLanes(Tag());

// The table entries of `first` and of the bytes `stride` apart from `rest` on.
HWY_INLINE hn::Vec<Tag> look_up(std::byte first, const std::byte* rest, std::uint64_t stride) {
  const auto pair = [](std::byte even, std::byte odd)
                        HWY_ATTR { return hn::OddEven(hn::Set(Tag(), gear(odd)), hn::Set(Tag(), gear(even))); };
  if constexpr (kLanes == 2) return pair(first, rest[0]);
  return hn::ConcatUpperLower(Tag(), pair(rest[stride], rest[2 * stride]), pair(first, rest[0]));
}

// Each lane is `stride` bytes long. The lanes only notice that a step holds a candidate; those few are scanned again.
void scan_lanes(const std::byte* bytes, std::uint64_t begin, std::uint64_t stride, std::uint64_t* bitmap) {
  constexpr std::uint64_t kStep = 32;
  const Tag tag;
  const hn::Repartition<std::uint16_t, Tag> shorts;
  std::array<std::uint64_t, kLanes> starts{};
  for (std::size_t lane = 0; lane < kLanes; ++lane) starts[lane] = hash_before(bytes, begin + lane * stride);
  auto hashes = hn::LoadU(tag, starts.data());

  for (std::uint64_t at = begin; at < begin + stride; at += kStep) {
    auto least = hn::Set(shorts, 1);
    std::uint32_t word = 0;
#pragma GCC unroll 32
    for (std::size_t i = 0; i < kStep; ++i) {
      // One lane takes its bytes from words, which moves some work from the load ports to idle ones. The empty asm
      // keeps the compiler from undoing that.
      word = i % 4 == 0 ? load<std::uint32_t>(bytes + at + i) : word >> 8;
      asm("" : "+r"(word));
      hashes = hn::Add(hn::Add(hashes, hashes), look_up(static_cast<std::byte>(word), bytes + at + stride + i, stride));
      least = hn::Min(least, hn::BitCast(shorts, hashes));
    }
    if (HWY_LIKELY(hn::AllFalse(tag, hn::Eq(hn::ShiftRight<48>(hn::BitCast(tag, least)), hn::Zero(tag))))) continue;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      scan_bytewise(bytes, at + lane * stride, at + lane * stride + kStep, bitmap);
    }
  }
}

#endif

}  // namespace

void scan_range(const std::byte* bytes, std::uint64_t begin, std::uint64_t end, std::uint64_t* bitmap) {
  std::fill(bitmap + begin / 64, bitmap + divide_up(end, 64), 0);
#if HWY_TARGET != HWY_SCALAR
  const std::uint64_t stride = (end - begin) / (64 * kLanes) * 64;
  scan_lanes(bytes, begin, stride, bitmap);
  begin += kLanes * stride;
#endif
  scan_bytewise(bytes, begin, end, bitmap);
}

}  // namespace headrace::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::kernels::simd {

HWY_EXPORT(scan_range);

void scan_gear(const std::byte* bytes, std::uint64_t begin, std::uint64_t end, std::uint64_t* bitmap) {
  HWY_DYNAMIC_DISPATCH(scan_range)(bytes, begin, end, bitmap);
}

}  // namespace headrace::kernels::simd
#endif
