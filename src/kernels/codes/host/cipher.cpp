#include "kernels/codes/host/cipher.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/sizes.hpp"

namespace headrace::kernels {
namespace {

void check(bool succeeded) {
  if (!succeeded) fail(Errc::unsupported, "OpenSSL does not offer ChaCha20-Poly1305 here");
}

// Looking the cipher up takes longer than a small message, so each thread keeps a context.
EVP_CIPHER_CTX* start(const CipherKey& key, const Nonce& nonce, bool encrypts) {
  thread_local const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(EVP_CIPHER_CTX_new(),
                                                                                             EVP_CIPHER_CTX_free);
  check(context != nullptr);
  const EVP_CIPHER* cipher = EVP_CIPHER_CTX_get0_cipher(context.get()) == nullptr ? EVP_chacha20_poly1305() : nullptr;
  check(EVP_CipherInit_ex(context.get(), cipher, nullptr, key.data(), nonce.data(), encrypts ? 1 : 0) == 1);
  return context.get();
}

// `to` is null for the associated data.
void feed(EVP_CIPHER_CTX* context, ByteView bytes, std::byte* to) {
  for (std::uint64_t done = 0; done < bytes.size(); done += kGiB) {
    int written = 0;
    check(EVP_CipherUpdate(context, reinterpret_cast<unsigned char*>(to == nullptr ? nullptr : to + done), &written,
                           reinterpret_cast<const unsigned char*>(bytes.data() + done),
                           static_cast<int>(std::min(kGiB, bytes.size() - done))) == 1);
  }
}

bool finish(EVP_CIPHER_CTX* context) {
  unsigned char none = 0;
  int written = 0;
  return EVP_CipherFinal_ex(context, &none, &written) == 1;
}

}  // namespace

Tag encrypt_on_host(const CipherKey& key, const Nonce& nonce, ByteView associated, ByteView message, std::byte* to) {
  EVP_CIPHER_CTX* context = start(key, nonce, true);
  feed(context, associated, nullptr);
  feed(context, message, to);
  Tag tag{};
  check(finish(context) && EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, sizeof tag, tag.data()) == 1);
  return tag;
}

bool decrypt_on_host(const CipherKey& key, const Nonce& nonce, ByteView associated, ByteView message, const Tag& tag,
                     std::byte* to) {
  EVP_CIPHER_CTX* context = start(key, nonce, false);
  Tag expected = tag;
  check(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, sizeof expected, expected.data()) == 1);
  feed(context, associated, nullptr);
  feed(context, message, to);
  if (finish(context)) return true;
  std::fill_n(to, message.size(), std::byte{});
  return false;
}

}  // namespace headrace::kernels
