#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "flow/lower/builder.hpp"

namespace headrace::flow {

// The tasks of a sort's passes. The columns of one pass share the order of each window.
class Sorter {
 public:
  explicit Sorter(Builder& builder) : builder_(builder) {}

  void expand(ItemId id);

 private:
  using Values = std::vector<ValueId>;  // By window.
  using Key = std::pair<const void*, ItemId>;

  [[nodiscard]] Stage stage_of_windows(ItemId id, const char* name) const;
  // A column's blocks, end to end.
  const Values& gather(ItemId id, ItemId column);
  const Values& order(ItemId id, ItemId keys);

  Builder& builder_;
  std::map<Key, Values> gathered_;
  std::map<Key, Values> orders_;
};

}  // namespace headrace::flow
