// Multiplies in GF(256) without touching memory. A byte is cut into fields of 3, 3 and 2 bits; the products of a
// field's values fit in two registers; and one byte permutation looks up four of them.

#include <algorithm>
#include <array>

#include "base/sizes.hpp"
#include "device/cuda/launch.hpp"
#include "kernels/codes/backend.hpp"
#include "kernels/codes/cuda/tile.cuh"
#include "kernels/codes/host/erasure.hpp"

namespace headrace::kernels {
namespace {

constexpr unsigned kWarps = 4;
constexpr unsigned kThreads = kWarps * tile::kLanes;
// The sums of more stripes would not fit in registers, so those take further passes.
constexpr unsigned kMostWanted = 4;

// All of it travels as the kernel's parameter, so a call needs no memory of the GPU's.
struct Mixing {
  std::uint64_t size;
  unsigned given_count;
  std::array<const std::byte*, kMostStripes> given;
  std::array<std::byte*, kMostWanted> wanted;
  std::array<std::uint8_t, kMostStripes * kMostWanted> factors;  // Those of one given stripe lie together.
};

template <unsigned kWanted>
struct Products {
  std::array<uint4, kMostStripes * kWanted> low_and_middle;
  std::array<std::uint32_t, kMostStripes * kWanted> high;
};

template <unsigned kWanted>
__device__ void tabulate(std::uint32_t factor, Products<kWanted>& products, unsigned index) {
  std::array<std::uint32_t, 8> doubled{factor};
#pragma unroll
  for (int bit = 1; bit < 8; ++bit) doubled[bit] = doubled[bit - 1] << 1 ^ (doubled[bit - 1] >> 7) * 0x11d;
  const auto first_four = [&](int bit) { return doubled[bit] * 0x01000100 ^ doubled[bit + 1] * 0x01010000; };
  const auto last_four = [&](int bit) { return first_four(bit) ^ doubled[bit + 2] * 0x01010101; };
  products.low_and_middle[index] = make_uint4(first_four(0), last_four(0), first_four(3), last_four(3));
  products.high[index] = first_four(6);
}

// __byte_perm, without the instruction that it spends on clearing each selector's fourth bit.
__device__ __forceinline__ std::uint32_t look_up(std::uint32_t first, std::uint32_t second, std::uint32_t selectors) {
  std::uint32_t bytes = 0;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(first), "r"(second), "r"(selectors));
  return bytes;
}

// A permutation takes its selectors from neighbouring nibbles, so the fields of two words are interleaved. The sums
// stay interleaved until they are written.
template <unsigned kWanted>
__device__ __forceinline__ void add_products(const tile::Block& block, const Products<kWanted>& products,
                                             unsigned stripe, std::array<tile::Block, kWanted>& sums) {
#pragma unroll
  for (int i = 0; i < 16; i += 2) {
    const std::uint32_t x = block[i];
    const std::uint32_t y = block[i + 1];
    const std::uint32_t low = (x & 0x07070707) | (y << 4 & 0x70707070);
    const std::uint32_t middle = (x >> 3 & 0x07070707) | (y << 1 & 0x70707070);
    const std::uint32_t high = (x >> 6 & 0x03030303) | (y >> 2 & 0x30303030);
#pragma unroll
    for (unsigned row = 0; row < kWanted; ++row) {
      const uint4 table = products.low_and_middle[stripe * kWanted + row];
      const std::uint32_t last = products.high[stripe * kWanted + row];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        sums[row][i + half] ^= look_up(table.x, table.y, low >> 16 * half) ^
                               look_up(table.z, table.w, middle >> 16 * half) ^ look_up(last, last, high >> 16 * half);
      }
    }
  }
}

template <unsigned kWanted>
__global__ void __launch_bounds__(kThreads, 4) mix_stripes(const __grid_constant__ Mixing job) {
  __shared__ Products<kWanted> products;
  __shared__ std::array<tile::Writer, kWarps> writers;
  for (unsigned i = threadIdx.x; i < job.given_count * kWanted; i += kThreads) tabulate(job.factors[i], products, i);
  __syncthreads();
  const unsigned warp = threadIdx.x / tile::kLanes;
  const std::uint64_t start = (std::uint64_t{blockIdx.x} * kWarps + warp) * tile::kSize;
  if (start >= job.size) return;

  std::array<tile::Block, kWanted> sums{};
  tile::Reader reader(job.given[0], job.size, start);
  tile::Reader::Loads loads = reader.load(0);
#pragma unroll 1
  for (unsigned stripe = 0; stripe < job.given_count; ++stripe) {
    const tile::Block block = reader.block(loads);
    // The next stripe arrives while this one is multiplied.
    if (stripe + 1 < job.given_count) {
      reader = {job.given[stripe + 1], job.size, start};
      loads = reader.load(0);
    }
    add_products<kWanted>(block, products, stripe, sums);
  }

  const auto size = static_cast<int>(min(job.size - start, std::uint64_t{tile::kSize}));
#pragma unroll
  for (unsigned row = 0; row < kWanted; ++row) {
    tile::Block block;
#pragma unroll
    for (int i = 0; i < 16; ++i)
      block[i] = __byte_perm(sums[row][i & ~1], sums[row][i | 1], i % 2 == 0 ? 0x6420 : 0x7531);
    writers[warp].write(job.wanted[row] + start, size, block);
  }
}

}  // namespace

void mix_with_cuda(const Mixture& mixture, const Stream& stream) {
  const std::array kernels = {mix_stripes<1>, mix_stripes<2>, mix_stripes<3>, mix_stripes<kMostWanted>};
  Mixing job{mixture.given[0].size(), static_cast<unsigned>(mixture.given.size())};
  for (unsigned i = 0; i < job.given_count; ++i) job.given[i] = mixture.given[i].data();
  for (std::size_t first = 0; first < mixture.wanted.size(); first += kMostWanted) {
    const std::size_t rows = std::min<std::size_t>(kMostWanted, mixture.wanted.size() - first);
    for (std::size_t row = 0; row < rows; ++row) {
      job.wanted[row] = mixture.wanted[first + row].data();
      for (unsigned i = 0; i < job.given_count; ++i) {
        job.factors[i * rows + row] = mixture.factors[(first + row) * job.given_count + i];
      }
    }
    device::launch(stream, kernels[rows - 1], {divide_up(job.size, kWarps * tile::kSize), kThreads}, job);
  }
}

}  // namespace headrace::kernels
