#pragma once

#include "base/threads.hpp"
#include "flow/kernels/kernels.hpp"

// The CPU's kernels. How they share out their work has no effect on the bits.
namespace headrace::flow::host {

// Elements that are worth a thread.
inline constexpr std::size_t kShare = 32 << 10;

void evaluate(const Evaluation& job, ThreadPool& workers);
void reduce(const Reduction& job, ThreadPool& workers);
void join(const Joining& job, ThreadPool& workers);
void scan(const Scanning& job, ThreadPool& workers);
void copy(const Copying& job, ThreadPool& workers);
void gather(const Gathering& job, ThreadPool& workers);
// Calls `body` for pieces of the patches.
void share_patches(const detail::Patches& patches, DType input, DType output, ThreadPool& workers,
                   const std::function<void(const detail::Patch&)>& body);
void correlate(const Correlation& job, const detail::Patch& patch);
void load_blas();
void multiply(const Multiplication& job, ThreadPool& workers);

void order(const Ordering& job, ThreadPool& workers);
void take(const Taking& job, ThreadPool& workers);
void find(const Finding& job, ThreadPool& workers);
void mark(const Marking& job, ThreadPool& workers);
void search(const Searching& job, ThreadPool& workers);
void count(const Counting& job, ThreadPool& workers);
void fold(const Grouping& job, ThreadPool& workers);
void multiply(const SparseMultiplication& job, ThreadPool& workers);

}  // namespace headrace::flow::host
