#include "formats/reader.hpp"

#include <algorithm>

namespace headrace::formats {
namespace {

bool holds(Region outer, Region inner) {
  return inner.offset >= outer.offset && inner.size <= outer.size &&
         inner.offset - outer.offset <= outer.size - inner.size;
}

}  // namespace

std::string_view Reader::view(std::uint64_t offset, std::uint64_t size, std::uint64_t ahead) {
  require(holds({0, source_.size}, {offset, size}));
  if (size == 0) return {};
  if (!holds({window_offset_, window_.size()}, {offset, size})) {
    std::vector<char> window(std::clamp(ahead, size, source_.size - offset));
    source_.read(offset, std::as_writable_bytes(std::span(window)));
    window_ = std::move(window);
    window_offset_ = offset;
  }
  return {window_.data() + (offset - window_offset_), size};
}

Cursor::Cursor(Reader& reader, Region region, std::uint64_t ahead) : reader_(reader), rest_(region), ahead_(ahead) {
  require(holds({0, reader.size()}, region));
}

std::string_view Cursor::take(std::uint64_t size) {
  const Region before = rest_;
  skip(size);
  return reader_.view(before.offset, size, std::max(kSmallRead, std::min(ahead_, before.size)));
}

void Cursor::skip(std::uint64_t size) {
  require(size <= rest_.size);
  rest_ = {rest_.offset + size, rest_.size - size};
}

Cursor Cursor::split(std::uint64_t size) {
  const std::uint64_t offset = rest_.offset;
  skip(size);
  return {reader_, {offset, size}, ahead_};
}

}  // namespace headrace::formats
