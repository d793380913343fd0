#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "device/backend.hpp"
#include "headrace/cipher.hpp"
#include "headrace/device.hpp"

// What a back end implements for the codes. Arguments have been checked, and spans are memory that the device's kernels
// reach.
namespace headrace::kernels {

inline bool is_cuda(const Stream& stream) { return stream.device().backend().kind() == device::Kind::cuda; }

// These queue work and return. There is at least one hash.
void clear_filter_on_host(Span filter, const Stream& stream);
void clear_filter_with_cuda(Span filter, const Stream& stream);
void insert_on_host(Span filter, ConstSpan hashes, const Stream& stream);
void insert_with_cuda(Span filter, ConstSpan hashes, const Stream& stream);
void query_on_host(ConstSpan filter, ConstSpan hashes, Span answers, const Stream& stream);
void query_with_cuda(ConstSpan filter, ConstSpan hashes, Span answers, const Stream& stream);

// Each wanted stripe is the sum of the given ones, weighted by its row of factors. None of them is empty.
struct Mixture {
  std::span<const std::uint8_t> factors;
  std::span<const ConstSpan> given;
  std::span<const Span> wanted;
};

// These queue work and return, and do not keep the lists.
void mix_on_host(const Mixture& mixture, const Stream& stream);
void mix_with_cuda(const Mixture& mixture, const Stream& stream);

// The arrays have an element for each message. Sealing writes `made`; opening reads `expected` and writes `rejected`.
struct CipherBatch {
  [[nodiscard]] bool opens() const { return expected != nullptr; }

  [[nodiscard]] CipherBatch part(std::size_t first, std::size_t count) const {
    if (opens()) return {key, messages.subspan(first, count), nullptr, expected + first, rejected + first};
    return {key, messages.subspan(first, count), made + first, nullptr, nullptr};
  }

  const CipherKey* key;
  std::span<const CipherMessage> messages;
  CipherTag* made;
  const CipherTag* expected;
  std::uint8_t* rejected;
};

class Crypter {
 public:
  virtual ~Crypter() = default;
  // Runs after the work already queued, and waits for the results.
  virtual void run(const CipherBatch& batch) = 0;
};

std::unique_ptr<Crypter> make_host_crypter(const Stream& stream);
std::unique_ptr<Crypter> make_cuda_crypter(const Stream& stream);

}  // namespace headrace::kernels
