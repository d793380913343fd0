#include <cblas.h>

#include <algorithm>
#include <vector>

#include "base/shares.hpp"
#include "flow/kernels/host/host.hpp"
#include "flow/kernels/library.hpp"

namespace headrace::flow::host {
namespace {

template <class T>
struct Routines {
  std::conditional_t<sizeof(T) == 4, decltype(&cblas_sgemm), decltype(&cblas_dgemm)> gemm;
  std::conditional_t<sizeof(T) == 4, decltype(&cblas_sgemv), decltype(&cblas_dgemv)> gemv;
};

template <class T>
const Routines<T>& routines() {
  static const Routines<T> found = [] {
    const Library library({"libopenblas.so.0"}, "install OpenBLAS, as with apt-get install libopenblas0");
    return Routines<T>{library.find<decltype(found.gemm)>(sizeof(T) == 4 ? "cblas_sgemm" : "cblas_dgemm"),
                       library.find<decltype(found.gemv)>(sizeof(T) == 4 ? "cblas_sgemv" : "cblas_dgemv")};
  }();
  return found;
}

// Of one batch.
template <class T>
void multiply_floats(const Multiplication& job, const T* left, const T* right, T* output) {
  const int rows = job.rows;
  const int columns = job.columns;
  const int depth = job.depth;
  const T kept = job.accumulate ? 1 : 0;
  const auto form = [](bool transposed) { return transposed ? CblasTrans : CblasNoTrans; };
  if (rows != 1 && columns != 1) {
    return routines<T>().gemm(CblasRowMajor, form(job.left.transposed), form(job.right.transposed), rows, columns,
                              depth, 1, left, job.left.transposed ? rows : depth, right,
                              job.right.transposed ? depth : columns, kept, output, columns);
  }
  const int length = rows * columns;
  const bool transposed = columns == 1 ? job.left.transposed : !job.right.transposed;
  // Some versions scale what is there by 0, which keeps a NaN.
  if (!job.accumulate) std::fill_n(output, length, 0);
  routines<T>().gemv(CblasRowMajor, form(transposed), transposed ? depth : length, transposed ? length : depth, 1,
                     columns == 1 ? left : right, transposed ? length : depth, columns == 1 ? right : left, 1, 1,
                     output, 1);
}

// BLAS has no 16-bit floats, so they are widened a block at a time.
template <class T>
void multiply_halves(const Multiplication& job, const T* left, const T* right, float* output) {
  constexpr std::size_t kSide = 512;
  const auto widen_block = [](const T* from, std::size_t row_step, std::size_t column_step, std::size_t rows,
                              std::size_t columns, std::vector<float>& to) {
    to.resize(rows * columns);
    for (std::size_t y = 0; y < rows; ++y) {
      for (std::size_t x = 0; x < columns; ++x) to[y * columns + x] = widen(from[y * row_step + x * column_step]);
    }
  };
  const Steps a = job.left_steps();
  const Steps b = job.right_steps();
  std::vector<float> left_block;
  std::vector<float> right_block;
  for (std::size_t k = 0; k < job.depth; k += kSide) {
    const int depth = std::min(kSide, job.depth - k);
    for (std::size_t x = 0; x < job.columns; x += kSide) {
      const int columns = std::min(kSide, job.columns - x);
      widen_block(right + k * b.row + x * b.column, b.row, b.column, depth, columns, right_block);
      for (std::size_t y = 0; y < job.rows; y += kSide) {
        const int rows = std::min(kSide, job.rows - y);
        widen_block(left + y * a.row + k * a.column, a.row, a.column, rows, depth, left_block);
        routines<float>().gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, depth, 1, left_block.data(),
                               depth, right_block.data(), columns, job.accumulate || k != 0 ? 1 : 0,
                               output + y * job.columns + x, job.columns);
      }
    }
  }
}

void multiply_integers(const Multiplication& job, const std::uint64_t* left, const std::uint64_t* right,
                       std::uint64_t* output, ThreadPool& workers) {
  const Steps a = job.left_steps();
  const Steps b = job.right_steps();
  in_shares(workers, job.rows, divide_up(kShare, std::uint64_t{job.columns} * job.depth),
            [&](std::size_t y, std::size_t end) {
              for (; y < end; ++y) {
                std::uint64_t* const row = output + y * job.columns;
                if (!job.accumulate) std::fill_n(row, job.columns, 0);
                for (std::size_t k = 0; k < job.depth; ++k) {
                  const std::uint64_t factor = left[y * a.row + k * a.column];
                  for (std::size_t x = 0; x < job.columns; ++x) row[x] += factor * right[k * b.row + x * b.column];
                }
              }
            });
}

template <class In, class Out, class Multiply>
void for_each_batch(const Multiplication& job, const Multiply& multiply) {
  for (std::size_t batch = 0; batch < job.batches; ++batch) {
    multiply(job, static_cast<const In*>(job.left.data) + batch * job.left.batch_stride,
             static_cast<const In*>(job.right.data) + batch * job.right.batch_stride,
             static_cast<Out*>(job.output) + batch * job.rows * job.columns);
  }
}

}  // namespace

void load_blas() { routines<float>(); }

void multiply(const Multiplication& job, ThreadPool& workers) {
  if (job.type == DType::float32) return for_each_batch<float, float>(job, multiply_floats<float>);
  if (job.type == DType::float64) return for_each_batch<double, double>(job, multiply_floats<double>);
  if (job.type == DType::float16) return for_each_batch<Half, float>(job, multiply_halves<Half>);
  if (job.type == DType::bfloat16) return for_each_batch<BrainFloat, float>(job, multiply_halves<BrainFloat>);
  for_each_batch<std::uint64_t, std::uint64_t>(
      job, [&](const auto&... arguments) { multiply_integers(arguments..., workers); });
}

}  // namespace headrace::flow::host
