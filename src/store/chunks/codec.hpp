#pragma once

#include <cstdint>
#include <memory>

#include "base/bytes.hpp"
#include "base/sizes.hpp"
#include "kernels/planes.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace headrace::store {

// No chunk is larger, raw or stored.
inline constexpr std::uint32_t kLargestChunk = 16 * kMiB;

enum class Codec : std::uint8_t {
  raw = 0,
  zstd = 1,
  planes = 2,
  delta = 3,  // Planes of the XOR with another chunk, its base. A copy in any other codec is called whole.
};

constexpr Codec codec_of(planes::Coding coding) {
  return coding == planes::Coding::raw ? Codec::raw : coding == planes::Coding::alone ? Codec::planes : Codec::delta;
}

// One thread at a time may use either of these.
class Compressor {
 public:
  Compressor();

  // Writes the smallest encoding at `out`, which has room for the raw bytes.
  std::pair<Codec, std::size_t> encode(ByteView chunk, std::byte* out);

 private:
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
};

class Decompressor {
 public:
  Decompressor();

  // For a delta, `chunk` holds the base at first. False unless `stored` decodes to exactly fill it. Throws
  // Errc::unsupported at a codec of a later version.
  [[nodiscard]] bool decode(Codec codec, ByteView stored, std::span<std::byte> chunk);

 private:
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context_;
};

}  // namespace headrace::store
