#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "store/chunks/index.hpp"

namespace headrace::store {

// One bit for each copy.
class CopySet {
 public:
  [[nodiscard]] bool contains(const Copy& copy) const {
    const auto bits = bits_.find(copy.pack->name.id);
    return bits != bits_.end() && copy.slot.ordinal < bits->second.size() && bits->second[copy.slot.ordinal];
  }

  // False if it was there already.
  bool insert(const Copy& copy) {
    std::vector<bool>& bits = bits_[copy.pack->name.id];
    if (bits.size() <= copy.slot.ordinal) bits.resize(std::max<std::size_t>(copy.pack->chunks, copy.slot.ordinal + 1));
    const bool fresh = !bits[copy.slot.ordinal];
    bits[copy.slot.ordinal] = true;
    return fresh;
  }

  std::unordered_map<std::string, std::vector<bool>> take() { return std::move(bits_); }

 private:
  std::unordered_map<std::string, std::vector<bool>> bits_;
};

}  // namespace headrace::store
