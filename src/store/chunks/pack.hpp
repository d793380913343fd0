#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/hashing.hpp"
#include "store/chunks/codec.hpp"
#include "store/disk/disk.hpp"

namespace headrace::store {

inline constexpr std::size_t kIdSize = 32;
inline constexpr std::size_t kMostChunksInPack = 1 << 16;

struct DigestHasher {
  std::size_t operator()(const Digest& digest) const { return load<std::size_t>(digest.bytes.data()); }
};

// One copy of a chunk within its pack.
struct Slot {
  Digest hash;
  std::uint32_t offset = 0;
  std::uint32_t stored_size = 0;
  std::uint32_t size = 0;
  std::uint16_t ordinal = 0;
  Codec codec = Codec::raw;
  std::uint8_t zero = 0;
  Digest base = {};  // Zeros, unless it is a delta.

  [[nodiscard]] bool is_delta() const { return codec == Codec::delta; }
};

struct PackTable {
  std::vector<Slot> slots;
  // The chunk hash proves the contents, but a codec may ignore some stored bits. These cover them, so that verify sees
  // a failing disk early.
  std::vector<std::uint32_t> stored_checks;
};

std::vector<std::uint32_t> stored_checks(std::span<const Slot> slots, const std::byte* pack_bytes);

// What follows the chunks.
Bytes encode_pack_footer(std::string_view id, const PackTable& table);
PackTable read_pack_table(const Disk::Input& input, std::string_view id, std::string_view path);

// A pack's file is ID, or ID.TOKEN once the gc that picked TOKEN has retired it.
struct PackName {
  static std::optional<PackName> parse(std::string_view file);
  [[nodiscard]] std::string path() const;
  [[nodiscard]] bool retired() const { return !retired_by.empty(); }

  std::string id;
  std::string retired_by;

  friend bool operator==(const PackName&, const PackName&) = default;
};

}  // namespace headrace::store
