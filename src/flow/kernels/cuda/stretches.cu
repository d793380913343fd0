// Folds stretches of terms: the groups of sorted pairs, and the rows of a sparse matrix. A thread takes a stretch, and
// crosses most of a long one on the levels of a Pyramid. There are no atomics, so the bits repeat.

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"
#include "flow/kernels/cuda/elements.cuh"

namespace headrace::flow::cuda {
namespace {

using detail::kEach;
using detail::kThreads;

template <class T>
struct Stored {
  __device__ T operator()(std::uint32_t at, std::uint32_t column) const { return terms[at * width + column]; }
  [[nodiscard]] __device__ static Stretch wanted() { return {0, UINT32_MAX}; }

  const T* terms;
  std::uint32_t width;
};

template <class T>
struct Multiplied {
  __device__ Wide<T> operator()(std::uint32_t entry, std::uint32_t column) const {
    const T* const factors = job.factors<T>(entry);
    return factors != nullptr ? job.term(entry, factors[column]) : 0;
  }
  // A task may have only a few rows of its part.
  [[nodiscard]] __device__ Stretch wanted() const {
    return {job.stretch(job.rows.first).first, job.stretch(job.rows.end - 1).end};
  }

  SparseMultiplication job;
};

template <class T, class Terms>
struct Level {
  Terms terms;
  Fold fold;
  std::uint32_t fan, groups, width;
  T* totals;
};

template <class T, class Terms>
__global__ void __launch_bounds__(kThreads) fold_level(const __grid_constant__ Level<T, Terms> level) {
  const std::uint32_t group = own_element() / level.width;
  if (group >= level.groups) return;
  if (const Stretch wanted = level.terms.wanted();
      group * level.fan < wanted.first || group * level.fan >= wanted.end) {
    level.totals[own_element()] = 0;
    return;
  }
  const std::uint32_t column = own_element() % level.width;
  visit_fold<T>(level.fold, [&](T total, auto join) {
#pragma unroll 8
    for (std::uint32_t i = 0; i < level.fan; ++i) total = join(total, level.terms(group * level.fan + i, column));
    level.totals[own_element()] = total;
  });
}

template <class T, class Terms>
struct Folder {
  [[nodiscard]] __device__ T operator()(Stretch stretch, std::uint32_t column) const {
    T result;
    visit_fold<T>(fold, [&](T total, auto join) {
      const auto take_in = [&](const auto& level, std::uint32_t first, std::uint32_t end) {
#pragma unroll 4
        for (; first < end; ++first) total = join(total, level(first, column));
      };
      // Takes the ends that do not fill a group, and leaves the stretch of the groups between.
      const auto climb = [&](const auto& level, std::uint32_t fan) {
        const Stretch above{(stretch.first + fan - 1) / fan, stretch.end / fan};
        const bool spans = above.first < above.end;
        take_in(level, stretch.first, spans ? above.first * fan : stretch.end);
        if (spans) take_in(level, above.end * fan, stretch.end);
        stretch = above;
        return spans;
      };
      if (climb(terms, Pyramid::first_fan(levels[0].width)) && climb(levels[0], Pyramid::kFan) &&
          climb(levels[1], Pyramid::kFan)) {
        take_in(levels[2], stretch.first, stretch.end);
      }
      result = total;
    });
    return result;
  }

  Terms terms;
  Fold fold;
  std::array<Stored<T>, Pyramid::kLevels> levels;
};

template <class T, class Terms>
Folder<T, Terms> build(const Terms& terms, std::uint32_t count, std::uint32_t width, Fold fold, T* memory,
                       const Stream& stream) {
  Folder<T, Terms> folder{terms, fold};
  for (std::uint32_t level = 0; level < Pyramid::kLevels; ++level, memory += count * width) {
    const std::uint32_t fan = level == 0 ? Pyramid::first_fan(width) : Pyramid::kFan;
    count /= fan;
    folder.levels[level] = {memory, width};
    if (count == 0) continue;
    if (level == 0) {
      device::launch(stream, fold_level<T, Terms>, cover(count * width), {terms, fold, fan, count, width, memory});
    } else {
      device::launch(stream, fold_level<T, Stored<T>>, cover(count * width),
                     {folder.levels[level - 1], fold, fan, count, width, memory});
    }
  }
  return folder;
}

template <class T>
struct Groups {
  Grouping job;
  Folder<T, Stored<T>> folder;
};

template <class T>
__global__ void __launch_bounds__(kThreads) fold_groups(const __grid_constant__ Groups<T> groups) {
  const std::uint32_t group = own_element();
  if (group < groups.job.count) static_cast<T*>(groups.job.output)[group] = groups.folder(groups.job.stretch(group), 0);
}

// Apart from their sums, so that each thread has several reads of the vector in flight, however long the rows are.
template <class T>
__global__ void __launch_bounds__(kThreads) set_out_terms(const __grid_constant__ Multiplied<T> terms) {
  const std::uint32_t first = blockIdx.x * (kThreads * kEach) + threadIdx.x;
  std::array<Wide<T>, kEach> found;
#pragma unroll
  for (unsigned i = 0; i < kEach; ++i) found[i] = terms(min(first + i * kThreads, terms.job.entries - 1), 0);
#pragma unroll
  for (unsigned i = 0; i < kEach; ++i) {
    if (first + i * kThreads < terms.job.entries)
      static_cast<Wide<T>*>(terms.job.scratch)[first + i * kThreads] = found[i];
  }
}

template <class T, class Terms>
struct Rows {
  SparseMultiplication job;
  Folder<Wide<T>, Terms> folder;
};

template <class T, class Terms>
__global__ void __launch_bounds__(kThreads) fold_rows(const __grid_constant__ Rows<T, Terms> rows) {
  const SparseMultiplication& job = rows.job;
  const std::uint32_t row = job.rows.first + own_element() / job.width;
  if (row < job.rows.end) job.store<T>(own_element(), rows.folder(job.stretch(row), own_element() % job.width));
}

template <class T, class Terms>
void sum_rows(const SparseMultiplication& job, const Terms& terms, Wide<T>* pyramid, const Stream& stream) {
  device::launch(stream, fold_rows<T, Terms>, cover((job.rows.end - job.rows.first) * job.width),
                 {job, build(terms, job.entries, job.width, Fold::sum, pyramid, stream)});
}

}  // namespace

void fold(const Grouping& job, const Stream& stream) {
  visit_wide_type(job.type, [&](auto wide) {
    using T = decltype(wide);
    const Stored<T> terms{static_cast<const T*>(job.values), 1};
    device::launch(stream, fold_groups<T>, cover(job.count),
                   {job, build(terms, job.length, 1, job.fold, static_cast<T*>(job.pyramid), stream)});
  });
}

void multiply(const SparseMultiplication& job, const Stream& stream) {
  visit_factor_type(job.type, [&](auto factor) {
    using T = decltype(factor);
    auto* const scratch = static_cast<Wide<T>*>(job.scratch);
    if (job.width != 1 || job.entries == 0) return sum_rows<T>(job, Multiplied<T>{job}, scratch, stream);
    device::launch(stream, set_out_terms<T>, cover(divide_up(job.entries, kEach)), {job});
    sum_rows<T>(job, Stored<Wide<T>>{scratch, 1}, scratch + job.entries, stream);
  });
}

}  // namespace headrace::flow::cuda
