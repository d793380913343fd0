#include "base/sizes.hpp"
#include "device/cuda/launch.hpp"
#include "kernels/digests/cuda/segments.cuh"

namespace headrace::digests {
namespace {

using cuda::Messages;

template <class Hash>
auto kernel(bool by_lines) {
  return by_lines ? cuda::digest_lines<Hash> : cuda::digest_messages<Hash>;
}

void launch(DigestKind kind, bool by_lines, const Messages& job, const Stream& stream) {
  const auto choose = kind == DigestKind::md5 ? kernel<Md5> : kind == DigestKind::sha1 ? kernel<Sha1> : kernel<Sha256>;
  device::launch(stream, choose(by_lines), {divide_up(job.count, cuda::kThreads), cuda::kThreads}, job);
}

}  // namespace

void queue_messages_on_cuda(DigestKind kind, ConstSpan messages, Span digests, const Stream& stream) {
  const auto* listed = reinterpret_cast<const Message*>(messages.data());
  launch(kind, false, {listed, {}, 0, messages.size() / sizeof(Message), digests.data()}, stream);
}

void queue_segments_on_cuda(DigestKind kind, ConstSpan bytes, std::uint64_t segment_size, Span digests,
                            const Stream& stream) {
  const auto queue = [&](bool by_lines, std::uint64_t first, std::uint64_t end) {
    if (first == end) return;
    const Message rest{bytes.data() + first * segment_size, bytes.size() - first * segment_size};
    launch(kind, by_lines, {nullptr, rest, segment_size, end - first, digests.data() + first * digest_size(kind)},
           stream);
  };
  const bool in_lines =
      reinterpret_cast<std::uintptr_t>(bytes.data()) % 16 == 0 && segment_size % cuda::kLineBytes == 0;
  const std::uint64_t whole = in_lines ? bytes.size() / segment_size : 0;
  queue(true, 0, whole);
  queue(false, whole, divide_up(bytes.size(), segment_size));
}

}  // namespace headrace::digests
