#include <algorithm>
#include <cstring>

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"

namespace headrace::flow::cuda {
namespace {

using detail::kEach;
using detail::kThreads;

__device__ __host__ std::uint32_t count_blocks(const Gathering::Face& face) {
  return divide_up(volume(face.size), kThreads);
}

template <class T>
__global__ void __launch_bounds__(kThreads) gather_faces(const __grid_constant__ Gathering job) {
  std::uint32_t block = blockIdx.x;
  const Gathering::Face* face = job.faces.data();
  for (; block >= count_blocks(*face); ++face) block -= count_blocks(*face);
  const std::uint32_t at = block * kThreads + threadIdx.x;
  if (at >= volume(face->size)) return;
  const std::uint32_t row = at / face->size[2];
  const Gathering::Found found = job.find({face->start[0] + row / face->size[1], face->start[1] + row % face->size[1],
                                           face->start[2] + at % face->size[2]});
  T element;
  if (found.tile != nullptr) {
    element = static_cast<const T*>(found.tile)[found.element];
  } else {
    memcpy(&element, job.constant.data(), sizeof element);
  }
  static_cast<T*>(face->output)[at] = element;
}

struct Correlating {
  detail::Patches patches;
  Size halo;
  const double* many_weights;
  std::array<double, Correlation::kFewWeights> few_weights;
};

// The intrinsics are never fused into one rounding.
__device__ __forceinline__ double add_product(double total, double weight, double element) {
  return __dadd_rn(total, __dmul_rn(weight, element));
}

template <class T>
__global__ void __launch_bounds__(kThreads) correlate_any(const __grid_constant__ Correlating job) {
  const detail::Strand strand(job.patches, blockIdx.x, threadIdx.x);
  if (strand.rows == 0) return;
  const detail::Patch& patch = *strand.patch;
  const T* const input = static_cast<const T*>(patch.input) + strand.input;
  const int deep = job.halo[0];
  const int high = job.halo[1];
  const int wide = job.halo[2];
  std::array<double, kEach> totals{};
  std::uint32_t tap = 0;
  for (int z = -deep; z <= deep; ++z) {
    for (int y = -high; y <= high; ++y) {
      for (int x = -wide; x <= wide; ++x, ++tap) {
        const double weight = job.many_weights != nullptr ? job.many_weights[tap] : job.few_weights[tap];
        if (weight == 0) continue;
        const T* const from = input + (z * patch.input_plane + y * patch.input_row + x);
#pragma unroll
        for (unsigned i = 0; i < kEach; ++i) {
          if (i < strand.rows) totals[i] = add_product(totals[i], weight, widen(from[i * patch.input_row]));
        }
      }
    }
  }
#pragma unroll
  for (unsigned i = 0; i < kEach; ++i) {
    if (i < strand.rows) static_cast<T*>(patch.output)[strand.output + i * patch.output_row] = narrow<T>(totals[i]);
  }
}

// For a small square of weights, none of them 0: each element is loaded and widened once for all the rows that need it.
template <class T, int kHalo>
__global__ void __launch_bounds__(kThreads) correlate_square(const __grid_constant__ Correlating job) {
  constexpr int kSide = 2 * kHalo + 1;
  constexpr int kRows = kEach + 2 * kHalo;
  const detail::Strand strand(job.patches, blockIdx.x, threadIdx.x);
  if (strand.rows == 0) return;
  const detail::Patch& patch = *strand.patch;
  const std::int64_t pitch = patch.input_row;
  const T* from = static_cast<const T*>(patch.input) + (strand.input - kHalo * pitch - kHalo);
  std::array<std::array<T, kSide>, kRows> loaded;
#pragma unroll
  for (int y = 0; y < kRows; ++y) {
#pragma unroll
    for (int x = 0; x < kSide; ++x) loaded[y][x] = __ldg(from + x);
    if (y + 1 < static_cast<int>(strand.rows) + 2 * kHalo) from += pitch;
  }
  T* const output = static_cast<T*>(patch.output) + strand.output;
#pragma unroll
  for (unsigned row = 0; row < kEach; ++row) {
    double total = 0;
#pragma unroll
    for (int tap = 0; tap < kSide * kSide; ++tap)
      total = add_product(total, job.few_weights[tap], loaded[row + tap / kSide][tap % kSide]);
    if (row < strand.rows) output[row * patch.output_row] = narrow<T>(total);
  }
}

using Correlator = void (*)(Correlating);

Correlator choose_kernel(const Correlation& job) {
  const bool dense = std::find(job.weights.begin(), job.weights.end(), 0) == job.weights.end();
  if (dense && job.halo == Size{0, 1, 1} && job.type == DType::float32) return correlate_square<float, 1>;
  if (dense && job.halo == Size{0, 2, 2} && job.type == DType::float32) return correlate_square<float, 2>;
  if (dense && job.halo == Size{0, 1, 1} && job.type == DType::float64) return correlate_square<double, 1>;
  Correlator kernel = nullptr;
  visit_type(job.type, [&](auto stored) { kernel = correlate_any<decltype(stored)>; });
  return kernel;
}

}  // namespace

void gather(const Gathering& job, const Stream& stream) {
  std::uint64_t blocks = 0;
  for (std::uint32_t face = 0; face < job.face_count; ++face) blocks += count_blocks(job.faces[face]);
  if (blocks == 0) return;
  visit_size(job.element_size, [&](auto element) {
    device::launch(stream, gather_faces<decltype(element)>, {blocks, kThreads}, job);
  });
}

void correlate(const Correlation& job, const detail::Patches& patches, const Stream& stream) {
  Correlating correlating{patches, job.halo};
  if (const std::uint64_t bytes = job.weights.size_bytes(); job.weights.size() > Correlation::kFewWeights) {
    stream.copy({job.scratch, bytes, Memory::device}, {job.weights.data(), bytes, Memory::host});
    correlating.many_weights = static_cast<const double*>(job.scratch);
  } else {
    std::copy(job.weights.begin(), job.weights.end(), correlating.few_weights.begin());
  }
  device::launch(stream, choose_kernel(job), {patches.blocks, kThreads}, correlating);
}

}  // namespace headrace::flow::cuda
