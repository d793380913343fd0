// BLAKE3 with one node in each lane.

#include <algorithm>
#include <array>

#include "kernels/host/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/host/blake3_simd.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::kernels::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using blake3::kBlock;

using Tag = hn::CappedTag<std::uint32_t, 16>;
using Vector = hn::Vec<Tag>;
constexpr std::size_t kLanes = hn::MaxLanes(Tag());
template <class T>
using PerLane = std::array<T, kLanes>;

// Highway's vectors may not go into standard containers, which drop their target attributes.
// NOLINTBEGIN(modernize-avoid-c-arrays)

template <int kBits>
HWY_INLINE Vector rotate(Vector words) {
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 && HWY_TARGET <= HWY_SSSE3
  // Without a rotate instruction, one byte shuffle replaces two shifts and an or.
  if constexpr (kBits % 8 == 0) {
    constexpr std::uint32_t kOrder = blake3::rotate(0x03020100, kBits);
    alignas(16) static constexpr std::uint32_t kShuffle[4] = {kOrder, kOrder + 0x04040404, kOrder + 0x08080808,
                                                              kOrder + 0x0c0c0c0c};
    return hn::TableLookupBytes(words, hn::LoadDup128(Tag(), kShuffle));
  }
#endif
  return hn::RotateRight<kBits>(words);
}

// Half of each of four independent mixes, step by step across them, so that their latencies overlap.
template <bool kSecond, class... M>
HWY_INLINE void half_mixes(Vector* v, const Vector* block) {
  ((v[M::kA] = hn::Add(hn::Add(v[M::kA], block[kSecond ? M::kY : M::kX]), v[M::kB])), ...);
  ((v[M::kD] = rotate<(kSecond ? 8 : 16)>(hn::Xor(v[M::kD], v[M::kA]))), ...);
  ((v[M::kC] = hn::Add(v[M::kC], v[M::kD])), ...);
  ((v[M::kB] = rotate<(kSecond ? 7 : 12)>(hn::Xor(v[M::kB], v[M::kC]))), ...);
}

template <std::size_t kStep = 0>
HWY_INLINE void mix_all(Vector* v, const Vector* block) {
  using blake3::Mix;
  half_mixes<false, Mix<kStep>, Mix<kStep + 1>, Mix<kStep + 2>, Mix<kStep + 3>>(v, block);
  half_mixes<true, Mix<kStep>, Mix<kStep + 1>, Mix<kStep + 2>, Mix<kStep + 3>>(v, block);
  if constexpr (kStep + 4 < blake3::kMixes) mix_all<kStep + 4>(v, block);
}

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE void load_blocks(const PerLane<const std::byte*>& inputs, std::size_t offset, Vector* block) {
  for (std::size_t i = 0; i < 16; ++i) block[i] = hn::Set(Tag(), load<std::uint32_t>(inputs[0] + offset + 4 * i));
}

#else

// Sixteen bytes from every fourth input, side by side.
template <class D>
HWY_INLINE hn::Vec<D> load_rows(D tag, const std::byte* const* inputs, std::size_t offset) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    const hn::Repartition<std::uint8_t, D> bytes;
    return hn::BitCast(tag, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(inputs[0] + offset)));
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_rows(half, inputs + hn::MaxLanes(half), offset), load_rows(half, inputs, offset));
  }
}

// Transposes, so that block[i] holds word i of every lane's input.
HWY_INLINE void load_blocks(const PerLane<const std::byte*>& inputs, std::size_t offset, Vector* block) {
  const Tag tag;
  const hn::Repartition<std::uint64_t, Tag> pairs;
#pragma GCC unroll 4
  for (std::size_t word = 0; word < 16; word += 4) {
    const Vector a = load_rows(tag, &inputs[0], offset + 4 * word);
    const Vector b = load_rows(tag, &inputs[1], offset + 4 * word);
    const Vector c = load_rows(tag, &inputs[2], offset + 4 * word);
    const Vector d = load_rows(tag, &inputs[3], offset + 4 * word);
    const auto ab_low = hn::BitCast(pairs, hn::InterleaveLower(tag, a, b));
    const auto ab_high = hn::BitCast(pairs, hn::InterleaveUpper(tag, a, b));
    const auto cd_low = hn::BitCast(pairs, hn::InterleaveLower(tag, c, d));
    const auto cd_high = hn::BitCast(pairs, hn::InterleaveUpper(tag, c, d));
    block[word] = hn::BitCast(tag, hn::InterleaveLower(pairs, ab_low, cd_low));
    block[word + 1] = hn::BitCast(tag, hn::InterleaveUpper(pairs, ab_low, cd_low));
    block[word + 2] = hn::BitCast(tag, hn::InterleaveLower(pairs, ab_high, cd_high));
    block[word + 3] = hn::BitCast(tag, hn::InterleaveUpper(pairs, ab_high, cd_high));
  }
}

