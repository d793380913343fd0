#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuda_runtime.h>

#include "kernels/cuda/load.cuh"

// A warp reads and writes a tile of 2 KiB at any alignment, with 64 bytes of it in each lane. Memory sees aligned
// accesses of 16 bytes, and nothing outside a span is touched.
namespace headrace::kernels::tile {

inline constexpr int kLanes = 32;
inline constexpr int kBlock = 64;
inline constexpr int kSize = kLanes * kBlock;

using Block = std::array<std::uint32_t, kBlock / 4>;

__device__ __forceinline__ int lane() { return static_cast<int>(threadIdx.x % kLanes); }
__device__ __forceinline__ int skew_of(const std::byte* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % 16);
}

// The words that start `skew` bytes into `vectors`. Registers take no run-time index, but all lanes have one skew, so
// they take one branch.
template <std::size_t kVectors>
__device__ __forceinline__ auto realign(const std::array<uint4, kVectors>& vectors, int skew) {
  std::array<std::uint32_t, 4 * kVectors - 4> result;
  const auto word = [&](std::size_t i) {
    const uint4& vector = vectors[i / 4];
    return i % 4 == 0 ? vector.x : i % 4 == 1 ? vector.y : i % 4 == 2 ? vector.z : vector.w;
  };
  const auto take_from = [&](std::size_t first) {
#pragma unroll
    for (std::size_t i = 0; i < 4 * kVectors - 4; ++i) {
      result[i] = __funnelshift_r(word(first + i), word(first + i + 1), skew * 8);
    }
  };
  if (skew < 8) {
    skew < 4 ? take_from(0) : take_from(1);
  } else {
    skew < 12 ? take_from(2) : take_from(3);
  }
  return result;
}

// A span, from some multiple of 16 bytes on. Past its end it reads as zeros.
class Reader {
 public:
  using Loads = std::array<uint4, 5>;

  __device__ Reader(const std::byte* data, std::uint64_t size, std::uint64_t start)
      : skew_(skew_of(data)),
        base_(data - skew_ + start),
        begin_(start == 0 ? skew_ : 0),
        end_(skew_ + static_cast<int>(min(size - start, std::uint64_t{1} << 30))) {}

  // The loads are plain ones, since the cipher may work in place.
  // Starts on this lane's block of the tile at `offset`. Other work can hide the wait until `block` is called.
  __device__ __forceinline__ Loads load(int offset) const {
    offset += lane() * kBlock;
    Loads loads{};
    if (offset >= begin_ && offset + kBlock + (skew_ == 0 ? 0 : 16) <= end_) {
      const auto* vectors = reinterpret_cast<const uint4*>(base_ + offset);
#pragma unroll
      for (int i = 0; i < 4; ++i) loads[i] = vectors[i];
      if (skew_ != 0) loads[4] = vectors[4];
    } else if (offset < end_) {
#pragma unroll
      for (int i = 0; i < 5; ++i) loads[i] = cuda::load_within(base_, offset + 16 * i, begin_, end_);
    }
    return loads;
  }

  __device__ __forceinline__ Block block(const Loads& loads) const { return realign(loads, skew_); }

 private:
  int skew_;
  const std::byte* base_;
  int begin_;
  int end_;
};

// A warp's shared memory, through which blocks pass so that neighbouring lanes write neighbouring bytes.
class Writer {
 public:
  // Every lane calls this. Writes the first `size` bytes of the tile.
  __device__ __forceinline__ void write(std::byte* to, int size, const Block& block) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      vector(4 * lane() + i) = make_uint4(block[4 * i], block[4 * i + 1], block[4 * i + 2], block[4 * i + 3]);
    }
    __syncwarp();

    const int head = min((16 - skew_of(to)) % 16, size);
    const int whole = (size - head) / 16;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int index = i * kLanes + lane();
      if (index >= whole) break;
      uint4 value = vector(index);
      if (head != 0) {
        const auto words = realign<2>({value, vector(index + 1)}, head);
        value = make_uint4(words[0], words[1], words[2], words[3]);
      }
      reinterpret_cast<uint4*>(to + head)[index] = value;
    }
    // Half the lanes take the bytes before the whole vectors, and half those after.
    const int at = lane() < 16 ? lane() : head + 16 * whole + lane() - 16;
    if (at < (lane() < 16 ? head : size)) to[at] = reinterpret_cast<const std::byte*>(&vector(at / 16))[at % 16];
  }

 private:
  // Shuffled so that lanes 64 bytes apart use different banks.
  __device__ __forceinline__ uint4& vector(unsigned index) { return vectors_[index ^ index / 8 % 4]; }

  std::array<uint4, kSize / 16> vectors_;
};

}  // namespace headrace::kernels::tile
