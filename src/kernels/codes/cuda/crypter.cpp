// Cuts a batch into jobs, and lists each while the GPU runs the one before. A GPU gets through a short
// message faster than one thread lists it, so the workers share that.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/shares.hpp"
#include "device/scratch.hpp"
#include "kernels/codes/backend.hpp"
#include "kernels/codes/cuda/cipher.hpp"

namespace headrace::kernels {
namespace {

using cuda::Authenticator;
using cuda::Envelope;

// The GPU idles while the first job is listed, so that one is short. Later ones grow.
constexpr std::size_t kFirstJob = 4096;
// The size of a grid.
constexpr std::uint64_t kMostPieces = INT32_MAX;

// Tags and verdicts are small, so kernels use them in pinned memory and no copy follows.
struct Job {
  device::Pinned<Envelope> envelopes;
  device::Pinned<cuda::AlignedTag> tags;
  device::Pinned<std::uint8_t> rejected;
  CipherBatch batch{};
  Event ended;
};

// Gives the count of their pieces. Fields are set in place, because copying a struct that was just put together stalls
// the CPU.
std::uint64_t list_share(std::span<const CipherMessage> messages, Envelope* envelopes) {
  std::uint64_t pieces = 0;
  for (const CipherMessage& message : messages) {
    Envelope& envelope = *envelopes++;
    envelope.from = message.from.data();
    envelope.to = message.to.data();
    envelope.associated = message.associated.data();
    envelope.size = message.from.size();
    envelope.associated_size = message.associated.size();
    std::memcpy(&envelope.nonce, &message.nonce, sizeof envelope.nonce);
    envelope.first_piece = static_cast<std::uint32_t>(pieces);
    pieces += envelope.pieces();
  }
  return pieces;
}

class CudaCrypter final : public Crypter {
 public:
  explicit CudaCrypter(Stream stream) : stream_(std::move(stream)) {}

  void run(const CipherBatch& batch) override {
    // A call that threw may have left results that nobody awaits.
    for (Job& job : jobs_) job.batch = {};
    reserve(std::min<std::size_t>(batch.messages.size(), cuda::kMostEnvelopes));
    for (std::size_t done = 0; done < batch.messages.size();) {
      const std::size_t most = std::min<std::size_t>(kFirstJob + 2 * done, cuda::kMostEnvelopes);
      start(jobs_[0], batch.part(done, std::min(most, batch.messages.size() - done)));
      done += jobs_[0].batch.messages.size();
      std::swap(jobs_[0], jobs_[1]);
      collect(jobs_[0]);
    }
    collect(jobs_[1]);
  }

 private:
  void reserve(std::size_t messages) {
    const Device& device = stream_.device();
    for (Job& job : jobs_) {
      device::ensure_size(job.envelopes, device, messages);
      device::ensure_size(job.tags, device, messages);
      device::ensure_size(job.rejected, device, messages);
    }
    device::ensure_size(scratch_, device,
                        messages * (sizeof(Envelope) + sizeof(Authenticator)) + sizeof(std::uint32_t));
  }

  // Takes at least one message, and leaves in `job` those that it took.
  void start(Job& job, const CipherBatch& batch) {
    const auto count = static_cast<std::uint32_t>(batch.messages.size());
    std::array<std::uint64_t, cuda::kMostShares> pieces_in{};
    in_shares(stream_.device().backend().workers(), count, cuda::kEnvelopesInShare,
              [&](std::size_t first, std::size_t end) {
                pieces_in[first / cuda::kEnvelopesInShare] =
                    list_share(batch.messages.subspan(first, end - first), &job.envelopes[first]);
                if (batch.opens())
                  std::memcpy(&job.tags[first], batch.expected + first, (end - first) * sizeof(CipherTag));
              });
    const std::uint64_t pieces = std::reduce(pieces_in.begin(), pieces_in.end());
    if (pieces > kMostPieces) return start(job, batch.part(0, count / 2));

    const Span uploaded = scratch_.span().subspan(0, count * sizeof(Envelope));
    auto* const authenticators = reinterpret_cast<Authenticator*>(uploaded.data() + uploaded.size());
    cuda::Ciphering ciphering{.key = std::bit_cast<chacha20::Key>(*batch.key),
                              .opens = batch.opens(),
                              .count = count,
                              .pieces = static_cast<std::uint32_t>(pieces),
                              .envelopes = reinterpret_cast<Envelope*>(uploaded.data()),
                              .authenticators = authenticators,
                              .rejections = reinterpret_cast<std::uint32_t*>(authenticators + count),
                              .tags = job.tags.data(),
                              .rejected = job.rejected.data()};
    std::exclusive_scan(pieces_in.begin(), pieces_in.end(), ciphering.pieces_before.begin(), std::uint64_t{0});
    stream_.copy(uploaded, job.envelopes.span().subspan(0, uploaded.size()));
    cuda::run_cipher(stream_, ciphering);
    job.batch = batch;
    job.ended = stream_.record();
  }

  static void collect(Job& job) {
    const CipherBatch batch = std::exchange(job.batch, {});
    if (batch.messages.empty()) return;
    std::exchange(job.ended, {}).wait();
    if (batch.opens()) {
      std::memcpy(batch.rejected, job.rejected.data(), batch.messages.size());
    } else {
      std::memcpy(batch.made, job.tags.data(), batch.messages.size() * sizeof(CipherTag));
    }
  }

  Stream stream_;
  std::array<Job, 2> jobs_;
  Buffer scratch_;  // Jobs run in order, so they share it.
};

}  // namespace

std::unique_ptr<Crypter> make_cuda_crypter(const Stream& stream) { return std::make_unique<CudaCrypter>(stream); }

}  // namespace headrace::kernels
