// Spreads ISA-L and OpenSSL over a host device's workers.

#include "kernels/codes/backend.hpp"

#include <array>
#include <utility>
#include <vector>

#include "base/shares.hpp"
#include "base/trace.hpp"
#include "device/host/host.hpp"
#include "kernels/codes/host/cipher.hpp"
#include "kernels/codes/host/erasure.hpp"

namespace headrace::kernels {
namespace {

// What a worker takes at a time, of each stripe and of a batch of messages.
constexpr std::uint64_t kStripeShare = 128 * kKiB;
constexpr std::uint64_t kCipherShare = 512 * kKiB;
// Starting a message takes as long as this many bytes.
constexpr std::uint64_t kMessageCost = kKiB;

void crypt_message(const device::HostBackend& host, const CipherBatch& batch, std::size_t index) {
  const CipherMessage& message = batch.messages[index];
  const ByteView associated(host.address(message.associated), message.associated.size());
  const ByteView from(host.address(message.from), message.from.size());
  std::byte* const to = host.address(message.to);
  if (batch.opens()) {
    batch.rejected[index] =
        decrypt_on_host(*batch.key, message.nonce, associated, from, batch.expected[index], to) ? 0 : 1;
  } else {
    batch.made[index] = encrypt_on_host(*batch.key, message.nonce, associated, from, to);
  }
}

class HostCrypter final : public Crypter {
 public:
  explicit HostCrypter(Stream stream) : stream_(std::move(stream)) {}

  void run(const CipherBatch& batch) override {
    device::launch(stream_, [batch](device::HostBackend& host) {
      const TraceScope trace(batch.opens() ? "open" : "seal");
      const auto weight = [&](std::size_t i) {
        return kMessageCost + batch.messages[i].from.size() + batch.messages[i].associated.size();
      };
      in_weighted_shares(host.workers(), batch.messages.size(), kCipherShare, weight,
                         [&](std::size_t i, std::size_t end) {
                           for (; i < end; ++i) crypt_message(host, batch, i);
                         });
    });
    stream_.synchronize();
  }

 private:
  Stream stream_;
};

}  // namespace

void mix_on_host(const Mixture& mixture, const Stream& stream) {
  device::launch(stream,
                 [mixer = StripeMixer({mixture.factors.begin(), mixture.factors.end()}, mixture.given.size()),
                  given = std::vector(mixture.given.begin(), mixture.given.end()),
                  wanted = std::vector(mixture.wanted.begin(), mixture.wanted.end())](device::HostBackend& host) {
                   const TraceScope trace("mix stripes", given.size() * given[0].size());
                   in_shares(host.workers(), given[0].size(), kStripeShare, [&](std::size_t first, std::size_t end) {
                     std::array<const std::byte*, kMostStripes> from{};
                     std::array<std::byte*, kMostStripes> to{};
                     for (std::size_t i = 0; i < given.size(); ++i) from[i] = host.address(given[i]) + first;
                     for (std::size_t i = 0; i < wanted.size(); ++i) to[i] = host.address(wanted[i]) + first;
                     mixer.mix({from.data(), given.size()}, {to.data(), wanted.size()}, end - first);
                   });
                 });
}

std::unique_ptr<Crypter> make_host_crypter(const Stream& stream) { return std::make_unique<HostCrypter>(stream); }

}  // namespace headrace::kernels
