// A block for each chunk, and a warp for each plane. They decode a tile into shared memory, and then all of them write
// it out as whole numbers.

#include <algorithm>

#include "device/cuda/launch.hpp"
#include "kernels/cuda/planes.cuh"
#include "kernels/cuda/planes.hpp"

namespace headrace::kernels::cuda {
namespace {

using namespace planes;

constexpr unsigned kTile = 4096;
constexpr unsigned kFewestWarps = 2;
constexpr unsigned kPrefetchDistance = 512;

struct Table {
  std::array<unsigned, 256> shares;
  std::array<std::uint8_t, kSlots> symbols;
};

// One warp's way through its plane. Whatever the bytes say, it reads none past their end.
class PlaneReader {
 public:
  __device__ PlaneReader(const DecodeTask& task, unsigned index, Table& table)
      : bytes_(reinterpret_cast<const std::uint8_t*>(task.stored)), size_(task.stored_size), table_(table) {
    if (task.width == 0) return;
    position_ = header_size(task.width);
    for (unsigned earlier = 0; earlier < index; ++earlier) {
      position_ += plane_size(word_at(1 + 2 * earlier), task.size / task.width);
    }
    stated_ = word_at(1 + 2 * index);
    if (stated_ > kConstantPlane) read_table();
  }

  // All but the last call take a multiple of kLanes. Up to such a multiple may be written.
  __device__ __forceinline__ void read(std::uint8_t* out, unsigned count) {
    if (stated_ > kConstantPlane) {
#pragma unroll 4
      for (unsigned row = 0; row < count; row += kLanes) out[row + warp::lane()] = decode_row();
      return;
    }
    const unsigned step = stated_ == kRawPlane ? 1 : 0;
#pragma unroll 16
    for (unsigned i = warp::lane(); i < count; i += kLanes) out[i] = byte_at(position_ + i * step);
    position_ += count * step;
  }

 private:
  __device__ unsigned byte_at(unsigned offset) const { return offset < size_ ? __ldg(bytes_ + offset) : 0; }
  __device__ unsigned word_at(unsigned offset) const { return byte_at(offset) | byte_at(offset + 1) << 8; }

  __device__ void read_table() {
    const unsigned present = byte_at(position_ + warp::lane());
    unsigned next = position_ + kBitmapSize + sum_below(__popc(present));
    std::array<unsigned, 8> codes;
#pragma unroll
    for (int i = 0; i < 8; ++i) codes[i] = (present >> i & 1) != 0 ? byte_at(next++) : 0;
    const std::array<unsigned, 8> shares = share_slots(present, codes);
#pragma unroll
    for (int i = 0; i < 8; ++i) table_.shares[8 * warp::lane() + i] = shares[i];
    for (unsigned owners = __ballot_sync(kAllLanes, present != 0); owners != 0; owners &= owners - 1) {
      const int owner = __ffs(static_cast<int>(owners)) - 1;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const unsigned share = __shfl_sync(kAllLanes, shares[i], owner);
#pragma unroll 1
        for (unsigned slot = warp::lane(); slot < (share & 0xffff); slot += 32)
          table_.symbols[(share >> 16) + slot] = 8 * owner + i;
      }
    }
    __syncwarp();

    position_ = __shfl_sync(kAllLanes, next, 31);
    state_ = word_at(position_ + 4 * warp::lane()) | word_at(position_ + 4 * warp::lane() + 2) << 16;
    position_ += kStatesSize + 2 * warp::lane();
    fetch();
    slide();
    slide();
  }

  // Its bytes are not put together until they are needed, so that nothing waits for them.
  __device__ __forceinline__ void fetch() {
    fetched_low_ = byte_at(position_);
    fetched_high_ = byte_at(position_ + 1);
    if (position_ + kPrefetchDistance < size_)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(bytes_ + position_ + kPrefetchDistance));
    position_ += 2 * kLanes;
  }

