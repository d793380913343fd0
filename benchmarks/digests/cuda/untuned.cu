#include "base/sizes.hpp"
#include "device/cuda/launch.hpp"
#include "digests/untuned.hpp"
#include "kernels/digests/cuda/segments.cuh"
#include "kernels/digests/cuda/windows.cuh"

namespace headrace::bench {
namespace {

using digests::Md5;
using namespace digests::cuda;
using Usual = UsualWindows<Md5>;

struct EveryWindow {
  Readable memory;
  int count;
  uint4* digests;
};

__global__ void __launch_bounds__(kThreads) digest_every_window(EveryWindow job) {
  const auto first = static_cast<int>((blockIdx.x * kThreads + threadIdx.x) * Usual::kCount);
  if (first >= job.count) return;
  const Usual windows(job.memory, first * Usual::kStep);
#pragma unroll
  for (int i = 0; i < Usual::kCount; ++i) {
    const State<Md5> state = windows.digest(i);
    job.digests[first + i] = make_uint4(state[0], state[1], state[2], state[3]);
  }
}

}  // namespace

void md5_segments(Layout layout, ConstSpan bytes, std::uint64_t segment_size, Span digests, const Stream& stream) {
  const Messages job{nullptr, {bytes.data(), bytes.size()}, segment_size, bytes.size() / segment_size, digests.data()};
  device::launch(stream, layout == Layout::no_shared_memory ? digest_messages<Md5> : digest_lines<Md5, kLineLoads>,
                 {divide_up(job.count, kThreads), kThreads}, job);
}

void md5_windows(ConstSpan bytes, Span digests, const Stream& stream) {
  const EveryWindow job{{bytes.data(), 0, static_cast<int>(bytes.size())},
                        static_cast<int>(digests.size() / sizeof(uint4)),
                        reinterpret_cast<uint4*>(digests.data())};
  device::launch(stream, digest_every_window, {divide_up(job.count, kThreads * Usual::kCount), kThreads}, job);
}

}  // namespace headrace::bench
