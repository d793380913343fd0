#include <vector>

#include "base/sizes.hpp"
#include "kernels/codes/staging.hpp"
#include "kernels/digests/backend.hpp"
#include "kernels/digests/segments.hpp"

namespace headrace {
namespace {

using digests::Message;

constexpr std::size_t kMostMessages = 1 << 20;
constexpr std::uint64_t kLongestShort = 256 * kKiB;
// A job lasts as long as its longest message, and a GPU thread has a fraction of a core's speed. With fewer threads
// than this at work, the host's cores would be done first.
constexpr std::uint64_t kLeastThreads = 128;

class Batch {
 public:
  Batch(DigestKind kind, std::span<const ConstSpan> messages, const Stream& stream)
      : kind_(kind), messages_(messages), stream_(stream), backend_(stream.device().backend()) {
    for (const ConstSpan& message : messages) {
      if (backend_.kernels_reach(message)) reached_size_ += message.size();
    }
  }
  ~Batch() { device::settle(stream_); }

  void digest(Span digests) {
    // Earlier work on the stream may still be writing what the host is about to read.
    stream_.synchronize();
    list_ = {stream_.device(), std::min(messages_.size(), kMostMessages)};
    for (std::size_t first = 0; first < messages_.size();) first += run_job(first, digests);
    digest_long_ones(digests);
  }

 private:
  [[nodiscard]] bool is_long(const ConstSpan& message) const {
    if (message.size() <= kLongestShort || backend_.shares_host_memory()) return false;
    return message.memory() == Memory::host || message.size() > reached_size_ / kLeastThreads;
  }

  // Gives how many messages it took. A long one passes as empty, to keep its place.
  std::size_t run_job(std::size_t first, Span all_digests) {
    std::size_t count = 0;
    kernels::Staging staging(stream_, staging_memory_);
    for (; count < std::min(list_.size(), messages_.size() - first); ++count) {
      const ConstSpan& message = messages_[first + count];
      if (is_long(message)) {
        long_ones_.push_back(first + count);
        list_[count] = {};
      } else if (staging.has_room(staging.cost(message), 0)) {
        list_[count] = {staging.input(message).data(), message.size()};
      } else {
        break;
      }
    }
    staging.upload();

    const Span digests = all_digests.subspan(first * digest_size(kind_), count * digest_size(kind_));
    const bool reached = backend_.kernels_reach(digests);
    if (!reached) device::ensure_size(results_, stream_.device(), digests.size());
    const Span results = reached ? digests : results_.span().subspan(0, digests.size());
    const auto queue =
        backend_.kind() == device::Kind::cuda ? digests::queue_messages_on_cuda : digests::queue_messages_on_host;
    queue(kind_, list_.span().subspan(0, count * sizeof(Message)), results, stream_);
    if (!reached) stream_.copy(digests, results);
    stream_.synchronize();
    return count;
  }

  void digest_long_ones(Span digests) {
    backend_.workers().parallel_for(long_ones_.size(), [&](std::size_t i) {
      const Stream own(stream_.device());
      Digester digester(own, kind_);
      digester.update(messages_[long_ones_[i]]);
      const Digest digest = digester.finish();
      const std::uint64_t size = digest_size(kind_);
      own.copy(digests.subspan(long_ones_[i] * size, size), {digest.bytes.data(), size, Memory::host});
      own.synchronize();
    });
  }

  const DigestKind kind_;
  const std::span<const ConstSpan> messages_;
  const Stream& stream_;
  device::Backend& backend_;
  std::uint64_t reached_size_ = 0;
  device::Pinned<Message> list_;
  kernels::StagingMemory staging_memory_;
  Buffer results_;
  std::vector<std::size_t> long_ones_;
};

}  // namespace

void digest_batch(DigestKind kind, std::span<const ConstSpan> messages, Span digests, const Stream& stream) {
  digests::check_room(kind, messages.size(), digests);
  if (!messages.empty()) Batch(kind, messages, stream).digest(digests);
}

}  // namespace headrace
