#pragma once

#include <memory>

#include "base/bytes.hpp"
#include "headrace/digests.hpp"

struct evp_md_ctx_st;

namespace headrace::digests {

// One message after another on the calling thread, by OpenSSL.
class Serial {
 public:
  explicit Serial(DigestKind kind);

  void update(ByteView bytes);
  // Ends the message; the next update starts another. Writes digest_size(kind) bytes.
  void finish(std::byte* to);
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace headrace::digests
