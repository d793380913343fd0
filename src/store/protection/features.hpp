#pragma once

#include "store/protection/keys.hpp"

namespace headrace::store {

// What a store's config says.
struct Features {
  std::optional<WrappedKey> key;
  Parity parity;

  friend bool operator==(const Features&, const Features&) = default;
};

// Throws Errc::invalid_argument, with the range allowed.
void check_protection(const Protection& protection);

// The whole file.
Bytes encode_config(const Features& features);
// Throws Errc::damaged, naming `path`; or Errc::unsupported, naming `store`, at what needs a later version.
Features decode_config(ByteView file, std::string_view path, std::string_view store);

}  // namespace headrace::store
