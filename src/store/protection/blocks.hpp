#pragma once

#include <isa-l/crc64.h>

#include "base/sizes.hpp"
#include "store/protection/parity.hpp"

// The blocks of a file that has parity: a payload, a note and a check.
namespace headrace::store {

inline constexpr std::uint64_t kPayload = kParityBlock - 2 * sizeof(std::uint64_t);
inline constexpr std::uint64_t kBlocksAtOnce = 64;

// Even an empty file has one.
inline std::uint64_t blocks_with_contents(std::uint64_t size) {
  return std::max<std::uint64_t>(divide_up(size, kPayload), 1);
}
inline std::uint64_t count_rows(std::uint64_t size, Parity parity) {
  return divide_up(blocks_with_contents(size), parity.data);
}

// The size is not known while the contents stream out, so only their last block and those after it tell it.
inline std::uint64_t note_for(std::uint64_t block, std::uint64_t size) {
  return block + 1 < blocks_with_contents(size) ? 0 : size + 1;
}
inline std::uint64_t note_in(const std::byte* block) { return load<std::uint64_t>(block + kPayload); }

inline std::uint64_t check_of(const std::byte* block, std::uint64_t number) {
  return crc64_ecma_refl(number, reinterpret_cast<const unsigned char*>(block), kParityBlock - sizeof(std::uint64_t));
}

inline bool is_sound(const std::byte* block, std::uint64_t number) {
  return load<std::uint64_t>(block + kParityBlock - sizeof(std::uint64_t)) == check_of(block, number);
}

// For a block whose payload is in place.
inline void close_block(std::byte* block, std::uint64_t number, std::uint64_t note) {
  std::memcpy(block + kPayload, &note, sizeof note);
  const std::uint64_t check = check_of(block, number);
  std::memcpy(block + kParityBlock - sizeof check, &check, sizeof check);
}

}  // namespace headrace::store
