// The gear scan. A warp reads 1 KiB at a time, 32 neighbouring bytes to each lane, so that loads coalesce. The hash is
// linear: at a lane's byte i it is the hash of that lane's bytes alone, plus the hash before them shifted by i + 1. So
// each lane first works alone, and then adds what its two neighbours to the left found.

#include "base/sizes.hpp"
#include "device/cuda/launch.hpp"
#include "device/cuda/warp.cuh"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/load.cuh"
#include "kernels/xet.hpp"

namespace headrace::kernels::cuda {
namespace {

namespace warp = device::warp;
using warp::kAllLanes;

constexpr int kThreads = 256;
constexpr int kLaneBytes = 32;
constexpr int kStep = 32 * kLaneBytes;
// Half a warp looks up at once. With a copy of the table for each of those lanes, no two meet in one bank.
constexpr int kCopies = 16;

__device__ const std::array<std::uint64_t, 256> kGear = xet::kGear;

using LaneBytes = std::array<std::uint32_t, kLaneBytes / 4>;

// Eight lanes load at once. Four of them take their second half first, so that no two meet in one bank of the cache.
__device__ __forceinline__ bool swaps_halves() { return (threadIdx.x & 4) != 0; }

__device__ __forceinline__ LaneBytes load_halves(const Scan& scan, int offset) {
  const int begin = static_cast<int>(scan.begin);
  const int end = static_cast<int>(scan.end);
  const int first = swaps_halves() ? 16 : 0;
  uint4 a;
  uint4 b;
  if (offset >= begin && offset + kLaneBytes <= end) {
    a = __ldg(reinterpret_cast<const uint4*>(scan.base + offset + first));
    b = __ldg(reinterpret_cast<const uint4*>(scan.base + offset + (16 - first)));
  } else {
    a = load_within(scan.base, offset + first, begin, end);
    b = load_within(scan.base, offset + 16 - first, begin, end);
  }
  return {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
}

__device__ __forceinline__ LaneBytes in_order(const LaneBytes& halves) {
  LaneBytes bytes;
#pragma unroll
  for (std::size_t i = 0; i < kLaneBytes / 4; ++i) bytes[i] = swaps_halves() ? halves[i ^ 4] : halves[i];
  return bytes;
}

// One dot product picks the byte, scales it and adds the offset of the lane's copy.
__device__ __forceinline__ std::uint64_t look_up(const std::uint64_t* table, unsigned copy, const LaneBytes& bytes,
                                                 int i) {
  const unsigned offset = __dp4a(bytes[i / 4], (kCopies * 8U) << (i % 4 * 8), copy * 8);
  return *reinterpret_cast<const std::uint64_t*>(reinterpret_cast<const char*>(table) + offset);
}

// The hash of the window that ends before `offset`, of which each lane takes two bytes.
__device__ __forceinline__ std::uint64_t hash_before(const Scan& scan, const std::uint64_t* table, unsigned copy,
                                                     int offset) {
  std::uint64_t hash = 0;
#pragma unroll
  for (unsigned age = warp::lane(); age < xet::kWindow; age += 32) {
    const int at = offset - 1 - static_cast<int>(age);
    if (at < static_cast<int>(scan.begin)) continue;
    hash += table[std::to_integer<unsigned>(scan.base[at]) * kCopies + copy] << age;
  }
  return warp::sum(hash);
}

// What the lane to the left holds. The first lane gets what the last held a step earlier.
template <class T>
__device__ __forceinline__ T from_left(T now, T earlier, unsigned lane) {
  return __shfl_sync(kAllLanes, lane == 31 ? earlier : now, static_cast<int>((lane + 31) % 32));
}

__device__ __noinline__ std::uint32_t exact_candidates(const std::uint64_t* table, unsigned copy, LaneBytes bytes,
                                                       std::uint64_t hash) {
  std::uint32_t found = 0;
#pragma unroll
  for (int i = 0; i < kLaneBytes; ++i) {
    hash = 2 * hash + look_up(table, copy, bytes, i);
    if (hash < xet::kCandidateBelow) found |= 1U << i;
  }
  return found;
}

// False for most lanes that have no candidate. It adds only top halves, and shifts `before` once for eight bytes, which
// leaves the rest to the multiplier. Rounding up makes a sum too high by at most the last factor.
__device__ __forceinline__ bool may_have_candidate(const std::array<std::uint32_t, kLaneBytes>& tops,
                                                   std::uint64_t before) {
  std::uint32_t least = 0xffffffff;
#pragma unroll
  for (int i = 0; i < kLaneBytes; ++i) {
    const std::uint32_t rounded = static_cast<std::uint32_t>(before << (i / 8 * 8 + 1) >> 32) + 1;
    least = min(least, tops[i] + rounded * (1U << i % 8));
  }
  return least < (xet::kCandidateBelow >> 32) + 128;
}

__global__ void __launch_bounds__(kThreads, 4) scan_tiles(Scan scan) {
  __shared__ std::array<std::uint64_t, 256 * kCopies> table;
  for (unsigned i = threadIdx.x; i < table.size(); i += kThreads) table[i] = kGear[i / kCopies];
  __syncthreads();

  const unsigned lane = warp::lane();
  const unsigned copy = lane % kCopies;
  const unsigned tile = (blockIdx.x * kThreads + threadIdx.x) / 32;
  if (tile >= scan.tiles) return;
  const int start = static_cast<int>((scan.first_tile + tile) * kTile);
  const int origin = start + static_cast<int>(lane) * kLaneBytes;

  unsigned count = 0;
  unsigned listed = 0;  // Lane i keeps the tile's i-th candidate.
  LaneBytes next = load_halves(scan, origin);
  std::uint64_t earlier = hash_before(scan, table.data(), copy, start);
#pragma unroll 1
  for (int step = 0; step < static_cast<int>(kTile); step += kStep) {
    const LaneBytes bytes = in_order(next);
    if (step + kStep < static_cast<int>(kTile)) next = load_halves(scan, origin + step + kStep);

    std::array<std::uint32_t, kLaneBytes> tops;
    std::uint64_t own = 0;
#pragma unroll
    for (int i = 0; i < kLaneBytes; ++i) {
      own = 2 * own + look_up(table.data(), copy, bytes, i);
      tops[i] = static_cast<std::uint32_t>(own >> 32);
    }
    const std::uint32_t left = from_left(static_cast<std::uint32_t>(own), static_cast<std::uint32_t>(earlier), lane);
    const std::uint64_t hash = own + (std::uint64_t{left} << 32);
    const std::uint64_t before = from_left(hash, earlier, lane);
    earlier = hash;
    const std::uint32_t found =
        may_have_candidate(tops, before) ? exact_candidates(table.data(), copy, bytes, before) : 0;

    if (scan.bitmap != nullptr) {
      scan.bitmap[(tile * kTile + step) / 32 + lane] = found;
      continue;
    }
    for (unsigned finders = __ballot_sync(kAllLanes, found != 0); finders != 0; finders &= finders - 1) {
      const int finder = __ffs(static_cast<int>(finders)) - 1;
      for (unsigned bits = __shfl_sync(kAllLanes, found, finder); bits != 0; bits &= bits - 1) {
        if (lane == count++) listed = step + finder * kLaneBytes + __ffs(static_cast<int>(bits)) - 1;
      }
    }
    if (count > TileCandidates::kListed) break;
  }
  if (scan.lists != nullptr && lane <= TileCandidates::kListed) {
    reinterpret_cast<std::uint16_t*>(scan.lists + tile)[lane] = lane == TileCandidates::kListed ? count : listed;
  }
}

}  // namespace

void scan_gear(const Stream& stream, const Scan& scan) {
  device::launch(stream, scan_tiles, {divide_up(scan.tiles, kThreads / 32), kThreads}, scan);
}

}  // namespace headrace::kernels::cuda
