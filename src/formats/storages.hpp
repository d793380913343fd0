#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/pickle.hpp"

// What the pickle of a torch.save file says about its storages.
namespace headrace::formats {

// A level of Python's recursion, which by default stops at 1,000, makes up to two of these.
inline constexpr std::size_t kDeepestObject = 1 << 14;
// Of all names together. Each level on the way to a storage counts as a byte too.
inline constexpr std::uint64_t kMostNameBytes = 128 * kMiB;
// PyTorch's are decimal numbers.
inline constexpr std::size_t kLongestStorageKey = 64;

struct Storage {
  std::string key;
  // The keys and indices that lead to its first tensor, joined by dots. A name that is taken gets "#2", "#3" and so on.
  std::string name;
  std::uint32_t width = 1;
  // Nothing for a type of storage that we do not know.
  std::optional<std::uint64_t> size;
};

// Each that the root leads to, once, in the order they are met. Throws Malformed.
std::vector<Storage> find_storages(const Pickle& pickle);

}  // namespace headrace::formats
