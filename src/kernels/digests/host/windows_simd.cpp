#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "base/bytes.hpp"
#include "kernels/digests/constants.hpp"
#include "kernels/digests/host/windows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/digests/host/windows_simd.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

// GCC 12 merges the accessors of arrays of different lengths, and then warns of the longer one's bounds.
#pragma GCC diagnostic ignored "-Warray-bounds"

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
constexpr std::size_t kWindows = 2 * kLanes;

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

HWY_INLINE Vector load_lanes(const std::byte* from) {
  return hn::LoadU(Tag(), load<std::array<std::uint32_t, kLanes>>(from).data());
}

HWY_NOINLINE void gather(const std::byte* from, std::uint32_t step, std::array<std::uint32_t, kWindows>& words) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kWindows; ++i) words[i] = load<std::uint32_t>(from + i * step);
}

// The same word of neighbouring windows, which have `left` bytes from there on. At the usual step they lie end to end.
template <class Hash>
HWY_INLINE Word load_word(const std::byte* from, std::uint32_t step, int left) {
  std::array<std::uint32_t, kWindows> gathered;
  if (step != 4) gather(from, step, gathered);
  const std::byte* words = step == 4 ? from : std::as_bytes(std::span(gathered)).data();
  const Word word = Word{load_lanes(words), load_lanes(words + 4 * kLanes)} & splat(message_bits(left));
  return Hash::kBigEndian ? choose(splat(0x00ff00ff), rotl<8>(word), rotl<24>(word)) : word;
}

template <class Hash>
HWY_INLINE Word padded_word(const std::byte* first, const WindowOptions& window, int left, int index) {
  const Word filler = splat(padding<Hash>(index, left, window.size));
  if (left <= 4 * index) return filler;
  return filler | load_word<Hash>(first + (window.size - left) + 4 * index, window.step, left - 4 * index);
}

template <class Hash>
HWY_NOINLINE void compress_any(State<Hash>& state, Block& block) {
  compress<Hash>(state, block);
}

template <class Hash>
HWY_INLINE Word leading_of_any(const std::byte* first, const WindowOptions& window) {
  State<Hash> state = start<Hash>();
  for (int left = static_cast<int>(window.size); left >= -kLengthBytes; left -= kBlockBytes) {
    Block block;
#pragma GCC unroll 1
    for (int i = 0; i < 16; ++i) block[i] = padded_word<Hash>(first, window, left, i);
    compress_any<Hash>(state, block);
  }
  return state[0];
}

// With the usual size and step, most of the block is constant.
template <class Hash>
HWY_INLINE Word leading_of_usual(const std::byte* first) {
  constexpr WindowOptions kUsual;
  Block block;
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i) block[i] = padded_word<Hash>(first, kUsual, kUsual.size, i);
  State<Hash> state = start<Hash>();
  compress<Hash>(state, block);
  return state[0];
}

HWY_INLINE std::uint64_t zero_lanes(Vector vector) {
  std::array<std::uint8_t, 8> bits{};
  hn::StoreMaskBits(Tag(), hn::Eq(vector, hn::Zero(Tag())), bits.data());
  return load<std::uint64_t>(bits.data());
}

template <class Hash>
void mark_with(const std::byte* first, WindowOptions window, std::uint64_t* marks, std::uint64_t words) {
  // Narrow vectors are not worth a second copy of the code.
  const bool usual = kLanes >= 8 && window.size == WindowOptions().size && window.step == WindowOptions().step;
  std::fill_n(marks, words, 0);
  for (std::uint64_t i = 0; i < words * kWindowsInWord; i += kWindows, first += kWindows * window.step) {
    const Word leading = usual ? leading_of_usual<Hash>(first) : leading_of_any<Hash>(first, window);
    const Word low_bits = leading & splat(leading_bits<Hash>(window.bits));
    marks[i / kWindowsInWord] |= (zero_lanes(low_bits.low) | zero_lanes(low_bits.high) << kLanes) << i % kWindowsInWord;
  }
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
