#include "kernels/codes/staging.hpp"

#include <algorithm>
#include <cstring>

#include "base/shares.hpp"

namespace headrace::kernels {
namespace {

// What a worker copies at a time.
constexpr std::uint64_t kShare = 256 * kKiB;

}  // namespace

Staging::Staging(const Stream& stream, StagingMemory& memory)
    : stream_(stream),
      shares_host_memory_(stream.device().backend().shares_host_memory()),
      inputs_{memory.inputs},
      outputs_{memory.outputs} {}

ConstSpan Staging::input(ConstSpan span) {
  return place({const_cast<std::byte*>(span.data()), span.size(), span.memory()}, inputs_);
}

Span Staging::output(Span span) { return place(span, outputs_); }

Span Staging::place(Span span, Direction& direction) {
  if (reaches(span)) return span;
  const auto between = [&](Span ours, Span theirs) {
    return &direction == &inputs_ ? Copy{ours, theirs} : Copy{theirs, ours};
  };
  if (direction.used + cost(span) > kRoom) {
    const Span own = own_buffers_.emplace_back(stream_.device(), span.size()).span();
    direction.by_stream.push_back(between(own, span));
    return own;
  }
  StagingMemory::Half& memory = direction.memory;
  if (memory.on_device.size() == 0) memory = {{stream_.device(), kRoom}, {stream_.device(), kRoom}};
  const std::uint64_t at = direction.used;
  direction.used += cost(span);
  for (std::uint64_t done = 0; done < span.size(); done += kShare) {
    const std::uint64_t size = std::min(kShare, span.size() - done);
    direction.by_threads.push_back(between(memory.pinned.span().subspan(at + done, size), span.subspan(done, size)));
  }
  return memory.on_device.span().subspan(at, span.size());
}

void Staging::copy_by_threads(const Direction& direction) const {
  const std::vector<Copy>& copies = direction.by_threads;
  if (copies.empty()) return;
  const std::size_t each = divide_up(copies.size(), divide_up(direction.used, kShare));
  in_shares(stream_.device().backend().workers(), copies.size(), each, [&](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i)
      std::memcpy(copies[i].to.data(), copies[i].from.data(), copies[i].to.size());
  });
}

void Staging::upload() {
  if (inputs_.by_threads.empty() && inputs_.by_stream.empty()) return;
  // Earlier work on the stream may still be writing these bytes.
  stream_.synchronize();
  copy_by_threads(inputs_);
  stream_.copy(inputs_.memory.on_device.span().subspan(0, inputs_.used),
               inputs_.memory.pinned.span().subspan(0, inputs_.used));
  for (const Copy& copy : inputs_.by_stream) stream_.copy(copy.to, copy.from);
}

void Staging::finish() {
  stream_.copy(outputs_.memory.pinned.span().subspan(0, outputs_.used),
               outputs_.memory.on_device.span().subspan(0, outputs_.used));
  for (const Copy& copy : outputs_.by_stream) stream_.copy(copy.to, copy.from);
  stream_.synchronize();
  copy_by_threads(outputs_);
}

}  // namespace headrace::kernels
