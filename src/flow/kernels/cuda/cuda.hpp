#pragma once

#include "flow/kernels/kernels.hpp"

// Each queues a GPU's kernels on a stream, whose GPU is the thread's current one.
namespace headrace::flow::cuda {

void evaluate(const Evaluation& job, const Stream& stream);
void reduce(const Reduction& job, const Stream& stream);
void join(const Joining& job, const Stream& stream);
// Its scratch memory is zeroed.
void scan(const Scanning& job, const Stream& stream);
void copy(const Copying& job, const Stream& stream);
void gather(const Gathering& job, const Stream& stream);
void correlate(const Correlation& job, const detail::Patches& patches, const Stream& stream);
void multiply_integers(const Multiplication& job, const Stream& stream);

void order(const Ordering& job, const Stream& stream);
void take(const Taking& job, const Stream& stream);
void find(const Finding& job, const Stream& stream);
void mark(const Marking& job, const Stream& stream);
void search(const Searching& job, const Stream& stream);
void count(const Counting& job, const Stream& stream);
void fold(const Grouping& job, const Stream& stream);
void multiply(const SparseMultiplication& job, const Stream& stream);

}  // namespace headrace::flow::cuda
