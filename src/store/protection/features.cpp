#include "store/protection/features.hpp"

#include "base/error.hpp"
#include "kernels/codes/host/erasure.hpp"
#include "store/disk/wire.hpp"
#include "store/protection/parity.hpp"

namespace headrace::store {
namespace {

constexpr std::string_view kMagic = "HRconfig";
constexpr std::uint64_t kVersion = 1;
constexpr std::string_view kEncryption = "encryption";
constexpr std::string_view kParity = "parity";

bool is_possible(Parity parity) {
  return parity.data >= 1 && parity.parity >= 1 && std::uint64_t{parity.data} + parity.parity <= kernels::kMostStripes;
}

bool is_possible_cost(unsigned cost) { return cost >= kLeastPasswordCost && cost <= kMostPasswordCost; }

}  // namespace

void check_protection(const Protection& protection) {
  if (const Parity parity = protection.parity; parity != Parity{} && !is_possible(parity)) {
    fail(Errc::invalid_argument, "parity {}+{} is impossible: each number is at least 1, and their sum at most {}",
         parity.data, parity.parity, kernels::kMostStripes);
  }
  if (!is_possible_cost(protection.password_cost)) {
    fail(Errc::invalid_argument, "the password's cost is from {} to {}, not {}", kLeastPasswordCost, kMostPasswordCost,
         protection.password_cost);
  }
}

Bytes encode_config(const Features& features) {
  const bool has_parity = features.parity != Parity{};
  Encoder body;
  body.number(kVersion);
  body.number((features.key ? 1 : 0) + (has_parity ? 1 : 0));
  if (features.key) body.text(kEncryption);
  if (has_parity) body.text(kParity);
  if (features.key) body.fixed(*features.key);
  if (!has_parity) return seal(kMagic, body.bytes());

  body.number(features.parity.data);
  body.number(features.parity.parity);
  body.raw(Bytes(kParityBlock - kMagic.size() - body.bytes().size() - sizeof(Digest)));
  const Bytes block = seal(kMagic, body.bytes());
  Encoder file;
  for (unsigned copy = 0; copy < features.parity.data + features.parity.parity; ++copy) file.raw(block);
  return file.take();
}

Features decode_config(ByteView file, std::string_view path, std::string_view store) {
  const Bytes body = unseal(kMagic, file, path);
  Decoder decoder(body, path);
  if (const std::uint64_t version = decoder.number(); version != kVersion) {
    fail(Errc::unsupported, "{} has format version {}, but this Headrace reads version {}; upgrade Headrace", store,
         version, kVersion);
  }
  bool encrypted = false;
  bool has_parity = false;
  for (std::uint64_t count = decoder.number(); count > 0; --count) {
    const std::string name = decoder.text();
    if (name != kEncryption && name != kParity) {
      fail(Errc::unsupported, "{} needs the feature '{}', which this Headrace lacks; upgrade Headrace", store, name);
    }
    (name == kEncryption ? encrypted : has_parity) = true;
  }
  Features features;
  if (encrypted) features.key = decoder.fixed<WrappedKey>();
  if (has_parity) features.parity = {decoder.number32(), decoder.number32()};
  decoder.require((!encrypted || is_possible_cost(features.key->cost)) &&
                  (!has_parity || is_possible(features.parity)));
  return features;
}

}  // namespace headrace::store
