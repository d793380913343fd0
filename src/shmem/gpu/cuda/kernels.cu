#include "shmem/gpu/cuda/kernels.hpp"

namespace headrace::shmem {
namespace {

// The word may be on another GPU, and be updated from several.
template <class Word>
__device__ Word update_word(Word* word, const Atomic& atomic) {
  const auto operand = static_cast<Word>(atomic.operand);
  switch (atomic.kind) {
    case Atomic::swap:
      return atomicExch_system(word, operand);
    case Atomic::compare_swap:
      return atomicCAS_system(word, static_cast<Word>(atomic.expected), operand);
    case Atomic::add:
      return atomicAdd_system(word, operand);
    case Atomic::bit_and:
      return atomicAnd_system(word, operand);
    case Atomic::bit_or:
      return atomicOr_system(word, operand);
    case Atomic::bit_xor:
      return atomicXor_system(word, operand);
    case Atomic::fetch:
      break;
  }
  return __ldcv(word);
}

__global__ void update(Update job) {
  const std::uint64_t before = job.atomic.width == 8
                                   ? update_word(static_cast<unsigned long long*>(job.word), job.atomic)
                                   : update_word(static_cast<unsigned*>(job.word), job.atomic);
  if (job.fetched != nullptr) *job.fetched = before;
}

__global__ void combine(Combination job) {
  job.run(std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x, std::uint64_t{gridDim.x} * blockDim.x);
}

}  // namespace

const void* update_kernel() { return reinterpret_cast<const void*>(update); }
const void* combine_kernel() { return reinterpret_cast<const void*>(combine); }

}  // namespace headrace::shmem
