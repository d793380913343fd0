// A thread's batch is 32 bytes of words, in runs of four elements. A tile's footprint has room for a whole last run.

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"
#include "flow/kernels/cuda/memory.cuh"

namespace headrace::flow::cuda {
namespace {

using detail::kThreads;

template <class Word>
constexpr unsigned kBatch = 32 / sizeof(Word);

__device__ __forceinline__ std::uint32_t offset_of(const Evaluation::Input& input, const Size& size,
                                                   std::uint32_t element) {
  const std::uint32_t row = element / size[2];
  const std::uint32_t plane = row / size[1];
  return plane * input.strides[0] + (row - plane * size[1]) * input.strides[1] +
         (element - row * size[2]) * input.strides[2];
}

template <class Word>
__device__ __noinline__ Word load_one(const void* data, DType type, std::uint32_t offset) {
  Word word = 0;
  visit_type_within<Word>(
      type, [&](auto stored) { word = to_word<Word>(widen(static_cast<const decltype(stored)*>(data)[offset])); });
  return word;
}

template <class Word>
__global__ void __launch_bounds__(kThreads, 4) evaluate_batches(const __grid_constant__ Evaluation job) {
  using Machine = Interpreter<Word, kBatch<Word>>;
  constexpr unsigned kRuns = kBatch<Word> / 4;
  const auto count = static_cast<std::uint32_t>(volume(job.size));
  const std::uint32_t first = blockIdx.x * (kThreads * kBatch<Word>)+threadIdx.x * 4;
  if (first >= count) return;
  // A run past the end repeats the first.
  std::array<std::uint32_t, kRuns> starts;
#pragma unroll
  for (unsigned run = 0; run < kRuns; ++run)
    starts[run] = first + run * 4 * kThreads < count ? first + run * 4 * kThreads : first;

  // The machine waits for each load before it decodes the next, so the others are started here.
  for (std::uint32_t index = 1; index < job.input_count; ++index) {
    const Evaluation::Input& input = job.inputs[index];
#pragma unroll
    for (const std::uint32_t start : starts) {
      if (input.flat) prefetch(static_cast<const std::byte*>(input.data) + std::size_t{start} * input.element_size);
    }
  }

  typename Machine::Batch results{};
  Machine::run(job.program, results, [&](unsigned index, typename Machine::Batch& words) {
    const Evaluation::Input& input = job.inputs[index];
    if ((input.strides[0] | input.strides[1] | input.strides[2]) == 0) {
      const Word word = load_one<Word>(input.data, input.type, 0);
      return Machine::each([&](std::size_t i) { words[i] = word; });
    }
    if (!input.flat && (input.strides[2] == 0 || job.size[2] % 4 != 0)) {
      return Machine::each([&](std::size_t i) {
        const std::uint32_t element = min(starts[i / 4] + static_cast<std::uint32_t>(i % 4), count - 1);
        words[i] = load_one<Word>(input.data, input.type, offset_of(input, job.size, element));
      });
    }
    std::array<std::uint32_t, kRuns> offsets = starts;
    if (!input.flat) {
#pragma unroll
      for (unsigned run = 0; run < kRuns; ++run) offsets[run] = offset_of(input, job.size, starts[run]);
    }
    visit_type_within<Word>(input.type, [&](auto stored) {
      std::array<Four<decltype(stored)>, kRuns> runs;
#pragma unroll
      for (unsigned run = 0; run < kRuns; ++run)
        runs[run] = static_cast<const Four<decltype(stored)>*>(input.data)[offsets[run] / 4];
      Machine::each([&](std::size_t i) { words[i] = to_word<Word>(widen(runs[i / 4].elements[i % 4])); });
    });
  });

  visit_type_within<Word>(job.type, [&](auto stored) {
    using T = decltype(stored);
    std::array<Four<T>, kRuns> runs;
    Machine::each([&](std::size_t i) {
      runs[i / 4].elements[i % 4] = narrow<T>(from_word<decltype(widen(stored))>(results[i]));
    });
#pragma unroll
    for (unsigned run = 0; run < kRuns; ++run) static_cast<Four<T>*>(job.output)[starts[run] / 4] = runs[run];
  });
}

template <class Word>
void launch(const Evaluation& job, const Stream& stream) {
  device::launch(stream, evaluate_batches<Word>, {divide_up(volume(job.size), kThreads * kBatch<Word>), kThreads}, job);
}

}  // namespace

void evaluate(const Evaluation& job, const Stream& stream) {
  job.program.wide ? launch<std::uint64_t>(job, stream) : launch<std::uint32_t>(job, stream);
}

}  // namespace headrace::flow::cuda
