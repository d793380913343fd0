// The gear scan. A warp reads 1 KiB at a time, 32 neighbouring bytes to each lane, so that loads coalesce. The hash is
// linear: at a lane's byte i it is the hash of that lane's bytes alone, plus the hash before them shifted by i + 1. So
// each lane first works alone, and then adds what its two neighbours to the left found.

#include "base/sizes.hpp"
#include "device/cuda/launch.hpp"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/load.cuh"
#include "kernels/xet.hpp"

namespace headrace::kernels::cuda {
namespace {

constexpr unsigned kAllLanes = 0xffffffff;
constexpr int kThreads = 256;
constexpr int kLaneBytes = 32;
constexpr int kStep = 32 * kLaneBytes;
// Half a warp looks up at once. With a copy of the table for each of those lanes, no two meet in one bank.
constexpr int kCopies = 16;

__device__ const std::array<std::uint64_t, 256> kGear = xet::kGear;

using LaneBytes = std::array<std::uint32_t, kLaneBytes / 4>;

__device__ __forceinline__ LaneBytes load_lane(const Scan& scan, int offset) {
  const int begin = static_cast<int>(scan.begin);
  const int end = static_cast<int>(scan.end);
  uint4 a;
  uint4 b;
  if (offset >= begin && offset + kLaneBytes <= end) {
    a = __ldg(reinterpret_cast<const uint4*>(scan.base + offset));
    b = __ldg(reinterpret_cast<const uint4*>(scan.base + offset) + 1);
  } else {
    a = load_within(scan.base, offset, begin, end);
    b = load_within(scan.base, offset + 16, begin, end);
  }
  return {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
}

// One dot product picks the byte, scales it and adds the offset of the lane's copy.
__device__ __forceinline__ std::uint64_t look_up(const std::uint64_t* table, unsigned copy, const LaneBytes& bytes,
                                                 int i) {
  const unsigned offset = __dp4a(bytes[i / 4], (kCopies * 8U) << (i % 4 * 8), copy * 8);
  return *reinterpret_cast<const std::uint64_t*>(reinterpret_cast<const char*>(table) + offset);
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

__global__ void __launch_bounds__(kThreads, 4) scan_tiles(Scan scan) {
  __shared__ std::array<std::uint64_t, 256 * kCopies> table;
  for (unsigned i = threadIdx.x; i < table.size(); i += kThreads) table[i] = kGear[i / kCopies];
  __syncthreads();

  const unsigned lane = threadIdx.x % 32;
  const unsigned copy = lane % kCopies;
  const unsigned tile = (blockIdx.x * kThreads + threadIdx.x) / 32;
  if (tile >= scan.tiles) return;
  const int origin = static_cast<int>((scan.first_tile + tile) * kTile + lane * kLaneBytes);

  unsigned count = 0;
  unsigned listed = 0;  // Lane i keeps the tile's i-th candidate.
  std::uint32_t earlier_low = 0;
  std::uint64_t earlier_hash = 0;
  LaneBytes next = load_lane(scan, origin - kStep);
  // The step before the tile only warms the hash up.
  for (int step = -kStep; step < static_cast<int>(kTile); step += kStep) {
    const LaneBytes bytes = next;
    if (step + kStep < static_cast<int>(kTile)) next = load_lane(scan, origin + step + kStep);

    std::array<std::uint32_t, kLaneBytes> tops;
    std::uint64_t own = 0;
#pragma unroll
    for (int i = 0; i < kLaneBytes; ++i) {
      own = 2 * own + look_up(table.data(), copy, bytes, i);
      tops[i] = static_cast<std::uint32_t>(own >> 32);
    }
    const auto low = static_cast<std::uint32_t>(own);
    const std::uint64_t hash = own + (std::uint64_t{from_left(low, earlier_low, lane)} << 32);
    const std::uint64_t before = from_left(hash, earlier_hash, lane);
    earlier_low = low;
    earlier_hash = hash;
    if (step < 0) continue;

    // Only top halves are added, and a carry is assumed, so this is at most 1 too high.
    std::uint32_t least = 0xffffffff;
#pragma unroll
    for (int i = 0; i < kLaneBytes; ++i) {
      least = min(least, tops[i] + static_cast<std::uint32_t>(before << (i + 1) >> 32) + 1);
    }
    const std::uint32_t found =
        least <= xet::kCandidateBelow >> 32 ? exact_candidates(table.data(), copy, bytes, before) : 0;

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
