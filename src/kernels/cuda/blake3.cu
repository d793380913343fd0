// BLAKE3 in two kernels: a thread for each leaf, then a block that folds the leaves of several subtrees level by level.

#include "base/sizes.hpp"
#include "device/cuda/launch.hpp"
#include "device/cuda/warp.cuh"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/load.cuh"

namespace headrace::kernels::cuda {
namespace {

namespace warp = device::warp;
using blake3::Words;
using warp::kAllLanes;

constexpr int kLeafThreads = 128;
constexpr int kFoldThreads = 128;
// Folded together, their upper levels still fill warps.
constexpr unsigned kFoldSubtrees = 16;

__device__ __forceinline__ Words load_value(const Words* from) {
  const uint4 a = reinterpret_cast<const uint4*>(from)[0];
  const uint4 b = reinterpret_cast<const uint4*>(from)[1];
  return {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
}

__device__ __forceinline__ void store_value(Words* to, const Words& value) {
  reinterpret_cast<uint4*>(to)[0] = make_uint4(value[0], value[1], value[2], value[3]);
  reinterpret_cast<uint4*>(to)[1] = make_uint4(value[4], value[5], value[6], value[7]);
}

__global__ void __launch_bounds__(kLeafThreads) hash_leaves(Hashing job) {
  const unsigned leaf = blockIdx.x * kLeafThreads + threadIdx.x;
  if (leaf >= job.leaf_count) return;
  unsigned index = 0;
  for (unsigned stride = 1U << (31 - __clz(static_cast<int>(job.subtree_count))); stride > 0; stride /= 2) {
    if (index + stride < job.subtree_count && job.subtrees[index + stride].first_leaf <= leaf) index += stride;
  }
  const blake3::Subtree subtree = job.subtrees[index];

  // Offsets count from the aligned address at or before the subtree.
  const auto skew = static_cast<int>(reinterpret_cast<std::uintptr_t>(subtree.data) % 16);
  const std::byte* base = subtree.data - skew;
  const int end = skew + static_cast<int>(subtree.size);
  int offset = static_cast<int>((leaf - subtree.first_leaf) * blake3::kLeaf);
  int left = min(static_cast<int>(subtree.size) - offset, static_cast<int>(blake3::kLeaf));
  const std::uint64_t counter = subtree.counter + (leaf - subtree.first_leaf);
  const std::uint32_t last_flags = blake3::kLeafEnd | (subtree.root() && subtree.leaves() == 1 ? blake3::kRoot : 0);

  Words chain = job.mode.key;
  std::uint32_t flags = job.mode.flags | blake3::kLeafStart;
  std::array<uint4, 5> loads;
  loads[4] = load_within(base, offset, skew, end);
#pragma unroll 1
  do {
    load_next_block(loads, base, offset, end);
    chain = blake3::compress(chain, realign(loads, skew), counter, min(left, 64),
                             left <= 64 ? flags | last_flags : flags, warp::unseen_one());
    flags = job.mode.flags;
    offset += 64;
    left -= 64;
  } while (left > 0);
  store_value(job.scratch + leaf, chain);
}

// A parent takes the place of its left child, so a value without a partner is already where the next level wants it.
__global__ void __launch_bounds__(kFoldThreads) fold_subtrees(Hashing job) {
  const unsigned lane = warp::lane();
  const unsigned index = blockIdx.x * kFoldSubtrees + lane;
  // In every warp, lane i speaks for the block's i-th subtree.
  const bool speaks = lane < kFoldSubtrees && index < job.subtree_count;
  const unsigned first_leaf = speaks ? job.subtrees[index].first_leaf : 0;
  const bool root = speaks && job.subtrees[index].root();
  unsigned nodes = speaks ? job.subtrees[index].leaves() : 0;

  for (unsigned stride = 1; __any_sync(kAllLanes, nodes > 1); stride *= 2, nodes -= nodes / 2) {
    const unsigned pairs_through = warp::running_sum(nodes / 2);
    const unsigned pairs = __shfl_sync(kAllLanes, pairs_through, 31);
    const unsigned roots = __ballot_sync(kAllLanes, root && nodes == 2);

    for (unsigned pair = threadIdx.x; pair - lane < pairs; pair += kFoldThreads) {
      int owner = 0;
      for (int jump = kFoldSubtrees / 2; jump > 0; jump /= 2) {
        if (__shfl_sync(kAllLanes, pairs_through, owner + jump - 1) <= pair) owner += jump;
      }
      const unsigned first_pair = __shfl_sync(kAllLanes, pairs_through - nodes / 2, owner);
      const unsigned left = __shfl_sync(kAllLanes, first_leaf, owner) + (pair - first_pair) * 2 * stride;
      if (pair >= pairs) continue;
      Words* value = job.scratch + left;
      store_value(value,
                  blake3::parent(load_value(value), load_value(value + stride), job.mode, (roots >> owner & 1) != 0));
    }
    __syncthreads();
  }
  // Half a value for each lane, so that they cross the link in one write.
  const unsigned first = __shfl_sync(kAllLanes, first_leaf, static_cast<int>(lane / 2));
  if (const unsigned subtree = blockIdx.x * kFoldSubtrees + lane / 2; threadIdx.x < 32 && subtree < job.subtree_count) {
    reinterpret_cast<uint4*>(job.values + subtree)[lane % 2] =
        reinterpret_cast<const uint4*>(job.scratch + first)[lane % 2];
  }
}

}  // namespace

void hash_subtrees(const Stream& stream, const Hashing& hashing) {
  device::launch(stream, hash_leaves, {divide_up(hashing.leaf_count, kLeafThreads), kLeafThreads}, hashing);
  device::launch(stream, fold_subtrees, {divide_up(hashing.subtree_count, kFoldSubtrees), kFoldThreads}, hashing);
}

}  // namespace headrace::kernels::cuda