#endif

// One block of every lane.
struct Step {
  PerLane<const std::byte*> inputs;
  PerLane<std::uint32_t> counter_low;
  PerLane<std::uint32_t> counter_high;
  PerLane<std::uint32_t> sizes;
  PerLane<std::uint32_t> flags;
};

HWY_NOINLINE void compress(Vector* HWY_RESTRICT chain, const Step& step, std::size_t offset) {
  constexpr blake3::Words kIv = blake3::iv();
  const Tag tag;
  Vector block[16];
  load_blocks(step.inputs, offset, block);
  Vector v[16] = {chain[0],
                  chain[1],
                  chain[2],
                  chain[3],
                  chain[4],
                  chain[5],
                  chain[6],
                  chain[7],
                  hn::Set(tag, kIv[0]),
                  hn::Set(tag, kIv[1]),
                  hn::Set(tag, kIv[2]),
                  hn::Set(tag, kIv[3]),
                  hn::LoadU(tag, step.counter_low.data()),
                  hn::LoadU(tag, step.counter_high.data()),
                  hn::LoadU(tag, step.sizes.data()),
                  hn::LoadU(tag, step.flags.data())};
  mix_all(v, block);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < 8; ++i) chain[i] = hn::Xor(v[i], v[i + 8]);
}

// `upcoming` is only prefetched: the hardware does not foresee lanes that advance side by side.
void hash_lanes(std::span<const Node> nodes, const std::byte* upcoming, const blake3::Mode& mode) {
  const Tag tag;
  Step step;
  PerLane<std::uint32_t> last_block;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const Node& node = nodes[std::min(lane, nodes.size() - 1)];
    step.inputs[lane] = node.input;
    step.counter_low[lane] = static_cast<std::uint32_t>(node.counter);
    step.counter_high[lane] = static_cast<std::uint32_t>(node.counter >> 32);
    step.flags[lane] = mode.flags | node.first_flags;
    last_block[lane] = (std::max(node.size, 1U) - 1) / kBlock;
  }
  const auto [shortest, longest] = std::minmax_element(last_block.begin(), last_block.end());

  Vector chain[8];
  for (std::size_t i = 0; i < 8; ++i) chain[i] = hn::Set(tag, mode.key[i]);
  hn::StoreU(hn::Set(tag, kBlock), tag, step.sizes.data());
  std::size_t index = 0;
  for (; index < *shortest; ++index) {
    for (std::size_t line = 0; line < kLanes; ++line) __builtin_prefetch(upcoming + (index * kLanes + line) * kBlock);
    compress(chain, step, index * kBlock);
    hn::StoreU(hn::Set(tag, mode.flags), tag, step.flags.data());
  }

  // From here lanes end, one by one. Those that have ended go on with whatever they read last.
  PerLane<std::array<std::byte, kBlock>> padded;
  for (; index <= *longest; ++index) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      if (index > last_block[lane]) continue;
      const Node& node = nodes[std::min(lane, nodes.size() - 1)];
      step.inputs[lane] = node.input + index * kBlock;
      if (index < last_block[lane]) continue;
      step.flags[lane] |= node.last_flags;
      step.sizes[lane] = node.size - static_cast<std::uint32_t>(index * kBlock);
      if (step.sizes[lane] == kBlock) continue;
      padded[lane] = {};
      std::copy_n(step.inputs[lane], step.sizes[lane], padded[lane].begin());
      step.inputs[lane] = padded[lane].data();
    }
    compress(chain, step, 0);
    hn::StoreU(hn::Set(tag, mode.flags), tag, step.flags.data());

    std::array<PerLane<std::uint32_t>, 8> words;
    for (std::size_t i = 0; i < 8; ++i) hn::StoreU(chain[i], tag, words[i].data());
    for (std::size_t lane = 0; lane < nodes.size(); ++lane) {
      if (index != last_block[lane]) continue;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < 8; ++i) (*nodes[lane].output)[i] = words[i][lane];
    }
  }
}

// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace

void hash_all_nodes(std::span<const Node> nodes, const blake3::Mode& mode) {
  for (std::size_t first = 0; first < nodes.size(); first += kLanes) {
    const std::size_t count = std::min(kLanes, nodes.size() - first);
    hash_lanes(nodes.subspan(first, count), nodes[std::min(first + kLanes, nodes.size() - 1)].input, mode);
  }
}

}  // namespace headrace::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::kernels::simd {

HWY_EXPORT(hash_all_nodes);

void hash_nodes(std::span<const Node> nodes, const blake3::Mode& mode) {
  HWY_DYNAMIC_DISPATCH(hash_all_nodes)(nodes, mode);
}

}  // namespace headrace::kernels::simd
#endif
