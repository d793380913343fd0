#include <algorithm>

#include "kernels/host/copy.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/host/copy_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

void stream_lines(const std::uint8_t* from, std::size_t size, std::uint8_t* to) {
  // The CPU's own prefetcher starts afresh on every page.
  constexpr std::size_t kAhead = 2048;
  const hn::CappedTag<std::uint8_t, kCacheLine> tag;
  for (std::size_t line = 0; line < size; line += kCacheLine) {
    __builtin_prefetch(from + std::min(line + kAhead, size), 0, 2);
    for (std::size_t i = 0; i < kCacheLine; i += hn::Lanes(tag))
      hn::Stream(hn::LoadU(tag, from + line + i), tag, to + line + i);
  }
  hwy::FlushStream();
}

}  // namespace headrace::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::kernels::simd {

HWY_EXPORT(stream_lines);

void copy_past_cache(ByteView from, std::byte* to) {
  const std::size_t whole = from.size() / kCacheLine * kCacheLine;
  HWY_DYNAMIC_DISPATCH(stream_lines)
  (reinterpret_cast<const std::uint8_t*>(from.data()), whole, reinterpret_cast<std::uint8_t*>(to));
  std::copy(from.data() + whole, from.data() + from.size(), to + whole);
}

}  // namespace headrace::kernels::simd
#endif
