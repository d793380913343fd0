// Two kernels, each with a block for a chunk. The first counts, chooses, and codes planes into scratch memory with a
// warp for each. Only then is it known where each chunk goes, and the second puts it together there.

#include <algorithm>

#include "device/cuda/launch.hpp"
#include "kernels/cuda/planes.cuh"
#include "kernels/cuda/planes.hpp"

namespace headrace::kernels::cuda {
namespace {

using namespace planes;

constexpr unsigned kMostWarps = 4;
constexpr unsigned kAssemblyThreads = 256;
// Rows are fetched this many at a time, ahead of the chain of states.
constexpr int kAhead = 8;

using Counts = std::array<unsigned, 256>;
// For each symbol: its share, and 2^32 divided by its slots.
using Table = std::array<uint2, 256>;

struct Plane {
  __device__ unsigned operator[](unsigned index) const {
    const unsigned symbol = __ldg(bytes + index * width);
    return base == nullptr ? symbol : symbol ^ __ldg(base + index * width);
  }

  const std::uint8_t* bytes;
  const std::uint8_t* base;
  unsigned width;
  unsigned symbols;
};

__device__ Plane plane_of(const EncodeTask& task, bool delta, unsigned index) {
  return {reinterpret_cast<const std::uint8_t*>(task.chunk) + index,
          delta ? reinterpret_cast<const std::uint8_t*>(task.base) + index : nullptr, task.width,
          task.size / task.width};
}

// A coded plane ends here, where words are aligned.
__device__ std::uint8_t* scratch_end(const PlacedTask& task, unsigned index) {
  auto* const end = reinterpret_cast<std::uint8_t*>(task.scratch) + (index + 1) * (task.size / task.width);
  return end - reinterpret_cast<std::uintptr_t>(end) % 2;
}

__device__ __noinline__ void count(const EncodeTask& task, bool delta, unsigned step, unsigned wanted_planes,
                                   Counts* counts) {
  __syncthreads();
  for (unsigned i = threadIdx.x; i < task.width * 256; i += blockDim.x) counts[i / 256][i % 256] = 0;
  __syncthreads();
  constexpr unsigned kInLine = kSampleLine / sizeof(Unit);
  const unsigned size = task.size;
  const unsigned last_plane = task.width - 1;
#pragma unroll 2
  for (unsigned offset = threadIdx.x / kInLine * step * kSampleLine + threadIdx.x % kInLine * sizeof(Unit);
       offset < size; offset += blockDim.x / kInLine * step * kSampleLine) {
    Unit unit = load_unit(task.chunk + offset, size - offset);
    xor_base(unit, delta ? task.base : nullptr, offset, size);
#pragma unroll
    for (unsigned i = 0; i < sizeof(Unit); ++i) {
      if (offset + i < size && (wanted_planes >> (i & last_plane) & 1) != 0)
        atomicAdd(&counts[i & last_plane][unit[i / 4] >> i % 4 * 8 & 255], 1);
    }
  }
  __syncthreads();
}

// Every warp works out the same.
__device__ Guess guess_at(const EncodeTask& task, bool delta, Counts* counts) {
  count(task, delta, sample_step(task.size), UINT32_MAX, counts);
  unsigned sampled = 0;
  for (unsigned symbol = warp::lane(); symbol < 256; symbol += 32) sampled += counts[0][symbol];
  sampled = warp::sum(sampled);
  Guess guess;
  for (unsigned plane = 0; plane < task.width; ++plane) {
    unsigned cost = 0;
    unsigned distinct = 0;
    for (unsigned symbol = warp::lane(); symbol < 256; symbol += 32) {
      cost += cost_of(counts[plane][symbol], counts[plane][symbol], sampled);
      distinct += counts[plane][symbol] != 0 ? 1 : 0;
    }
    guess.add(plane, warp::sum(cost), warp::sum(distinct), sampled, task.size / task.width);
  }
  return guess;
}

__device__ __forceinline__ void put_symbol(unsigned& state, uint2 entry, std::uint16_t*& words) {
  const unsigned slots = entry.x & 0xffff;
  const bool full = state >> kFullShift >= slots;
  const unsigned set = __ballot_sync(kAllLanes, full);
  words -= __popc(set);
  if (full) {
    words[count_below(set)] = static_cast<std::uint16_t>(state);
    state >>= 16;
  }
  unsigned quotient = __umulhi(state, entry.y);
  quotient += state - quotient * slots >= slots ? 1 : 0;
  state += (entry.x >> 16) + quotient * (kSlots - slots);
}

__device__ unsigned encode_symbols(const Plane& plane, const Table& table, std::uint16_t*& words) {
  unsigned state = kLowestState;
  int row = static_cast<int>(plane.symbols / kLanes);
  // A symbol that has all the slots changes nothing, and stands in where the last row has none.
  const unsigned last = row * kLanes + warp::lane();
  put_symbol(state, last < plane.symbols ? table[plane[last]] : make_uint2(kSlots, 1 << (32 - kSlotBits)), words);
  while (row % kAhead != 0) put_symbol(state, table[plane[--row * kLanes + warp::lane()]], words);

  std::array<unsigned, kAhead> next{};
  const auto fetch = [&] {
#pragma unroll
    for (int i = 0; i < kAhead; ++i) next[i] = plane[(row - 1 - i) * kLanes + warp::lane()];
  };
  if (row > 0) fetch();
  while (row > 0) {
    std::array<uint2, kAhead> entries;
#pragma unroll
    for (int i = 0; i < kAhead; ++i) entries[i] = table[next[i]];
    if ((row -= kAhead) > 0) fetch();
#pragma unroll
    for (int i = 0; i < kAhead; ++i) put_symbol(state, entries[i], words);
  }
  return state;
}

// Gives what the header is to say.
__device__ unsigned encode_plane(const Plane& plane, const unsigned* counts, Table& table, std::uint8_t* end) {
  counts += 8 * warp::lane();
  unsigned present = 0;
  std::array<unsigned, 8> codes;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    present |= counts[i] != 0 ? 1 << i : 0;
    codes[i] = weight_code(counts[i], plane.symbols);
  }
  const unsigned distinct = warp::sum(__popc(present));
  if (distinct == 1) return kConstantPlane;
  const std::array<unsigned, 8> shares = share_slots(present, codes);
  unsigned cost = 0;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    cost += cost_of(counts[i], shares[i] & 0xffff, kSlots);
    table[8 * warp::lane() + i] = make_uint2(shares[i], UINT32_MAX / max(shares[i] & 0xffff, 1U));
  }
  __syncwarp();
  if (!worth_coding(warp::sum(cost), distinct, plane.symbols)) return kRawPlane;

