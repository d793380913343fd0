#pragma once

#include <isa-l/crc64.h>

#include <algorithm>

#include "base/sizes.hpp"
#include "store/disk/layout.hpp"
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

// The checks depend on the file as well as on the place, so that a block which strays from another file is not sound.
class BlockChecker {
 public:
  explicit BlockChecker(std::string_view path) : seed_(crc(0, bytes_of(lasting_name(path)))) {}

  [[nodiscard]] bool is_sound(const std::byte* block, std::uint64_t number) const {
    return load<std::uint64_t>(block + kChecked) == crc(seed_ ^ number, {block, kChecked});
  }

  // For a block whose payload is in place.
  void close(std::byte* block, std::uint64_t number, std::uint64_t note) const {
    std::memcpy(block + kPayload, &note, sizeof note);
    const std::uint64_t check = crc(seed_ ^ number, {block, kChecked});
    std::memcpy(block + kChecked, &check, sizeof check);
  }

 private:
  static constexpr std::uint64_t kChecked = kParityBlock - sizeof(std::uint64_t);

  static std::uint64_t crc(std::uint64_t so_far, ByteView bytes) {
    return crc64_ecma_refl(so_far, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  }

  // The part of a path that no rename changes: an ID or a token, or a record's name with its version.
  static std::string_view lasting_name(std::string_view path) {
    const std::size_t start = path.rfind('/') + 1;
    const std::string_view name = path.substr(start);
    const bool is_record = std::find(kRecordCopies.begin(), kRecordCopies.end(), name) != kRecordCopies.end();
    return is_record ? path.substr(path.rfind('/', start - 2) + 1) : name.substr(0, name.find('.'));
  }

  std::uint64_t seed_;
};

}  // namespace headrace::store
