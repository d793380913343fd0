#pragma once

#include <cstdint>
#include <vector>

namespace headrace::bench {

struct KeyAndValue {
  bool operator<(const KeyAndValue& other) const { return key < other.key; }

  std::uint64_t key;
  std::uint64_t value;
};

// The faster by far of libstdc++'s parallel sorts.
void merge_sort_on_all_cores(std::vector<KeyAndValue>& pairs);

}  // namespace headrace::bench