  auto* words = reinterpret_cast<std::uint16_t*>(end);
  const unsigned state = encode_symbols(plane, table, words);
  words -= 2 * kLanes;
  words[2 * warp::lane()] = static_cast<std::uint16_t>(state);
  words[2 * warp::lane() + 1] = static_cast<std::uint16_t>(state >> 16);
  std::uint8_t* const start = reinterpret_cast<std::uint8_t*>(words) - distinct - kBitmapSize;
  start[warp::lane()] = static_cast<std::uint8_t>(present);
  std::uint8_t* code = start + kBitmapSize + sum_below(__popc(present));
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if ((present >> i & 1) != 0) *code++ = static_cast<std::uint8_t>(codes[i]);
  }
  return end - start;
}

__global__ void __launch_bounds__(32 * kMostWarps) encode_chunks(Encoding job) {
  __shared__ PlacedTask task;
  // One table for each warp, and then counts for each plane.
  extern __shared__ Table tables[];  // NOLINT(modernize-avoid-c-arrays): CUDA's form for a size given at the launch.
  const unsigned warps = blockDim.x / 32;
  auto* const counts = reinterpret_cast<Counts*>(tables + warps);
  __shared__ ChunkPlan plan;
  if (threadIdx.x == 0) {
    task = job.tasks[blockIdx.x];
    plan = {};
  }
  __syncthreads();

  const Guess alone = guess_at(task, false, counts);
  const Guess based = task.base == nullptr ? alone : guess_at(task, true, counts);
  const bool delta = worth_delta(based, alone);
  const Guess guess = delta ? based : alone;
  count(task, delta, 1, guess.promising, counts);
  for (unsigned index = threadIdx.x / 32; index < task.width; index += warps) {
    if (!guess.promises(index)) continue;
    const unsigned stated = encode_plane(plane_of(task, delta, index), counts[index].data(), tables[index % warps],
                                         scratch_end(task, index));
    if (warp::lane() == 0) plan.stated[index] = static_cast<std::uint16_t>(stated);
  }
  __syncthreads();

  if (threadIdx.x != 0) return;
  unsigned size = header_size(task.width);
  for (unsigned index = 0; index < task.width; ++index) size += plane_size(plan.stated[index], task.size / task.width);
  plan.encoded =
      size >= task.size ? Encoded{task.size, Coding::raw} : Encoded{size, delta ? Coding::delta : Coding::alone};
  job.plans[blockIdx.x] = plan;
  job.sizes[blockIdx.x] = plan.encoded.size;
  job.results[blockIdx.x] = plan.encoded;
}

