#include <algorithm>

#include "base/shares.hpp"
#include "flow/kernels/host/host.hpp"

namespace headrace::flow::host {
namespace {

constexpr std::size_t kBatch = 256;

template <class Word, class T>
void load(const Evaluation::Input& input, const Size& size, std::uint32_t first, std::uint32_t count,
          Word* __restrict__ words) {
  const T* const data = static_cast<const T*>(input.data);
  while (count != 0) {
    const std::uint32_t row = first / size[2];
    const std::uint32_t column = first % size[2];
    const std::uint32_t run = input.flat ? count : std::min(count, size[2] - column);
    const T* const from =
        data + row / size[1] * input.strides[0] + row % size[1] * input.strides[1] + column * input.strides[2];
    if (input.flat || input.strides[2] != 0) {
      for (std::size_t i = 0; i < run; ++i) words[i] = to_word<Word>(widen(from[i]));
    } else {
      std::fill_n(words, run, to_word<Word>(widen(*from)));
    }
    words += run;
    first += run;
    count -= run;
  }
}

template <class Word>
void evaluate_share(const Evaluation& job, std::uint32_t first, std::uint32_t end) {
  using Machine = Interpreter<Word, kBatch>;
  alignas(64) typename Machine::Batch results{};
  for (; first < end; first += kBatch) {
    const std::uint32_t count = std::min<std::uint32_t>(kBatch, end - first);
    Machine::run(job.program, results, [&](std::size_t index, typename Machine::Batch& words) {
      visit_type_within<Word>(job.inputs[index].type, [&](auto stored) {
        load<Word, decltype(stored)>(job.inputs[index], job.size, first, count, words.data());
      });
    });
    visit_type_within<Word>(job.type, [&](auto stored) {
      using T = decltype(stored);
      T* const output = static_cast<T*>(job.output) + first;
      for (std::size_t i = 0; i < count; ++i) output[i] = narrow<T>(from_word<decltype(widen(stored))>(results[i]));
    });
  }
}

}  // namespace

void evaluate(const Evaluation& job, ThreadPool& workers) {
  in_shares(workers, volume(job.size), kShare, [&](std::uint32_t first, std::uint32_t end) {
    job.program.wide ? evaluate_share<std::uint64_t>(job, first, end) : evaluate_share<std::uint32_t>(job, first, end);
  });
}

}  // namespace headrace::flow::host
