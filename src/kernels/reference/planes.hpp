#pragma once

#include <optional>

#include "base/bytes.hpp"
#include "kernels/planes.hpp"

// The planes codec, a symbol at a time. An empty base is none.
namespace headrace::reference {

struct CodedChunk {
  planes::Coding coding;
  Bytes bytes;

  friend bool operator==(const CodedChunk&, const CodedChunk&) = default;
};

CodedChunk encode_planes(ByteView chunk, std::uint32_t width, ByteView base = {});
// Nothing at any departure from the format.
std::optional<Bytes> decode_planes(ByteView stored, std::size_t size, ByteView base = {});

}  // namespace headrace::reference
