#include "kernels/digests/backend.hpp"

#include <vector>

#include "base/shares.hpp"
#include "base/trace.hpp"
#include "device/host/host.hpp"
#include "kernels/digests/constants.hpp"
#include "kernels/digests/host/serial.hpp"

namespace headrace::digests {
namespace {

// What a worker takes at a time.
constexpr std::uint64_t kShare = 256 * kKiB;

// Even an empty message takes a block.
std::uint64_t cost(std::uint64_t size) { return size + kBlockBytes; }

}  // namespace

void queue_messages_on_host(DigestKind kind, ConstSpan messages, Span digests, const Stream& stream) {
  device::launch(stream, [=](device::HostBackend& host) {
    const TraceScope trace("digest messages");
    const std::span all(reinterpret_cast<const Message*>(host.address(messages)), messages.size() / sizeof(Message));
    const auto weight = [&](std::size_t i) { return cost(all[i].size); };
    std::byte* to = host.address(digests);
    in_weighted_shares(host.workers(), all.size(), kShare, weight, [&](std::size_t i, std::size_t end) {
      Serial serial(kind);
      for (; i < end; ++i) {
        if (all[i].size > 0) serial.update({host.address({all[i].data, all[i].size, Memory::device}), all[i].size});
        serial.finish(to + i * digest_size(kind));
      }
    });
  });
}

void queue_segments_on_host(DigestKind kind, ConstSpan bytes, std::uint64_t segment_size, Span digests,
                            const Stream& stream) {
  device::launch(stream, [=](device::HostBackend& host) {
    const TraceScope trace("digest segments", bytes.size());
    const std::byte* from = host.address(bytes);
    std::byte* to = host.address(digests);
    in_shares(host.workers(), divide_up(bytes.size(), segment_size), divide_up(kShare, cost(segment_size)),
              [&](std::size_t first, std::size_t end) {
                Serial serial(kind);
                for (std::size_t i = first; i < end; ++i) {
                  serial.update({from + i * segment_size, std::min(segment_size, bytes.size() - i * segment_size)});
                  serial.finish(to + i * digest_size(kind));
                }
              });
  });
}

}  // namespace headrace::digests
