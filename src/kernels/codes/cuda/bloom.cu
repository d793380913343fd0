// Each hash costs one random access to memory, and nothing else counts.

#include <cuda_runtime.h>

#include "base/sizes.hpp"
#include "device/cuda/launch.hpp"
#include "kernels/codes/backend.hpp"
#include "kernels/codes/bloom_rule.hpp"

namespace headrace::kernels {
namespace {

using bloom::Block;
using bloom::kHashSize;
using bloom::Probe;

constexpr unsigned kThreads = 256;

struct Filtering {
  Block* blocks;
  std::uint64_t block_count;
  const std::byte* hashes;
  std::uint64_t hash_count;
  std::byte* answers;
};

__device__ std::uint64_t thread_index() { return std::uint64_t{blockIdx.x} * kThreads + threadIdx.x; }

template <class Word>
__device__ Word load_word(const std::byte* from) {
  if (reinterpret_cast<std::uintptr_t>(from) % sizeof(Word) == 0) return __ldg(reinterpret_cast<const Word*>(from));
  Word word = 0;
#pragma unroll
  for (unsigned i = 0; i < sizeof(Word); ++i) word |= static_cast<Word>(from[i]) << 8 * i;
  return word;
}

__device__ Probe load_probe(const Filtering& job, std::uint64_t index) {
  const std::byte* hash = job.hashes + index * kHashSize;
  return {load_word<std::uint32_t>(hash + Probe::kPlaceAt), load_word<std::uint64_t>(hash + Probe::kPicksAt)};
}

__global__ void __launch_bounds__(kThreads) clear_blocks(Filtering job) {
  if (thread_index() < job.block_count) job.blocks[thread_index()] = {};
}

// A lane for each pair of words, so that the atomic operations of one hash travel as one request.
__global__ void __launch_bounds__(kThreads) insert_hashes(Filtering job) {
  const std::uint64_t index = thread_index() / Block::kPairs;
  if (index >= job.hash_count) return;
  const unsigned pair = threadIdx.x % Block::kPairs;
  const Probe probe = load_probe(job, index);
  atomicOr(reinterpret_cast<unsigned long long*>(job.blocks + probe.block_among(job.block_count)) + pair,
           probe.bits_in(pair));
}

__global__ void __launch_bounds__(kThreads) query_hashes(Filtering job) {
  const std::uint64_t index = thread_index();
  if (index >= job.hash_count) return;
  const Probe probe = load_probe(job, index);
  const auto* halves = reinterpret_cast<const ulonglong2*>(job.blocks + probe.block_among(job.block_count));
  const ulonglong2 low = __ldg(halves);
  const ulonglong2 high = __ldg(halves + 1);
  job.answers[index] = static_cast<std::byte>(probe.is_set_in({{low.x, low.y, high.x, high.y}}));
}

Filtering job_of(ConstSpan filter, ConstSpan hashes = {}, Span answers = {}) {
  return {reinterpret_cast<Block*>(const_cast<std::byte*>(filter.data())), filter.size() / sizeof(Block), hashes.data(),
          hashes.size() / kHashSize, answers.data()};
}

device::Grid grid_of(std::uint64_t threads) { return {divide_up(threads, kThreads), kThreads}; }

}  // namespace

void clear_filter_with_cuda(Span filter, const Stream& stream) {
  const Filtering job = job_of(filter);
  device::launch(stream, clear_blocks, grid_of(job.block_count), job);
}

void insert_with_cuda(Span filter, ConstSpan hashes, const Stream& stream) {
  const Filtering job = job_of(filter, hashes);
  device::launch(stream, insert_hashes, grid_of(job.hash_count * Block::kPairs), job);
}

void query_with_cuda(ConstSpan filter, ConstSpan hashes, Span answers, const Stream& stream) {
  const Filtering job = job_of(filter, hashes, answers);
  device::launch(stream, query_hashes, grid_of(job.hash_count), job);
}

}  // namespace headrace::kernels