// In whole words, wherever `out` starts.
__device__ void copy_plane(const Plane& plane, std::uint8_t* out) {
  const unsigned head = min(plane.symbols, static_cast<unsigned>(-reinterpret_cast<std::uintptr_t>(out) % 4));
  const unsigned words = (plane.symbols - head) / 4;
#pragma unroll 4
  for (unsigned word = threadIdx.x; word < words; word += kAssemblyThreads) {
    const unsigned at = head + 4 * word;
    *reinterpret_cast<unsigned*>(out + at) = plane[at] | plane[at + 1] << 8 | plane[at + 2] << 16 | plane[at + 3] << 24;
  }
  const unsigned odd = threadIdx.x < head ? threadIdx.x : threadIdx.x + 4 * words;
  if (odd < plane.symbols) out[odd] = static_cast<std::uint8_t>(plane[odd]);
}

__global__ void __launch_bounds__(kAssemblyThreads) assemble_chunks(Encoding job) {
  __shared__ PlacedTask task;
  __shared__ unsigned long long offset;
  if (threadIdx.x == 0) {
    task = job.tasks[blockIdx.x];
    offset = 0;
  }
  __syncthreads();
  unsigned before = 0;
#pragma unroll 8
  for (unsigned i = threadIdx.x; i < blockIdx.x; i += kAssemblyThreads) before += job.sizes[i];
  before = warp::sum(before);
  if (warp::lane() == 0) atomicAdd(&offset, static_cast<unsigned long long>(before));
  __syncthreads();

  const ChunkPlan& plan = job.plans[blockIdx.x];
  auto* out = reinterpret_cast<std::uint8_t*>(job.out) + offset;
  if (plan.encoded.coding == Coding::raw) {
    return copy_plane({reinterpret_cast<const std::uint8_t*>(task.chunk), nullptr, 1, task.size}, out);
  }
  if (threadIdx.x < header_size(task.width)) {
    out[threadIdx.x] =
        threadIdx.x == 0 ? task.width : reinterpret_cast<const std::uint8_t*>(&plan.stated)[threadIdx.x - 1];
  }
  out += header_size(task.width);
  for (unsigned index = 0; index < task.width; ++index) {
    const unsigned stated = plan.stated[index];
    Plane plane = plane_of(task, plan.encoded.coding == Coding::delta, index);
    if (stated > kConstantPlane) plane = {scratch_end(task, index) - stated, nullptr, 1, stated};
    plane.symbols = plane_size(stated, plane.symbols);
    copy_plane(plane, out);
    out += plane.symbols;
  }
}

}  // namespace

void encode_planes(const Stream& stream, const Encoding& encoding, std::uint32_t count, std::uint32_t widest) {
  // Warps without a plane would only take the place of other blocks.
  const unsigned warps = std::min(widest, kMostWarps);
  device::launch(stream, encode_chunks, {count, 32 * warps, warps * sizeof(Table) + widest * sizeof(Counts)}, encoding);
  device::launch(stream, assemble_chunks, {count, kAssemblyThreads}, encoding);
}

void load_encoder(const Device& device) {
  device::load(device, encode_chunks);
  device::load(device, assemble_chunks);
}

}  // namespace headrace::kernels::cuda
