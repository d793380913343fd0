// One pass, as with decoupled look-back. But there a block adds up whatever happens to be ready, so floats round
// differently from run to run. Here it adds the totals of the earlier chunks of its group, and of the earlier groups,
// always in one order. No block waits for more than those two steps.

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "device/cuda/warp.cuh"
#include "flow/kernels/cuda/cuda.hpp"
#include "flow/kernels/cuda/memory.cuh"

namespace headrace::flow::cuda {
namespace {

using detail::kThreads;
using device::warp::kAllLanes;

constexpr unsigned kWarps = kThreads / 32;
constexpr unsigned kRounds = Scanning::kChunk / kThreads / 4;
// Nanoseconds between looks, which would otherwise get in the way of the posts that they wait for.
constexpr unsigned kPause = 400;

// Each half of a total travels with a flag of its own, so no fence is needed.
struct Posted {
  std::uint64_t low;
  std::uint64_t high;
};

template <class Total>
__device__ void post(volatile Posted& place, Total total) {
  const auto bits = std::bit_cast<std::uint64_t>(total);
  place.low = bits << 32 | 1;
  place.high = bits | 1;
}

// By a whole warp, whose loads are all in flight at once.
template <class Total>
__device__ Total await_sum(const volatile Posted* posted, std::uint32_t count) {
  constexpr unsigned kAtOnce = Scanning::kGroup / 32;
  Total sum = 0;
  for (std::uint32_t first = threadIdx.x % 32; first < count; first += Scanning::kGroup) {
    std::array<Posted, kAtOnce> seen{};
    for (std::uint64_t all = 0; all == 0;) {
      __nanosleep(kPause);
#pragma unroll
      for (unsigned i = 0; i < kAtOnce; ++i) {
        if ((seen[i].low & seen[i].high & 1) != 0) continue;
        const std::uint32_t at = first + 32 * i;
        seen[i] = at < count ? Posted{posted[at].low, posted[at].high} : Posted{1, 1};
      }
      all = 1;
#pragma unroll
      for (const Posted& each : seen) all &= each.low & each.high;
    }
#pragma unroll
    for (const Posted& each : seen) sum = plus(sum, std::bit_cast<Total>(each.high >> 32 << 32 | each.low >> 32));
  }
  for (int step = 16; step > 0; step /= 2) sum = plus(sum, __shfl_xor_sync(kAllLanes, sum, step));
  return sum;
}

// Hides from the compiler that these were widened before. It would keep the wide values, and run out of registers.
template <class T>
__device__ __forceinline__ Four<T> afresh(const Four<T>& four) {
  auto words = std::bit_cast<std::array<std::uint32_t, sizeof(T)>>(four);
#pragma unroll
  for (std::uint32_t& word : words) asm volatile("" : "+r"(word));
  return std::bit_cast<Four<T>>(words);
}

template <class T>
__global__ void __launch_bounds__(kThreads, sizeof(T) > 4 ? 2 : 3) scan_chunks(Scanning job) {
  using Total = Wide<T>;

  __shared__ std::array<Total, kWarps> warp_totals;
  __shared__ std::array<Total, 2> earlier;
  // Blocks start in the order of their numbers, as CUB also takes for granted, so none waits for one that cannot run.
  const Lines& lines = job.lines;
  const std::uint32_t chunks = divide_up(lines.length, Scanning::kChunk);
  const std::uint32_t line = lines.inner == 1 ? blockIdx.x / chunks : blockIdx.x % lines.count();
  const std::uint32_t chunk = lines.inner == 1 ? blockIdx.x % chunks : blockIdx.x / lines.count();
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

  // Blocks that wait for each other fall into step, and would leave the memory idle meanwhile.
  constexpr std::uint32_t kAhead = 4 * kMiB / sizeof(T);
  if (in_fours && lines.start(line) + (chunk + 1) * Scanning::kChunk + kAhead <= lines.outer * lines.length) {
#pragma unroll
    for (unsigned round = 0; round < kRounds; ++round) prefetch(input + first + round * 128 + kAhead);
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

  Posted* const of_chunks = static_cast<Posted*>(job.scratch) + std::size_t{line} * Scanning::count_totals(lines);
  Posted* const of_groups = of_chunks + chunks;
  const std::uint32_t group = chunk / Scanning::kGroup;
  if (warp == 0) {
    Total own = 0;
    for (const Total total : warp_totals) own = plus(own, total);
    if (lane == 0) post(of_chunks[chunk], own);
    const auto sum = await_sum<Total>(of_chunks + group * Scanning::kGroup, chunk % Scanning::kGroup);
    if (lane == 0 && (chunk + 1) % Scanning::kGroup == 0) post(of_groups[group], plus(sum, own));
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
    const Four<T> run = afresh(loaded[round]);
    Four<Summed<T>> sums;
#pragma unroll
    for (unsigned i = 0; i < 4; ++i)
      sums.elements[i] = narrow<Summed<T>>(sum = plus<Total>(sum, widen(run.elements[i])));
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
