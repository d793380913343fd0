#pragma once

#include <array>

// The folders and files of a store.
namespace headrace::store {

inline constexpr const char* kPacks = "packs";
inline constexpr const char* kIndex = "index";
inline constexpr const char* kSnapshots = "snapshots";
inline constexpr const char* kPublished = "published";
inline constexpr const char* kLeases = "leases";
inline constexpr const char* kRetired = "retired";
inline constexpr const char* kDamaged = "damaged";

inline constexpr std::array<const char*, 2> kRecordCopies = {"record", "twin"};

}  // namespace headrace::store
