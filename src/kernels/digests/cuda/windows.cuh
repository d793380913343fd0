#pragma once

#include "kernels/digests/cuda/words.cuh"

// The digests of windows that lie at offsets from an aligned base, of which only [begin, end) may be read.
namespace headrace::digests::cuda {

struct Readable {
  const std::byte* base;
  int begin;
  int end;
};

// Zeros stand for the bytes outside.
__device__ __noinline__ inline Word load_at_edge(Readable memory, int offset) {
  Word word = 0;
  for (int i = max(memory.begin - offset, 0); i < min(memory.end - offset, 4); ++i) {
    word |= static_cast<Word>(memory.base[offset + i]) << 8 * i;
  }
  return word;
}

__device__ __forceinline__ Word load_word(const Readable& memory, int offset) {
  return __ldg(reinterpret_cast<const Word*>(memory.base + offset));
}

// Of any size, anywhere.
template <class Hash>
__device__ __forceinline__ State<Hash> digest_window(const Readable& memory, int first, int size) {
  const int skew = first % 4;
  const bool inside = first - skew >= memory.begin && first + size + 8 <= memory.end;
  const auto load = [&](int offset) { return inside ? load_word(memory, offset) : load_at_edge(memory, offset); };
  State<Hash> state = start<Hash>();
#pragma unroll 1
  for (int left = size; left >= -kLengthBytes; left -= kBlockBytes) {
    const int offset = first - skew + size - left;
    Block block;
    Word low = left > 0 ? load(offset) : 0;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      block[i] = padding<Hash>(i, left, size);
      if (left <= 4 * i) continue;
      const Word high = load(offset + 4 * i + 4);
      block[i] |= word_at<Hash>(low, high, skew) & ordered<Hash>(message_bits(left - 4 * i));
      low = high;
    }
    compress<Hash>(state, block);
  }
  return state;
}

// Neighbouring windows of the usual size and step, which share their loads. Most of each block is a constant.
template <class Hash>
class UsualWindows {
 public:
  static constexpr int kSize = 20;
  static constexpr int kStep = 4;
  static constexpr int kCount = 4;

  __device__ static bool fit(const Readable& memory, int first) {
    return first / 4 * 4 >= memory.begin && first / 4 * 4 + 4 * (kWords + 1) <= memory.end;
  }

  __device__ __forceinline__ UsualWindows(const Readable& memory, int first) {
    Word low = load_word(memory, first & ~3);
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      const Word high = load_word(memory, (first & ~3) + 4 * i + 4);
      words_[i] = word_at<Hash>(low, high, first & 3);
      low = high;
    }
  }

  __device__ __forceinline__ State<Hash> digest(int index) const {
    Block block;
#pragma unroll
    for (int i = 0; i < 16; ++i) block[i] = i < kSize / 4 ? words_[index + i] : padding<Hash>(i, kSize, kSize);
    State<Hash> state = start<Hash>();
    compress<Hash>(state, block);
    return state;
  }

 private:
  static constexpr int kWords = kSize / 4 + kCount - 1;

  std::array<Word, kWords> words_;
};

}  // namespace headrace::digests::cuda