  __device__ __forceinline__ void slide() {
    window_ = window_ >> 16 | fetched_low_ << 16 | fetched_high_ << 24;
    fetch();
  }

  __device__ __forceinline__ unsigned decode_row() {
    const unsigned slot = state_ % kSlots;
    const unsigned symbol = table_.symbols[slot];
    const unsigned share = table_.shares[symbol];
    state_ = (state_ >> kSlotBits) * (share & 0xffff) + slot - (share >> 16);
    const bool low = state_ < kLowestState;
    const unsigned set = __ballot_sync(kAllLanes, low);
    const unsigned index = used_ + count_below(set);
    const unsigned pair = __shfl_sync(kAllLanes, window_, static_cast<int>(index % 32));
    if (low) state_ = state_ << 16 | (index < 32 ? pair & 0xffff : pair >> 16);
    used_ += __popc(set);
    if (used_ >= 32) {
      used_ -= 32;
      slide();
    }
    return symbol;
  }

  const std::uint8_t* bytes_;
  unsigned size_;
  Table& table_;
  unsigned stated_ = kRawPlane;
  unsigned position_ = 0;
  unsigned state_ = 0;
  // The lanes hold the next 64 words: lane i has words i and 32 + i. Fewer than 32 of them are used up.
  unsigned window_ = 0;
  unsigned used_ = 0;
  unsigned fetched_low_ = 0;
  unsigned fetched_high_ = 0;
};

__device__ void store_unit(std::byte* to, const Unit& unit, unsigned size) {
  if (is_whole_unit(to, size)) {
    *reinterpret_cast<uint4*>(to) = make_uint4(unit[0], unit[1], unit[2], unit[3]);
    return;
  }
#pragma unroll
  for (unsigned i = 0; i < sizeof(Unit); ++i) {
    if (i < size) to[i] = static_cast<std::byte>(unit[i / 4] >> i % 4 * 8);
  }
}

__global__ void __launch_bounds__(32 * kWidest) decode_chunks(const DecodeTask* tasks) {
  extern __shared__ Table tables[];  // NOLINT(modernize-avoid-c-arrays): CUDA's form for a size given at the launch.
  __shared__ std::array<std::uint8_t, kTile> tile;
  __shared__ DecodeTask task;
  if (threadIdx.x == 0) task = tasks[blockIdx.x];
  __syncthreads();
  const unsigned size = task.size;
  const unsigned width = max(task.width, 1U);
  if (!is_width(width) || size % width != 0) return;
  const int shift = __ffs(static_cast<int>(width)) - 1;
  const unsigned index = threadIdx.x / 32;

  // Warps past the width only help with the writing, so they get an empty plane.
  PlaneReader reader(index < width ? task : DecodeTask{}, index, tables[index < width ? index : 0]);
  for (unsigned first = 0; first < size; first += kTile) {
    const unsigned length = min(kTile, size - first);
    if (index < width) reader.read(&tile[index * kTile >> shift], length >> shift);
    __syncthreads();
    for (unsigned offset = threadIdx.x * sizeof(Unit); offset < length; offset += blockDim.x * sizeof(Unit)) {
      Unit unit{};
      xor_base(unit, task.base, first + offset, size);
#pragma unroll
      for (unsigned i = 0; i < sizeof(Unit); ++i) {
        unit[i / 4] ^= tile[((i & (width - 1)) * kTile + offset + (i & ~(width - 1))) >> shift] << i % 4 * 8;
      }
      store_unit(task.chunk + first + offset, unit, length - offset);
    }
    __syncthreads();
  }
}

}  // namespace

void decode_planes(const Stream& stream, const DecodeTask* tasks, std::uint32_t count, std::uint32_t widest) {
  device::launch(stream, decode_chunks, {count, 32 * std::max(widest, kFewestWarps), widest * sizeof(Table)}, tasks);
}

void load_decoder(const Device& device) { device::load(device, decode_chunks); }

}  // namespace headrace::kernels::cuda
