#pragma once

#include <optional>
#include <string_view>

#include "headrace/store.hpp"
#include "store/protection/encryption.hpp"

namespace headrace::store {

// scrypt's N is 2 to the power of the cost, and it takes a KiB for each.
inline constexpr unsigned kLeastPasswordCost = 1;
inline constexpr unsigned kMostPasswordCost = 20;

// A store's random key, as its config keeps it.
struct WrappedKey {
  std::uint8_t cost = 0;
  std::array<std::byte, 32> salt{};
  std::array<std::byte, sizeof(CipherKey)> encrypted{};
  kernels::Tag tag{};

  friend bool operator==(const WrappedKey&, const WrappedKey&) = default;
};

// What follows from it.
struct Keys {
  CipherKey files;
  CipherKey names;
};

struct NewKey {
  WrappedKey wrapped;
  Keys keys;
};

// The wrapping also vouches for the store's parity.
NewKey make_key(std::string_view password, unsigned cost, Parity parity);
// Nothing if the password is wrong.
std::optional<Keys> unwrap_key(const WrappedKey& wrapped, std::string_view password, Parity parity);

}  // namespace headrace::store
