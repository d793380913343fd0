#include "store/disk/wire.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "kernels/host/blake3.hpp"

namespace headrace::store {

void Encoder::number(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<std::byte>(value | 0x80));
  bytes_.push_back(static_cast<std::byte>(value));
}

void Encoder::text(std::string_view value) {
  number(value.size());
  raw(bytes_of(value));
}

void Encoder::time(Timestamp value) {
  number(static_cast<std::uint64_t>(value.seconds));
  number(value.nanoseconds);
}

void Decoder::require(bool condition) const {
  if (!condition) fail(Errc::damaged, "{} is malformed", what_);
}

ByteView Decoder::raw(std::uint64_t size) {
  require(size <= rest_.size());
  return std::exchange(rest_, rest_.subspan(size)).first(size);
}

std::uint64_t Decoder::number(std::uint64_t most) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const std::uint64_t byte = fixed<std::uint8_t>();
    require(shift < 63 || byte <= 1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  require(value <= most);
  return value;
}

std::string Decoder::text() {
  const ByteView bytes = raw(number());
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Timestamp Decoder::time() {
  const auto seconds = static_cast<std::int64_t>(number());
  return {seconds, static_cast<std::uint32_t>(number(999'999'999))};
}

Bytes seal(std::string_view magic, ByteView body) {
  Encoder sealed;
  sealed.raw(bytes_of(magic));
  sealed.raw(body);
  sealed.fixed(blake3::hash(sealed.bytes()));
  return sealed.take();
}

Bytes unseal(std::string_view magic, ByteView sealed, std::string_view path) {
  if (sealed.size() < magic.size() + sizeof(Digest)) fail(Errc::damaged, "{} is too short", path);
  const ByteView covered = sealed.first(sealed.size() - sizeof(Digest));
  if (std::memcmp(covered.data(), magic.data(), magic.size()) != 0 ||
      blake3::hash(covered) != load<Digest>(covered.data() + covered.size())) {
    fail(Errc::damaged, "{} fails its checksum", path);
  }
  return {covered.begin() + static_cast<std::ptrdiff_t>(magic.size()), covered.end()};
}

Bytes make_footer(std::string_view magic, ByteView body) {
  Encoder footer;
  footer.raw(seal(magic, body));
  footer.fixed(static_cast<std::uint32_t>(footer.bytes().size()));
  return footer.take();
}

Footer read_footer(const Disk::Input& input, std::string_view magic, std::string_view path) {
  std::uint32_t size = 0;
  if (input.size() < sizeof size) fail(Errc::damaged, "{} is too short", path);
  const std::uint64_t end = input.size() - sizeof size;
  input.read(end, std::as_writable_bytes(std::span(&size, 1)));
  if (size > std::min(end, 256 * kMiB)) fail(Errc::damaged, "{} is cut short, or its end is damaged", path);
  Bytes sealed(size);
  input.read(end - size, sealed);
  return {unseal(magic, sealed, path), end - size};
}

bool is_hex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == std::string_view::npos; }

}  // namespace headrace::store
