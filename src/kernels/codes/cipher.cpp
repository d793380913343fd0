#include "headrace/cipher.hpp"

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "base/shares.hpp"
#include "device/overlap.hpp"
#include "kernels/codes/backend.hpp"
#include "kernels/codes/staging.hpp"

namespace headrace {
namespace {

// Beyond this, ChaCha20's 32-bit count of blocks would repeat the key stream.
constexpr std::uint64_t kLongestMessage = 256 * kGiB - 64;
// A GPU gets through a message faster than one thread checks it.
constexpr std::size_t kCheckedTogether = 8192;

void check_counts(std::size_t messages, std::size_t tags) {
  if (tags != messages) fail(Errc::invalid_argument, "{} messages have {} tags: each takes one", messages, tags);
}

void check(const CipherMessage& message, std::size_t index) {
  if (message.to.size() != message.from.size()) {
    fail(Errc::invalid_argument, "message {} has {} bytes and room for {}: the sizes must be equal", index,
         message.from.size(), message.to.size());
  }
  if (const std::uint64_t size = std::max(message.from.size(), message.associated.size()); size > kLongestMessage) {
    fail(Errc::invalid_argument, "message {} has a span of {} bytes: the sizes allowed are 0 to {}", index, size,
         kLongestMessage);
  }
  if ((message.to.data() != message.from.data() && overlap(message.to, message.from)) ||
      overlap(message.to, message.associated)) {
    fail(Errc::invalid_argument, "message {} would overwrite its input: write exactly over it, or elsewhere", index);
  }
}

bool uses_host_memory(const CipherMessage& message) {
  const auto on_host = [](ConstSpan span) { return span.memory() == Memory::host && !span.empty(); };
  return on_host(message.from) || on_host(message.to) || on_host(message.associated);
}

}  // namespace

struct ChaCha20Poly1305::State {
  explicit State(const Stream& stream)
      : stream(stream),
        crypter((kernels::is_cuda(stream) ? kernels::make_cuda_crypter : kernels::make_host_crypter)(stream)) {}

  void run(const kernels::CipherBatch& batch) {
    device::Backend& backend = stream.device().backend();
    std::atomic<bool> any_on_host = false;
    in_shares(backend.workers(), batch.messages.size(), kCheckedTogether, [&](std::size_t first, std::size_t end) {
      bool on_host = false;
      for (std::size_t i = first; i < end; ++i) {
        check(batch.messages[i], i);
        on_host |= uses_host_memory(batch.messages[i]);
      }
      if (on_host) any_on_host = true;
    });
    const device::SettleOnFailure settle(stream);
    if (!any_on_host || backend.shares_host_memory()) return crypter->run(batch);
    for (std::size_t done = 0; done < batch.messages.size();) {
      done += run_staged(batch.part(done, batch.messages.size() - done));
    }
  }

  // Takes as many messages as there is room for, and at least one. Gives their count.
  std::size_t run_staged(kernels::CipherBatch batch) {
    kernels::Staging staging(stream, staging_memory);
    std::vector<CipherMessage> placed;
    for (const auto& [nonce, from, to, associated] : batch.messages) {
      if (!placed.empty() && !staging.has_room(staging.cost(from) + staging.cost(associated), staging.cost(to))) break;
      placed.push_back({nonce, staging.input(from), staging.output(to), staging.input(associated)});
    }
    batch.messages = placed;
    staging.upload();
    crypter->run(batch);
    staging.finish();
    return placed.size();
  }

  Stream stream;
  kernels::StagingMemory staging_memory;
  std::unique_ptr<kernels::Crypter> crypter;
};

ChaCha20Poly1305::ChaCha20Poly1305(const Stream& stream) : state_(std::make_unique<State>(stream)) {}
ChaCha20Poly1305::ChaCha20Poly1305(ChaCha20Poly1305&&) noexcept = default;
ChaCha20Poly1305& ChaCha20Poly1305::operator=(ChaCha20Poly1305&&) noexcept = default;
ChaCha20Poly1305::~ChaCha20Poly1305() = default;

void ChaCha20Poly1305::seal(const CipherKey& key, std::span<const CipherMessage> messages, std::span<CipherTag> tags) {
  check_counts(messages.size(), tags.size());
  state_->run({&key, messages, tags.data(), nullptr, nullptr});
}

std::vector<std::size_t> ChaCha20Poly1305::open(const CipherKey& key, std::span<const CipherMessage> messages,
                                                std::span<const CipherTag> tags) {
  check_counts(messages.size(), tags.size());
  std::vector<std::uint8_t> rejected(messages.size(), 1);
  state_->run({&key, messages, nullptr, tags.data(), rejected.data()});
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < rejected.size(); ++i) {
    if (rejected[i] != 0) indices.push_back(i);
  }
  return indices;
}

}  // namespace headrace
