#include <bit>

#include "kernels/digests/constants.hpp"
#include "kernels/reference/reference.hpp"

namespace headrace::reference {
namespace {

using digests::Md5;
using digests::Sha1;
using digests::Sha256;
using Schedule = std::vector<std::uint32_t>;

std::array<std::uint32_t, 4> mix(Md5 /*hash*/, const std::array<std::uint32_t, 4>& state, const Schedule& block) {
  auto [a, b, c, d] = state;
  for (int i = 0; i < 64; ++i) {
    const std::array functions = {(b & c) | (~b & d), (b & d) | (c & ~d), b ^ c ^ d, c ^ (b | ~d)};
    const std::array words = {i, 5 * i + 1, 3 * i + 5, 7 * i};
    const std::uint32_t sum = a + functions[i / 16] + block[words[i / 16] % 16] + Md5::kAddends[i];
    a = d;
    d = c;
    c = b;
    b += std::rotl(sum, Md5::kRotations[i / 16 * 4 + i % 4]);
  }
  return {a, b, c, d};
}

std::array<std::uint32_t, 5> mix(Sha1 /*hash*/, std::array<std::uint32_t, 5> state, Schedule w) {
  for (int i = 16; i < 80; ++i) w.push_back(std::rotl(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1));
  for (int i = 0; i < 80; ++i) {
    const auto [a, b, c, d, e] = state;
    const std::array functions = {(b & c) ^ (~b & d), b ^ c ^ d, (b & c) ^ (b & d) ^ (c & d), b ^ c ^ d};
    state = {std::rotl(a, 5) + functions[i / 20] + e + Sha1::kAddends[i / 20] + w[i], a, std::rotl(b, 30), c, d};
  }
  return state;
}

std::array<std::uint32_t, 8> mix(Sha256 /*hash*/, std::array<std::uint32_t, 8> state, Schedule w) {
  using std::rotr;
  for (int i = 16; i < 64; ++i) {
    w.push_back((rotr(w[i - 2], 17) ^ rotr(w[i - 2], 19) ^ w[i - 2] >> 10) + w[i - 7] +
                (rotr(w[i - 15], 7) ^ rotr(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 16]);
  }
  for (int i = 0; i < 64; ++i) {
    const auto [a, b, c, d, e, f, g, h] = state;
    const std::uint32_t first =
        h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + Sha256::kAddends[i] + w[i];
    const std::uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    state = {first + second, a, b, c, d + first, e, f, g};
  }
  return state;
}

template <class Hash>
Digest digest_with(ByteView message) {
  // How far byte `index` is shifted in a number of `size` bytes.
  const auto shift = [](std::size_t index, std::size_t size) {
    return 8 * (Hash::kBigEndian ? size - 1 - index : index);
  };
  Bytes padded(message.begin(), message.end());
  padded.push_back(std::byte{0x80});
  while (padded.size() % 64 != 56) padded.push_back({});
  for (std::size_t i = 0; i < 8; ++i) padded.push_back(static_cast<std::byte>(8 * message.size() >> shift(i, 8)));

  auto state = Hash::kStart;
  for (std::size_t offset = 0; offset < padded.size(); offset += 64) {
    Schedule block(16);
    for (std::size_t i = 0; i < 64; ++i) {
      block[i / 4] |= std::to_integer<std::uint32_t>(padded[offset + i]) << shift(i % 4, 4);
    }
    const auto mixed = mix(Hash(), state, block);
    for (std::size_t i = 0; i < state.size(); ++i) state[i] += mixed[i];
  }
  Digest digest;
  for (std::size_t i = 0; i < sizeof state; ++i) {
    digest.bytes[i] = static_cast<std::uint8_t>(state[i / 4] >> shift(i % 4, 4));
  }
  return digest;
}

}  // namespace

Digest digest(DigestKind kind, ByteView message) {
  if (kind == DigestKind::md5) return digest_with<Md5>(message);
  return kind == DigestKind::sha1 ? digest_with<Sha1>(message) : digest_with<Sha256>(message);
}

Bytes segment_digests(DigestKind kind, ByteView input, std::size_t segment_size) {
  Bytes joined;
  for (std::size_t offset = 0; offset < input.size(); offset += segment_size) {
    const Digest each = digest(kind, input.subspan(offset, std::min(segment_size, input.size() - offset)));
    for (std::size_t i = 0; i < digest_size(kind); ++i) joined.push_back(std::byte{each.bytes[i]});
  }
  return joined;
}

}  // namespace headrace::reference
