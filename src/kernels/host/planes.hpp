#pragma once

#include <span>

#include "base/bytes.hpp"
#include "kernels/host/lookahead.hpp"
#include "kernels/planes.hpp"

// The planes codec on host memory and the calling thread. A base is null, or as long as the chunk.
namespace headrace::planes {

// The chunk is 1 to kLargest bytes, and a multiple of the width. `out` has room for as many. `next` is what the
// caller will need afterwards.
Encoded encode(ByteView chunk, std::uint32_t width, const std::byte* base, std::byte* out, Lookahead next = {});

// The base may be the chunk itself. Any input is safe, but damage may also go unnoticed and give wrong bytes: only the
// chunk's hash can tell.
[[nodiscard]] bool decode(ByteView stored, const std::byte* base, std::span<std::byte> chunk);

}  // namespace headrace::planes
