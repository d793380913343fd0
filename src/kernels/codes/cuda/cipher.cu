// ChaCha20-Poly1305 in one pass over the data. A tag is a polynomial, in which a block's term is the block times a
// power of the key that depends only on its distance from the end. So each lane sums its own blocks by Horner's rule,
// raises the sum by what follows them, and adds it to the message's; one long message fills the GPU as well as many
// short ones.

#include <algorithm>

#include "device/cuda/launch.hpp"
#include "device/cuda/warp.cuh"
#include "kernels/codes/cuda/cipher.hpp"
#include "kernels/codes/cuda/tile.cuh"

namespace headrace::kernels::cuda {
namespace {

using device::warp::kAllLanes;
using poly1305::Number;

constexpr unsigned kMessageThreads = 128;
constexpr unsigned kMostErasingWarps = 4096;
constexpr int kTermSize = sizeof(poly1305::Words);
// Only the data centres' GPUs hold 32 blocks on a multiprocessor. All hold 16.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr unsigned kResidentPieces = 28;
#else
constexpr unsigned kResidentPieces = 16;
#endif

__global__ void __launch_bounds__(kMessageThreads) start_tags(const __grid_constant__ Ciphering job) {
  const unsigned index = blockIdx.x * kMessageThreads + threadIdx.x;
  if (index >= job.count) return;
  if (index == 0) *job.rejections = 0;
  job.envelopes[index].first_piece += job.pieces_before[index / kEnvelopesInShare];
  const chacha20::Block keys = chacha20::key_stream(job.key, job.envelopes[index].nonce, 0);
  const Number point = poly1305::point({keys[0], keys[1], keys[2], keys[3]});
  const Number leap = poly1305::times_power(point, point, (tile::kSize - tile::kBlock) / kTermSize);
  job.authenticators[index] = {{}, {keys[4], keys[5], keys[6], keys[7]}, point, leap, false};
}

// The message that holds a piece. Each step narrows the search by the width of the warp.
__device__ unsigned owner_of(const Ciphering& job, unsigned piece) {
  unsigned owner = 0;
  for (unsigned stride = kMostEnvelopes / tile::kLanes; stride > 0; stride /= tile::kLanes) {
    const unsigned mine = owner + tile::lane() * stride;
    const bool reached = mine < job.count && job.envelopes[mine].first_piece <= piece;
    owner += (__popc(__ballot_sync(kAllLanes, reached)) - 1) * stride;
  }
  return owner;
}

__device__ __forceinline__ void keep_first(int bytes, tile::Block& block) {
#pragma unroll
  for (int i = 0; i < 16; ++i) block[i] &= bytes >= 4 * i + 4 ? ~0U : bytes <= 4 * i ? 0 : (1U << bytes % 4 * 8) - 1;
}

// Limbs have just the room for a warp's sum.
__device__ void add_lanes(const Number& mine, poly1305::Sum& sum) {
#pragma unroll
  for (int i = 0; i < 5; ++i) {
    const std::uint32_t limb = device::warp::sum(mine[i]);
    if (tile::lane() == 0) atomicAdd(reinterpret_cast<unsigned long long*>(&sum[i]), limb);
  }
}

// A block is one warp, since pieces differ in length and a larger one would wait for its longest.
template <bool kOpens>
__global__ void __launch_bounds__(tile::kLanes, kResidentPieces) crypt_pieces(Ciphering job) {
  __shared__ tile::Writer writer;
  const unsigned owner = owner_of(job, blockIdx.x);
  const Envelope message = job.envelopes[owner];
  const Number point = job.authenticators[owner].point;
  const Number leap = job.authenticators[owner].leap;

  const unsigned piece = blockIdx.x - message.first_piece;
  const bool is_text = piece < message.text_pieces();
  const std::uint64_t start = std::uint64_t{is_text ? piece : piece - message.text_pieces()} * kCipherPiece;
  const std::uint64_t whole = is_text ? message.size : message.associated_size;
  const auto size = static_cast<int>(min(whole - start, std::uint64_t{kCipherPiece}));
  const tile::Reader reader(is_text ? message.from : message.associated, whole, start);

  Number sum{};
  int terms_through = 0;  // Of the piece, up to this lane's last.
#pragma unroll 1
  for (int offset = 0; offset < size; offset += tile::kSize) {
    const int mine = offset + tile::lane() * tile::kBlock;
    const tile::Reader::Loads loads = reader.load(offset);
    tile::Block block;
    if (is_text) {
      tile::Block result = chacha20::key_stream(job.key, message.nonce, 1 + start / tile::kBlock + mine / tile::kBlock);
      block = reader.block(loads);
#pragma unroll
      for (int i = 0; i < 16; ++i) result[i] ^= block[i];
      writer.write(message.to + start + offset, min(size - offset, tile::kSize), result);
      if constexpr (!kOpens) {
        block = result;
        if (size - mine < tile::kBlock) keep_first(size - mine, block);
      }
    } else {
      block = reader.block(loads);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (mine + i * kTermSize >= size) break;
      const poly1305::Words term = {block[4 * i], block[4 * i + 1], block[4 * i + 2], block[4 * i + 3]};
      sum = poly1305::multiply_add(sum, i == 0 ? leap : point, poly1305::coefficient(term));
      terms_through = mine / kTermSize + i + 1;
    }
  }
  const std::uint64_t terms_after =
      divide_up(whole - start, kTermSize) - terms_through + (is_text ? 0 : divide_up(message.size, kTermSize));
  add_lanes(poly1305::times_power(sum, point, terms_after), job.authenticators[owner].sum);
}

__global__ void __launch_bounds__(kMessageThreads) finish_tags(Ciphering job) {
  const unsigned index = blockIdx.x * kMessageThreads + threadIdx.x;
  if (index >= job.count) return;
  const Authenticator state = job.authenticators[index];
  const std::uint64_t first = job.envelopes[index].associated_size;
  const std::uint64_t second = job.envelopes[index].size;
  const poly1305::Words sizes = {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(first >> 32),
                                 static_cast<std::uint32_t>(second), static_cast<std::uint32_t>(second >> 32)};
  const Number sum = poly1305::multiply_add(poly1305::carry(state.sum), state.point, poly1305::coefficient(sizes));
  const poly1305::Words tag = poly1305::tag(poly1305::multiply_add(sum, state.point), state.pad);

  std::uint32_t difference = 0;
  if (job.opens) {
    const AlignedTag expected = job.tags[index];
#pragma unroll
    for (int i = 0; i < 4; ++i) difference |= tag[i] ^ expected.words[i];
    job.rejected[index] = difference != 0 ? 1 : 0;
    if (difference != 0) atomicAdd(job.rejections, 1U);
  } else {
    job.tags[index] = {tag};
  }
  job.authenticators[index] = {.rejected = difference != 0};
}

__global__ void __launch_bounds__(tile::kLanes) erase_rejected(Ciphering job) {
  __shared__ tile::Writer writer;
  if (*job.rejections == 0) return;
  for (unsigned piece = blockIdx.x; piece < job.pieces; piece += gridDim.x) {
    const unsigned owner = owner_of(job, piece);
    if (!job.authenticators[owner].rejected) continue;
    const Envelope message = job.envelopes[owner];
    const std::uint64_t start = std::uint64_t{piece - message.first_piece} * kCipherPiece;
    for (std::uint64_t at = start; at < min(start + kCipherPiece, message.size); at += tile::kSize) {
      writer.write(message.to + at, static_cast<int>(min(message.size - at, std::uint64_t{tile::kSize})), {});
    }
  }
}

}  // namespace

void run_cipher(const Stream& stream, const Ciphering& job) {
  const device::Grid for_each_message{divide_up(job.count, kMessageThreads), kMessageThreads};
  device::launch(stream, start_tags, for_each_message, job);
  if (job.pieces > 0) {
    device::launch(stream, job.opens ? crypt_pieces<true> : crypt_pieces<false>, {job.pieces, tile::kLanes}, job);
  }
  device::launch(stream, finish_tags, for_each_message, job);
  if (job.opens && job.pieces > 0) {
    device::launch(stream, erase_rejected, {std::min(job.pieces, kMostErasingWarps), tile::kLanes}, job);
  }
}

}  // namespace headrace::kernels::cuda
