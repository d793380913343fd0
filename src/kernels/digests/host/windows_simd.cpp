#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.hpp"
#include "kernels/digests/constants.hpp"
#include "kernels/digests/host/windows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/digests/host/windows_simd.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::digests::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<std::uint32_t, 16>;
using Vector = hn::Vec<Tag>;
constexpr std::size_t kLanes = hn::MaxLanes(Tag());

// Every step waits for the one before, so two vectors go through them side by side.
struct Word {
  Vector low;
  Vector high;
};

HWY_INLINE Word operator+(const Word& a, const Word& b) { return {hn::Add(a.low, b.low), hn::Add(a.high, b.high)}; }
HWY_INLINE Word operator^(const Word& a, const Word& b) { return {hn::Xor(a.low, b.low), hn::Xor(a.high, b.high)}; }
HWY_INLINE Word operator&(const Word& a, const Word& b) { return {hn::And(a.low, b.low), hn::And(a.high, b.high)}; }
HWY_INLINE Word operator|(const Word& a, const Word& b) { return {hn::Or(a.low, b.low), hn::Or(a.high, b.high)}; }
HWY_INLINE Word add_aside(const Word& a, const Word& b) { return a + b; }
HWY_INLINE Word splat(std::uint32_t value) { return {hn::Set(Tag(), value), hn::Set(Tag(), value)}; }

template <int kBits>
HWY_INLINE Word rotl(const Word& word) {
  return {hn::RotateRight<32 - kBits>(word.low), hn::RotateRight<32 - kBits>(word.high)};
}

template <int kBits>
HWY_INLINE Word shr(const Word& word) {
  return {hn::ShiftRight<kBits>(word.low), hn::ShiftRight<kBits>(word.high)};
}

#define HEADRACE_ROUND HWY_INLINE
#include "kernels/digests/rounds.hpp"
#undef HEADRACE_ROUND

// The same word of neighbouring windows. At the usual step they lie end to end.
HWY_INLINE Vector load_lanes(const std::byte* from, std::uint32_t step) {
  std::array<std::uint32_t, kLanes> words;
  if (step == 4) {
    hwy::CopyBytes<sizeof words>(from, words.data());
  } else {
    for (std::size_t lane = 0; lane < kLanes; ++lane) words[lane] = load<std::uint32_t>(from + lane * step);
  }
  return hn::LoadU(Tag(), words.data());
}

template <class Hash>
HWY_INLINE Word load_word(const std::byte* from, std::uint32_t step, int left) {
  const Word word = Word{load_lanes(from, step), load_lanes(from + kLanes * step, step)} & splat(message_bits(left));
  return Hash::kBigEndian ? choose(splat(0x00ff00ff), rotl<8>(word), rotl<24>(word)) : word;
}

HWY_INLINE std::uint64_t zero_lanes(Vector vector) {
  std::array<std::uint8_t, 8> bits{};
  hn::StoreMaskBits(Tag(), hn::Eq(vector, hn::Zero(Tag())), bits.data());
  return load<std::uint64_t>(bits.data());
}

// A bit for each of two vectors of windows. A size that is known beforehand makes constants of most of the block.
template <class Hash, int kSize>
HWY_INLINE std::uint64_t candidates(const std::byte* first, const WindowOptions& window) {
  const int size = kSize != 0 ? kSize : static_cast<int>(window.size);
  State<Hash> state = start<Hash>();
  for (int left = size; left >= -kLengthBytes; left -= kBlockBytes) {
    Block block;
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) {
      block[i] = splat(padding<Hash>(i, left, size));
      if (left > 4 * i) block[i] = block[i] | load_word<Hash>(first + (size - left) + 4 * i, window.step, left - 4 * i);
    }
    compress<Hash>(state, block);
  }
  const Word leading = state[0] & splat(leading_bits<Hash>(window.bits));
  return zero_lanes(leading.low) | zero_lanes(leading.high) << kLanes;
}

template <class Hash, int kSize>
HWY_NOINLINE void mark(const std::byte* first, WindowOptions window, std::uint64_t* marks, std::uint64_t words) {
  std::fill_n(marks, words, 0);
  for (std::uint64_t i = 0; i < words * kWindowsInWord; i += 2 * kLanes) {
    marks[i / kWindowsInWord] |= candidates<Hash, kSize>(first + i * window.step, window) << i % kWindowsInWord;
  }
}

template <class Hash>
void mark_with(const std::byte* first, const WindowOptions& window, std::uint64_t* marks, std::uint64_t words) {
  // Narrow vectors are rare enough not to be worth a second copy of the code.
  constexpr int kUsual = kLanes >= 8 ? WindowOptions().size : 0;
  (window.size == kUsual ? mark<Hash, kUsual> : mark<Hash, 0>)(first, window, marks, words);
}

}  // namespace

void mark_words(const std::byte* first, const WindowOptions& window, std::uint64_t* marks, std::uint64_t words) {
  (window.hash == DigestKind::md5 ? mark_with<Md5> : mark_with<Sha1>)(first, window, marks, words);
}

}  // namespace headrace::digests::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::digests {

HWY_EXPORT(mark_words);

void mark_windows(const std::byte* first, const WindowOptions& window, std::uint64_t* marks, std::uint64_t words) {
  HWY_DYNAMIC_DISPATCH(mark_words)(first, window, marks, words);
}

}  // namespace headrace::digests
#endif
