#include "kernels/digests/host/serial.hpp"

#include <openssl/evp.h>

#include "base/error.hpp"

namespace headrace::digests {
namespace {

void check(bool succeeded) {
  if (!succeeded) fail(Errc::unsupported, "OpenSSL does not offer this digest here");
}

}  // namespace

Serial::Serial(DigestKind kind) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // Fetched by name, the algorithm is not looked up again, under a lock, for every message.
  const char* name = kind == DigestKind::md5 ? "MD5" : kind == DigestKind::sha1 ? "SHA1" : "SHA256";
  const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> algorithm(EVP_MD_fetch(nullptr, name, nullptr), EVP_MD_free);
  check(context_ && algorithm && EVP_DigestInit_ex2(context_.get(), algorithm.get(), nullptr) == 1);
}

void Serial::update(ByteView bytes) { check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1); }

void Serial::finish(std::byte* to) {
  check(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(to), nullptr) == 1 &&
        EVP_DigestInit_ex2(context_.get(), nullptr, nullptr) == 1);
}

Digest Serial::finish() {
  Digest digest;
  finish(reinterpret_cast<std::byte*>(digest.bytes.data()));
  return digest;
}

}  // namespace headrace::digests
