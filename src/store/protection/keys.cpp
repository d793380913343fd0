#include "store/protection/keys.hpp"

#include <openssl/evp.h>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/token.hpp"
#include "base/trace.hpp"
#include "kernels/host/blake3.hpp"

namespace headrace::store {
namespace {

CipherKey stretch(std::string_view password, const WrappedKey& wrapped) {
  const TraceScope trace("scrypt");
  const std::uint64_t n = std::uint64_t{1} << wrapped.cost;
  CipherKey key{};
  if (EVP_PBE_scrypt(password.data(), password.size(), reinterpret_cast<const unsigned char*>(wrapped.salt.data()),
                     wrapped.salt.size(), n, 8, 1, n * kKiB + kMiB, key.data(), key.size()) != 1) {
    fail(Errc::out_of_memory, "OpenSSL could not run scrypt, which needs {} MiB here", n / kKiB);
  }
  return key;
}

Keys derive(const CipherKey& key) {
  return {blake3::hash(bytes_of("files"), key).bytes, blake3::hash(bytes_of("names"), key).bytes};
}

std::array<std::byte, 2> associated(Parity parity) {
  return {static_cast<std::byte>(parity.data), static_cast<std::byte>(parity.parity)};
}

}  // namespace

// The salt is new, so the wrapping key is too, and one nonce will do.
NewKey make_key(std::string_view password, unsigned cost, Parity parity) {
  CipherKey key{};
  WrappedKey wrapped{static_cast<std::uint8_t>(cost)};
  fill_randomly(std::as_writable_bytes(std::span(key)));
  fill_randomly(wrapped.salt);
  wrapped.tag = kernels::encrypt_on_host(stretch(password, wrapped), {}, associated(parity),
                                         std::as_bytes(std::span(key)), wrapped.encrypted.data());
  return {wrapped, derive(key)};
}

std::optional<Keys> unwrap_key(const WrappedKey& wrapped, std::string_view password, Parity parity) {
  CipherKey key{};
  const bool right = kernels::decrypt_on_host(stretch(password, wrapped), {}, associated(parity), wrapped.encrypted,
                                              wrapped.tag, reinterpret_cast<std::byte*>(key.data()));
  return right ? std::optional(derive(key)) : std::nullopt;
}

}  // namespace headrace::store
