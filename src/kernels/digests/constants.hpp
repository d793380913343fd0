#pragma once

#include <array>
#include <cstdint>

// The constants and the padding of MD5 (RFC 1321), SHA-1 and SHA-256 (FIPS 180-4), for host and device code alike.
namespace headrace::digests {

inline constexpr int kBlockBytes = 64;
// The last block ends with the message's length, which takes this much.
inline constexpr int kLengthBytes = 8;

struct Md5 {
  static constexpr bool kBigEndian = false;
  static constexpr std::array<std::uint32_t, 4> kStart = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
  static constexpr std::array<std::uint32_t, 64> kAddends = {
      0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
      0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
      0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
      0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
      0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
      0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
      0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
      0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};
  // Four for each round of sixteen steps.
  static constexpr std::array<int, 16> kRotations = {7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};
};

struct Sha1 {
  static constexpr bool kBigEndian = true;
  static constexpr std::array<std::uint32_t, 5> kStart = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
  // One for each round of twenty steps.
  static constexpr std::array<std::uint32_t, 4> kAddends = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
};

struct Sha256 {
  static constexpr bool kBigEndian = true;
  static constexpr std::array<std::uint32_t, 8> kStart = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                                          0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
  static constexpr std::array<std::uint32_t, 64> kAddends = {
      0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
      0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
      0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
      0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
      0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
      0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
      0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
      0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
};

// Between a word as it lies in memory and as the hash reads it, either way.
template <class Hash>
constexpr std::uint32_t in_order(std::uint32_t word) {
  return Hash::kBigEndian ? word << 24 | (word & 0xff00) << 8 | (word >> 8 & 0xff00) | word >> 24 : word;
}

// Of a word in memory, the bits that belong to a message which has `left` bytes from there on.
constexpr std::uint32_t message_bits(int left) { return left >= 4 ? ~0U : left <= 0 ? 0 : (1U << 8 * left) - 1; }

// What padding puts in word `index` of a block, as the hash reads it. The message has `size` bytes, and `left` from the
// start of the block on; that is negative where the padding spills into a block of its own.
template <class Hash>
constexpr std::uint32_t padding(int index, int left, std::uint64_t size) {
  if (index >= 14 && left < kBlockBytes - kLengthBytes) {
    return static_cast<std::uint32_t>((index == 14) == Hash::kBigEndian ? size >> 29 : size << 3);
  }
  const int before = left - 4 * index;
  return before < 0 || before >= 4 ? 0 : 0x80U << 8 * (Hash::kBigEndian ? 3 - before : before);
}

// The bits of the state's first word that are the low `bits` of the digest's first four bytes, read little-endian.
template <class Hash>
constexpr std::uint32_t leading_bits(std::uint32_t bits) {
  return in_order<Hash>(~0U >> (32 - bits));
}

}  // namespace headrace::digests
