#pragma once

#include <cstdint>

#include "headrace/flow_array.hpp"

// NumPy 2's rules for the types of results. All types here are arithmetic.
namespace headrace::flow {

DType promote(DType a, DType b);
// Of an operand of this type beside a number.
DType promote(DType type, const Number& number);
// That of a number on its own.
DType type_of(const Number& number);
// What functions such as sqrt give.
DType float_for(DType type);
// What sums give.
DType summed_type(DType type);

// False for an integer that is out of an integer type's range.
bool fits(const Number& number, DType type);
// Converted to the type, as a word of a Program.
std::uint64_t word_of(const Number& number, DType type);

}  // namespace headrace::flow
