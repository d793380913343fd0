// One pass, as with decoupled look-back. But there a block adds up whatever happens to be ready, so floats round
// differently from run to run. Here it adds the totals of the earlier chunks of its group, and of the earlier groups,
// always in one order. No block waits for more than those two steps.

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"
#include "flow/kernels/cuda/four.cuh"

namespace headrace::flow::cuda {
namespace {

using detail::kThreads;

constexpr unsigned kWarps = kThreads / 32;
constexpr unsigned kRounds = Scanning::kChunk / kThreads / 4;
constexpr unsigned kAllLanes = 0xffffffff;

// Each half of a total travels with a flag of its own, so no fence is needed.
struct Posted {
  template <class Total>
  __device__ void post(Total total) {
    const auto bits = std::bit_cast<std::uint64_t>(total);
    low = bits << 32 | 1;
    high = bits | 1;
  }

  template <class Total>
  [[nodiscard]] __device__ Total await() const {
    while (true) {
      const std::uint64_t seen_low = low;
      const std::uint64_t seen_high = high;
      if ((seen_low & seen_high & 1) != 0) return std::bit_cast<Total>(seen_high >> 32 << 32 | seen_low >> 32);
    }
  }

  volatile std::uint64_t low;
  volatile std::uint64_t high;
};

// By a whole warp.
template <class Total>
__device__ Total await_sum(const Posted* posted, std::uint32_t count) {
  Total sum = 0;
  for (std::uint32_t i = threadIdx.x % 32; i < count; i += 32) sum = plus(sum, posted[i].await<Total>());
  for (int step = 16; step > 0; step /= 2) sum = plus(sum, __shfl_xor_sync(kAllLanes, sum, step));
  return sum;
}

template <class T>
__global__ void __launch_bounds__(kThreads) scan_chunks(Scanning job) {
  using Total = Wide<T>;
  __shared__ std::uint32_t ticket;
  __shared__ std::array<Total, kWarps> warp_totals;
  __shared__ std::array<Total, 2> earlier;
  // Chunks are handed out in the order in which blocks start, so a block waits only for blocks that are running.
  if (threadIdx.x == 0) ticket = atomicAdd(static_cast<unsigned*>(job.scratch), 1U);
  __syncthreads();
  const Lines& lines = job.lines;
  const std::uint32_t chunks = divide_up(lines.length, Scanning::kChunk);
  const std::uint32_t line = lines.inner == 1 ? ticket / chunks : ticket % lines.count();
  const std::uint32_t chunk = lines.inner == 1 ? ticket % chunks : ticket / lines.count();
  const std::uint32_t lane = threadIdx.x % 32;
  const std::uint32_t warp = threadIdx.x / 32;
  const std::uint32_t first = chunk * Scanning::kChunk + warp * (kRounds * 128) + lane * 4;
  const T* const input = static_cast<const T*>(job.input) + lines.start(line);
  Summed<T>* const output = static_cast<Summed<T>*>(job.output) + lines.start(line);
  const bool in_fours =
      lines.inner == 1 && lines.start(line) % 4 == 0 && (chunk + 1) * Scanning::kChunk <= lines.length;

  std::array<Four<T>, kRounds> loaded{};
#pragma unroll
  for (unsigned round = 0; round < kRounds; ++round) {
    const std::uint32_t at = first + round * 128;
    if (in_fours) {
      loaded[round] = *reinterpret_cast<const Four<T>*>(input + at);
      continue;
    }
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
      if (at + i < lines.length) loaded[round].elements[i] = input[(at + i) * lines.inner];
    }
  }

  std::array<Total, kRounds> before;  // Each run, within the warp.
  Total of_warp = 0;
#pragma unroll
  for (unsigned round = 0; round < kRounds; ++round) {
    Total sum = 0;
#pragma unroll
    for (const T element : loaded[round].elements) sum = plus<Total>(sum, widen(element));
#pragma unroll
    for (unsigned step = 1; step < 32; step *= 2) {
      const Total lower = __shfl_up_sync(kAllLanes, sum, step);
      if (lane >= step) sum = plus(lower, sum);
    }
    const Total lower = __shfl_up_sync(kAllLanes, sum, 1);
    before[round] = lane == 0 ? of_warp : plus(of_warp, lower);
    of_warp = plus(of_warp, __shfl_sync(kAllLanes, sum, 31));
  }
  if (lane == 0) warp_totals[warp] = of_warp;
  __syncthreads();

