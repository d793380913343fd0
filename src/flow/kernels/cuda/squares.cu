// Kernels that go through shared memory a square at a time: transposes, and the products that cuBLAS lacks.

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"

namespace headrace::flow::cuda {
namespace {

using detail::kThreads;

constexpr unsigned kSide = 32;
constexpr unsigned kRowsAtOnce = kThreads / kSide;

// The padding puts a column's elements in different banks.
template <class T>
using Square = std::array<std::array<T, kSide + 1>, kSide>;

// Which square of a stack of matrices a block has.
struct Corner {
  __device__ Corner(std::uint32_t rows, std::uint32_t columns) {
    const std::uint32_t across = divide_up(columns, kSide);
    const std::uint32_t down = divide_up(rows, kSide);
    left = blockIdx.x % across * kSide;
    top = blockIdx.x / across % down * kSide;
    plane = blockIdx.x / across / down;
  }

  std::uint32_t plane, top, left;
};

device::Grid cover(std::uint32_t planes, std::uint32_t rows, std::uint32_t columns) {
  return {planes * divide_up(rows, kSide) * divide_up(columns, kSide), kThreads};
}

template <class T>
__global__ void __launch_bounds__(kThreads) copy_squares(Copying job) {
  __shared__ Square<T> square;
  const Corner corner(job.size[1], job.size[2]);
  const T* const input = static_cast<const T*>(job.input) + corner.plane * job.input_strides[0];
  T* const output = static_cast<T*>(job.output) + corner.plane * job.output_strides[0];
  const bool turned = job.input_strides[2] != 1;
  const unsigned lane = threadIdx.x % kSide;
  for (unsigned line = threadIdx.x / kSide; line < kSide; line += kRowsAtOnce) {
    const unsigned y = turned ? lane : line;
    const unsigned x = turned ? line : lane;
    if (corner.top + y < job.size[1] && corner.left + x < job.size[2]) {
      square[y][x] = input[(corner.top + y) * job.input_strides[1] + (corner.left + x) * job.input_strides[2]];
    }
  }
  __syncthreads();
  for (unsigned y = threadIdx.x / kSide; y < kSide; y += kRowsAtOnce) {
    if (corner.top + y < job.size[1] && corner.left + lane < job.size[2]) {
      output[(corner.top + y) * job.output_strides[1] + corner.left + lane] = square[y][lane];
    }
  }
}

__global__ void __launch_bounds__(kThreads) multiply_squares(Multiplication job) {
  __shared__ Square<std::uint64_t> lefts;
  __shared__ Square<std::uint64_t> rights;
  const Corner corner(job.rows, job.columns);
  const auto* const left = static_cast<const std::uint64_t*>(job.left.data) + corner.plane * job.left.batch_stride;
  const auto* const right = static_cast<const std::uint64_t*>(job.right.data) + corner.plane * job.right.batch_stride;
  const Steps a = job.left_steps();
  const Steps b = job.right_steps();
  const unsigned x = threadIdx.x % kSide;
  const unsigned first = threadIdx.x / kSide;
  std::array<std::uint64_t, kSide / kRowsAtOnce> totals{};
  for (std::uint32_t k = 0; k < job.depth; k += kSide) {
    for (unsigned y = first; y < kSide; y += kRowsAtOnce) {
      lefts[y][x] =
          corner.top + y < job.rows && k + x < job.depth ? left[(corner.top + y) * a.row + (k + x) * a.column] : 0;
      rights[y][x] = k + y < job.depth && corner.left + x < job.columns
                         ? right[(k + y) * b.row + (corner.left + x) * b.column]
                         : 0;
    }
    __syncthreads();
    for (unsigned step = 0; step < kSide; ++step) {
#pragma unroll
      for (unsigned i = 0; i < totals.size(); ++i) totals[i] += lefts[first + i * kRowsAtOnce][step] * rights[step][x];
    }
    __syncthreads();
  }
#pragma unroll
  for (unsigned i = 0; i < totals.size(); ++i) {
    const std::uint32_t row = corner.top + first + i * kRowsAtOnce;
    if (row >= job.rows || corner.left + x >= job.columns) continue;
    std::uint64_t& total =
        static_cast<std::uint64_t*>(job.output)[(corner.plane * job.rows + row) * job.columns + corner.left + x];
    total = totals[i] + (job.accumulate ? total : 0);
  }
}

}  // namespace

void copy(const Copying& job, const Stream& stream) {
  visit_size(job.element_size, [&](auto element) {
    device::launch(stream, copy_squares<decltype(element)>, cover(job.size[0], job.size[1], job.size[2]), job);
  });
}

void multiply_integers(const Multiplication& job, const Stream& stream) {
  device::launch(stream, multiply_squares, cover(job.batches, job.rows, job.columns), job);
}

}  // namespace headrace::flow::cuda
