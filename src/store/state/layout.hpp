#pragma once

#include <optional>
#include <string>

#include "headrace/arrays.hpp"
#include "kernels/moves.hpp"
#include "store/tree/sharding.hpp"

// Makes sense of the arrays that callers describe.
namespace headrace::store {

// What is wrong with the shape, the strides or the memory, if anything. The other functions take only sound arrays.
std::optional<std::string> fault_in(const ConstArray& array, const Device& device);
// Throws Errc::invalid_argument at that, at a name that cannot be saved, or at a box outside its array.
void require_savable(const ConstArray& array, const Device& device);
// Whether two elements may lie at one address.
bool may_overlap_itself(const ConstArray& array);

inline Box box_of(const ConstArray& array) {
  return {array.offset.empty() ? Shape(array.shape.size()) : array.offset, array.shape};
}

std::uint64_t packed_size(const ConstArray& array);

// Where the array's memory holds `part` of `shard`. Both boxes count from the start of the whole array.
kernels::View view_of(const ConstArray& array, const Box& shard, const Box& part);

}  // namespace headrace::store
