#include "headrace/hashing.hpp"

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "kernels/hash_queue.hpp"

namespace headrace {

std::string to_hex(const Digest& digest) { return hex(std::as_bytes(std::span(digest.bytes))); }

std::string to_xet_hex(const Digest& digest) {
  Digest turned;
  for (std::size_t i = 0; i < digest.bytes.size(); ++i) turned.bytes[i] = digest.bytes[i ^ 7];
  return to_hex(turned);
}

std::vector<Digest> blake3_batch(std::span<const ConstSpan> messages, const Stream& stream,
                                 const std::optional<Blake3Key>& key) {
  std::vector<Digest> digests;
  digests.reserve(messages.size());
  kernels::HashQueue queue(stream, key, [&](const Digest& digest) { digests.push_back(digest); });
  for (const ConstSpan& message : messages) queue.add(message, true);
  queue.drain();
  return digests;
}

// A subtree is hashed one way if it ends the message and another if it does not, so the latest is always held back.
struct Blake3::State {
  State(const Stream& stream, const std::optional<Blake3Key>& key)
      : stream(stream),
        held(stream.device(), blake3::kSubtree),
        queue(stream, key, [this](const Digest& result) { digest = result; }) {}

  // Gives back the bytes that did not fit.
  ConstSpan hold(ConstSpan bytes) {
    const std::uint64_t size = std::min(bytes.size(), held.size() - held_size);
    stream.copy(held.span().subspan(held_size, size), bytes.subspan(0, size));
    held_size += size;
    return bytes.subspan(size);
  }

  Stream stream;
  Buffer held;
  std::uint64_t held_size = 0;
  Digest digest;
  kernels::HashQueue queue;
};

Blake3::Blake3(const Stream& stream, const std::optional<Blake3Key>& key)
    : state_(std::make_unique<State>(stream, key)) {}
Blake3::Blake3(Blake3&&) noexcept = default;
Blake3& Blake3::operator=(Blake3&&) noexcept = default;
Blake3::~Blake3() = default;

void Blake3::update(ConstSpan bytes) {
  State& state = *state_;
  const device::SettleOnFailure settle(state.stream);
  if (state.held_size > 0) bytes = state.hold(bytes);
  if (!bytes.empty()) {
    const std::uint64_t whole = (bytes.size() - 1) / blake3::kSubtree * blake3::kSubtree;
    state.queue.add(state.held.span().subspan(0, std::exchange(state.held_size, 0)), false);
    state.queue.add(bytes.subspan(0, whole), false);
    state.queue.launch();
    state.hold(bytes.subspan(whole));
    state.queue.drain();
  }
  state.stream.synchronize();
}

Digest Blake3::finish() {
  state_->queue.add(state_->held.span().subspan(0, std::exchange(state_->held_size, 0)), true);
  state_->queue.drain();
  return state_->digest;
}

}  // namespace headrace
