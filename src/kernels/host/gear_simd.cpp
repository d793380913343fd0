// The gear scan with one stretch of the input in each lane. Its cost is two loads a byte, the byte and its table entry;
// plain loads do that faster than gather instructions, so vectors wider than 128 bits gain nothing.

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
using Pair = hn::FixedTag<std::uint64_t, 2>;

HWY_INLINE hn::Vec<Pair> roll(hn::Vec<Pair> hashes, std::byte first, std::byte second) {
  const hn::Half<Pair> one;
  return hn::Add(hn::Add(hashes, hashes),
                 hn::Combine(Pair(), hn::Load(one, &gear(second)), hn::Load(one, &gear(first))));
}

// Four lanes, each `stride` bytes long. They only notice that a stretch holds a candidate; those few are scanned again.
void scan_lanes(const std::byte* bytes, std::uint64_t begin, std::uint64_t stride, std::uint64_t* bitmap) {
  constexpr std::uint64_t kStretch = 32;
  const hn::Repartition<std::uint16_t, Pair> shorts;
  std::array<std::uint64_t, 4> starts{};
  for (std::size_t lane = 0; lane < 4; ++lane) starts[lane] = hash_before(bytes, begin + lane * stride);
  auto front = hn::LoadU(Pair(), &starts[0]);
  auto back = hn::LoadU(Pair(), &starts[2]);

  for (std::uint64_t at = begin; at < begin + stride; at += kStretch) {
    const std::byte* a = bytes + at;
    const std::byte* b = a + stride;
    const std::byte* c = b + stride;
    const std::byte* d = c + stride;
    auto least = hn::Set(shorts, 1);
#pragma GCC unroll 32
    for (std::size_t i = 0; i < kStretch; ++i) {
      front = roll(front, a[i], b[i]);
      back = roll(back, c[i], d[i]);
      least = hn::Min(least, hn::Min(hn::BitCast(shorts, front), hn::BitCast(shorts, back)));
    }
    const auto tops = hn::ShiftRight<48>(hn::BitCast(Pair(), least));
    if (HWY_LIKELY(hn::AllFalse(Pair(), hn::Eq(tops, hn::Zero(Pair()))))) continue;
    for (std::size_t lane = 0; lane < 4; ++lane) {
      scan_bytewise(bytes, at + lane * stride, at + lane * stride + kStretch, bitmap);
    }
  }
}

#endif

}  // namespace

void scan_range(const std::byte* bytes, std::uint64_t begin, std::uint64_t end, std::uint64_t* bitmap) {
  std::fill(bitmap + begin / 64, bitmap + divide_up(end, 64), 0);
#if HWY_TARGET != HWY_SCALAR
  const std::uint64_t stride = (end - begin) / 256 * 64;
  scan_lanes(bytes, begin, stride, bitmap);
  begin += 4 * stride;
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
