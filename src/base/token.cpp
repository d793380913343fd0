#include "base/token.hpp"

#include <sys/random.h>

#include <array>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace headrace {

void fill_randomly(std::span<std::byte> bytes) {
  if (::getentropy(bytes.data(), bytes.size()) != 0) fail_system("get", "random bytes");
}

std::string random_token() {
  std::array<std::byte, kTokenSize / 2> bytes{};
  fill_randomly(bytes);
  return hex(bytes);
}

}  // namespace headrace
