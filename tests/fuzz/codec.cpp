// Stored chunks. Each buffer has its exact size, so that AddressSanitizer sees any step outside it.

#include "store/chunks/codec.hpp"

#include <hwy/targets.h>

#include "fuzz/harness.hpp"
#include "kernels/host/planes.hpp"
#include "kernels/reference/planes.hpp"

namespace headrace::fuzz {
namespace {

using store::Codec;

void check_round_trip(ByteView chunk, std::uint32_t width, const std::byte* base) {
  Bytes stored(chunk.size());
  const planes::Encoded encoded = planes::encode(chunk, width, base, stored.data());
  if (encoded.coding == planes::Coding::raw) return;
  Bytes again(chunk.size());
  check(planes::decode(ByteView(stored).first(encoded.size), encoded.coding == planes::Coding::delta ? base : nullptr,
                       again) &&
            text_of(again) == text_of(chunk),
        "what decodes can be encoded again");
}

void use_instruction_set(std::uint8_t choice) {
  static const auto kAll = hwy::SupportedAndGeneratedTargets();
  hwy::SetSupportedTargetsForTest(kAll[choice % kAll.size()]);
}

// The input is the instruction set, the codec, the chunk's size less one, and the stored bytes.
bool decode_chunk(ByteView input) {
  Choices choices(input);
  use_instruction_set(choices.next<std::uint8_t>());
  const auto codec = choices.next<Codec>();
  const Bytes base = skewed_bytes(choices.next<std::uint16_t>() + 1);
  const ByteView stored = choices.rest();
  Bytes chunk = base;
  static store::Decompressor decompressor;
  const bool decoded = decompressor.decode(codec, stored, chunk);
  if (codec != Codec::planes && codec != Codec::delta) return decoded;

  // The fast decoder leaves some damage for the hash to find, so it takes more than the reference does.
  const bool is_delta = codec == Codec::delta;
  const std::optional<Bytes> expected = reference::decode_planes(stored, chunk.size(), is_delta ? base : ByteView());
  check(!expected || (decoded && text_of(chunk) == text_of(*expected)), "the decoder agrees with its reference");
  if (decoded) check_round_trip(chunk, std::to_integer<std::uint32_t>(stored[0]), is_delta ? base.data() : nullptr);
  return decoded;
}

Bytes seed(Codec codec, std::size_t size, ByteView stored) {
  Bytes input;
  append_choices(input, std::uint8_t{0}, codec, static_cast<std::uint16_t>(size - 1));
  append(input, stored);
  return input;
}

Seeds chunk_seeds() {
  Seeds seeds;
  for (const std::uint32_t width : {1, 2, 4, 8}) {
    const Bytes base = skewed_bytes(777 * width);
    Bytes chunk = base;
    for (std::size_t at = 0; at < chunk.size(); at += 40) chunk[at] ^= std::byte{1};
    Bytes stored(chunk.size());
    for (const std::byte* from : {base.data(), static_cast<const std::byte*>(nullptr)}) {
      const planes::Encoded encoded = planes::encode(chunk, width, from, stored.data());
      seeds.push_back(seed(store::codec_of(encoded.coding), chunk.size(), ByteView(stored).first(encoded.size)));
    }
  }
  for (const Bytes& chunk : {skewed_bytes(3), skewed_bytes(500)}) {
    Bytes stored(chunk.size());
    const auto [codec, size] = store::Compressor().encode(chunk, stored.data());
    seeds.push_back(seed(codec, chunk.size(), ByteView(stored).first(size)));
  }
  return seeds;
}

}  // namespace

Targets codec_targets() { return {{"codec", decode_chunk, chunk_seeds, {Errc::unsupported}}}; }

}  // namespace headrace::fuzz
