#include "kernels/codes/reference/codes.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/sizes.hpp"

namespace headrace::reference {
namespace {

// Counted from the filter's first bit.
std::uint64_t bloom_bit(std::uint64_t filter_size, ByteView hash, unsigned word) {
  const std::uint64_t block = load<std::uint32_t>(&hash[8]) * (filter_size / 32) >> 32;
  return 256 * block + 32 * word + std::to_integer<unsigned>(hash[16 + word]) % 32;
}

// In GF(256), modulo x^8 + x^4 + x^3 + x^2 + 1.
unsigned product(unsigned a, unsigned b) {
  unsigned result = 0;
  for (; b != 0; b /= 2, a = a < 128 ? 2 * a : 2 * a ^ 0x11d) result ^= b % 2 * a;
  return result;
}

unsigned inverse(unsigned a) {
  unsigned b = 1;
  while (product(a, b) != 1) ++b;
  return b;
}

std::array<std::byte, 64> chacha20(const CipherKey& key, const CipherNonce& nonce, std::uint32_t counter) {
  std::array<std::uint32_t, 16> start{};
  std::memcpy(&start[0], "expand 32-byte k", 16);
  std::memcpy(&start[4], key.data(), key.size());
  start[12] = counter;
  std::memcpy(&start[13], nonce.data(), nonce.size());
  auto x = start;
  const auto quarter = [&x](int a, int b, int c, int d) {
    for (const auto& [first, second] : {std::pair(16, 12), std::pair(8, 7)}) {
      x[d] = std::rotl(x[d] ^ (x[a] += x[b]), first);
      x[b] = std::rotl(x[b] ^ (x[c] += x[d]), second);
    }
  };
  for (int round = 0; round < 20; round += 2) {
    for (int i = 0; i < 4; ++i) quarter(i, 4 + i, 8 + i, 12 + i);
    for (int i = 0; i < 4; ++i) quarter(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
  }
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += start[i];
  return std::bit_cast<std::array<std::byte, 64>>(x);
}

// Digits in base 256, lowest first, with room for a product.
using Digits = std::array<std::uint32_t, 34>;

Digits carried(Digits digits) {
  for (std::size_t i = 0; i + 1 < digits.size(); ++i) {
    digits[i + 1] += digits[i] / 256;
    digits[i] %= 256;
  }
  return digits;
}

// Takes the bits from 130 on down, since 2^130 is 5.
Digits folded(const Digits& digits) {
  Digits result{};
  std::copy_n(digits.begin(), 16, result.begin());
  result[16] = digits[16] % 4;
  for (std::size_t i = 16; i + 1 < digits.size(); ++i) result[i - 16] += 5 * (digits[i] / 4 + digits[i + 1] % 4 * 64);
  return carried(result);
}

}  // namespace

void bloom_insert(Bytes& filter, ByteView hashes) {
  for (; !hashes.empty(); hashes = hashes.subspan(32)) {
    for (unsigned word = 0; word < 8; ++word) {
      const std::uint64_t bit = bloom_bit(filter.size(), hashes, word);
      filter[bit / 8] |= std::byte{1} << bit % 8;
    }
  }
}

Bytes bloom_query(ByteView filter, ByteView hashes) {
  Bytes answers(hashes.size() / 32, std::byte{1});
  for (std::size_t i = 0; i < answers.size(); ++i) {
    for (unsigned word = 0; word < 8; ++word) {
      const std::uint64_t bit = bloom_bit(filter.size(), hashes.subspan(32 * i), word);
      answers[i] &= filter[bit / 8] >> bit % 8;
    }
  }
  return answers;
}

std::vector<Bytes> parity_stripes(const std::vector<Bytes>& data, unsigned parity) {
  std::vector<Bytes> stripes(parity, Bytes(data[0].size()));
  for (unsigned row = 0; row < parity; ++row) {
    for (unsigned column = 0; column < data.size(); ++column) {
      const unsigned factor = inverse((data.size() + row) ^ column);
      for (std::size_t i = 0; i < data[column].size(); ++i) {
        stripes[row][i] ^= static_cast<std::byte>(product(std::to_integer<unsigned>(data[column][i]), factor));
      }
    }
  }
  return stripes;
}

CipherTag poly1305(ByteView key, ByteView message) {
  Digits r{};
  for (std::size_t i = 0; i < 16; ++i) {
    r[i] = std::to_integer<unsigned>(key[i]) & (i % 4 == 3 ? 0x0f : i % 4 == 0 && i > 0 ? 0xfc : 0xff);
  }
  Digits h{};
  for (std::size_t at = 0; at < message.size(); at += 16) {
    const std::size_t size = std::min<std::size_t>(16, message.size() - at);
    for (std::size_t i = 0; i < size; ++i) h[i] += std::to_integer<unsigned>(message[at + i]);
    h[size] += 1;
    Digits next{};
    for (std::size_t i = 0; i < 17; ++i) {
      for (std::size_t j = 0; j < 16; ++j) next[i + j] += h[i] * r[j];
    }
    h = folded(folded(carried(next)));
  }
  // Less the modulus, if it is that large: adding 5 then reaches 2^130, which the tag drops.
  Digits more = h;
  more[0] += 5;
  if (carried(more)[16] >= 4) h = more;
  for (std::size_t i = 0; i < 16; ++i) h[i] += std::to_integer<unsigned>(key[16 + i]);
  CipherTag tag{};
  std::copy_n(carried(h).begin(), tag.size(), tag.begin());
  return tag;
}

Sealed seal(const CipherKey& key, const CipherNonce& nonce, ByteView associated, ByteView message) {
  Bytes text(message.begin(), message.end());
  std::array<std::byte, 64> stream{};
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i % 64 == 0) stream = chacha20(key, nonce, 1 + i / 64);
    text[i] ^= stream[i % 64];
  }
  const std::array<std::uint64_t, 2> sizes = {associated.size(), text.size()};
  Bytes covered;
  for (const ByteView part : {associated, ByteView(text), ByteView(std::as_bytes(std::span(sizes)))}) {
    covered.insert(covered.end(), part.begin(), part.end());
    covered.resize(round_up(covered.size(), 16));
  }
  return {text, poly1305(chacha20(key, nonce, 0), covered)};
}

}  // namespace headrace::reference
