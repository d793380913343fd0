#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include <cuda_runtime.h>

#include "device/cuda/warp.cuh"
#include "kernels/digests/constants.hpp"

// The compression functions with one message to a thread.
namespace headrace::digests::cuda {

using Word = std::uint32_t;

__device__ __forceinline__ Word splat(Word value) { return value; }

template <int kBits>
__device__ __forceinline__ Word rotl(Word word) {
  return word << kBits | word >> (32 - kBits);
}

template <int kBits>
__device__ __forceinline__ Word shr(Word word) {
  return word >> kBits;
}

// On the multiplier.
__device__ __forceinline__ Word add_aside(Word a, Word b) {
  Word sum;
  asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(device::warp::unseen_one()), "r"(b));
  return sum;
}

#define HEADRACE_ROUND __device__ __forceinline__
#include "kernels/digests/rounds.hpp"
#undef HEADRACE_ROUND

// The word that starts `skew` bytes, up to 3, into two of memory, as the hash reads it.
template <class Hash>
__device__ __forceinline__ Word word_at(Word low, Word high, unsigned skew) {
  return __byte_perm(low, high, (Hash::kBigEndian ? 0x0123 : 0x3210) + 0x1111 * skew);
}

// in_order, as one instruction.
template <class Hash>
__device__ __forceinline__ Word ordered(Word word) {
  return Hash::kBigEndian ? __byte_perm(word, 0, 0x0123) : word;
}

// Digests lie end to end from `digests`, which may have any alignment.
template <class Hash>
__device__ __forceinline__ void store_digest(std::byte* digests, std::uint64_t index, const State<Hash>& state) {
  std::byte* to = digests + index * sizeof state;
  const bool aligned = reinterpret_cast<std::uintptr_t>(digests) % 4 == 0;
#pragma unroll
  for (std::size_t i = 0; i < state.size(); ++i) {
    const Word word = ordered<Hash>(state[i]);
    if (aligned) {
      reinterpret_cast<Word*>(to)[i] = word;
    } else {
      for (int byte = 0; byte < 4; ++byte) to[4 * i + byte] = static_cast<std::byte>(word >> 8 * byte);
    }
  }
}

}  // namespace headrace::digests::cuda
