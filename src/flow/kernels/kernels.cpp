#include "flow/kernels/kernels.hpp"

#include <algorithm>
#include <bit>

namespace headrace::flow {

std::uint32_t Reduction::threads_per_line(const Lines& lines) {
  // Where the lines interleave, a warp reads across them.
  const std::uint32_t most = detail::kThreads / std::min(std::bit_ceil(lines.inner), 32U);
  return std::min(most, std::bit_ceil(static_cast<std::uint32_t>(divide_up(lines.length, detail::kEach))));
}

std::uint32_t Reduction::count_chunks(const Lines& lines) {
  constexpr std::uint64_t kEnoughThreads = 1 << 19;
  constexpr std::uint64_t kLeastPerThread = 32;
  const std::uint64_t threads = threads_per_line(lines);
  return std::min(divide_up(lines.length, threads * kLeastPerThread),
                  divide_up(kEnoughThreads, threads * lines.count()));
}

std::uint64_t Reduction::scratch_bytes(const Lines& lines) {
  const std::uint64_t chunks = count_chunks(lines);
  return chunks == 1 ? 0 : chunks * lines.count() * 8;
}

}  // namespace headrace::flow