  Posted* const of_chunks = static_cast<Posted*>(job.scratch) + 1 + std::size_t{line} * Scanning::count_totals(lines);
  Posted* const of_groups = of_chunks + chunks;
  const std::uint32_t group = chunk / Scanning::kGroup;
  if (warp == 0) {
    Total own = 0;
    for (const Total total : warp_totals) own = plus(own, total);
    if (lane == 0) of_chunks[chunk].post(own);
    const auto sum = await_sum<Total>(of_chunks + group * Scanning::kGroup, chunk % Scanning::kGroup);
    if (lane == 0 && (chunk + 1) % Scanning::kGroup == 0) of_groups[group].post(plus(sum, own));
    if (lane == 0) earlier[0] = sum;
  } else if (warp == 1) {
    const auto sum = await_sum<Total>(of_groups, group);
    if (lane == 0)
      earlier[1] = job.carry_in != nullptr ? plus(static_cast<const Total*>(job.carry_in)[line], sum) : sum;
  }
  __syncthreads();

  Total base = plus(earlier[1], earlier[0]);
  for (std::uint32_t other = 0; other < warp; ++other) base = plus(base, warp_totals[other]);
  if (job.carry_out != nullptr && chunk + 1 == chunks && threadIdx.x == kThreads - 1) {
    static_cast<Total*>(job.carry_out)[line] = plus(base, of_warp);
  }
#pragma unroll
  for (unsigned round = 0; round < kRounds; ++round) {
    const std::uint32_t at = first + round * 128;
    Total sum = plus(base, before[round]);
    Four<Summed<T>> sums;
#pragma unroll
    for (unsigned i = 0; i < 4; ++i)
      sums.elements[i] = narrow<Summed<T>>(sum = plus<Total>(sum, widen(loaded[round].elements[i])));
    if (in_fours) {
      *reinterpret_cast<Four<Summed<T>>*>(output + at) = sums;
      continue;
    }
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
      if (at + i < lines.length) output[(at + i) * lines.inner] = sums.elements[i];
    }
  }
}

// A thread for each line, where they are short or many.
template <class T>
__global__ void __launch_bounds__(kThreads) scan_lines(Scanning job) {
  const Lines& lines = job.lines;
  const std::uint32_t line = blockIdx.x * kThreads + threadIdx.x;
  if (line >= lines.count()) return;
  const T* __restrict__ input = static_cast<const T*>(job.input) + lines.start(line);
  Summed<T>* __restrict__ output = static_cast<Summed<T>*>(job.output) + lines.start(line);
  Wide<T> sum = job.carry_in != nullptr ? static_cast<const Wide<T>*>(job.carry_in)[line] : 0;
  for (std::uint32_t first = 0; first < lines.length; first += detail::kEach) {
    std::array<T, detail::kEach> loaded{};
#pragma unroll
    for (unsigned i = 0; i < detail::kEach; ++i) {
      if (first + i < lines.length) loaded[i] = input[(first + i) * lines.inner];
    }
#pragma unroll
    for (unsigned i = 0; i < detail::kEach; ++i) {
      if (first + i < lines.length)
        output[(first + i) * lines.inner] = narrow<Summed<T>>(sum = plus<Wide<T>>(sum, widen(loaded[i])));
    }
  }
  if (job.carry_out != nullptr) static_cast<Wide<T>*>(job.carry_out)[line] = sum;
}

}  // namespace

void scan(const Scanning& job, const Stream& stream) {
  const Lines& lines = job.lines;
  visit_type(job.type, [&](auto stored) {
    using T = decltype(stored);
    if (Scanning::in_chunks(lines)) {
      device::launch(stream, scan_chunks<T>, {divide_up(lines.length, Scanning::kChunk) * lines.count(), kThreads},
                     job);
    } else {
      device::launch(stream, scan_lines<T>, {divide_up(lines.count(), kThreads), kThreads}, job);
    }
  });
}

}  // namespace headrace::flow::cuda
