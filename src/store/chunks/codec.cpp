#include "store/chunks/codec.hpp"

#include <algorithm>
#include <new>

#include <zstd.h>

#include "base/error.hpp"
#include "kernels/host/planes.hpp"

namespace headrace::store {

Compressor::Compressor() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 3);
}

std::pair<Codec, std::size_t> Compressor::encode(ByteView chunk, std::byte* out) {
  const std::size_t size = ZSTD_compress2(context_.get(), out, chunk.size(), chunk.data(), chunk.size());
  if (ZSTD_isError(size) == 0 && size < chunk.size()) return {Codec::zstd, size};
  std::copy(chunk.begin(), chunk.end(), out);
  return {Codec::raw, chunk.size()};
}

Decompressor::Decompressor() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
}

bool Decompressor::decode(Codec codec, ByteView stored, std::span<std::byte> chunk) {
  switch (codec) {
    case Codec::raw:
      if (stored.size() != chunk.size()) return false;
      std::copy(stored.begin(), stored.end(), chunk.begin());
      return true;
    case Codec::zstd:
      return ZSTD_decompressDCtx(context_.get(), chunk.data(), chunk.size(), stored.data(), stored.size()) ==
             chunk.size();
    case Codec::planes:
      return planes::decode(stored, nullptr, chunk);
    case Codec::delta:
      return planes::decode(stored, chunk.data(), chunk);
  }
  fail(Errc::unsupported, "a chunk uses codec {}, which this Headrace lacks; upgrade Headrace",
       static_cast<int>(codec));
}

}  // namespace headrace::store
