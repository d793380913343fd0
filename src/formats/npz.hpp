#pragma once

#include <string_view>
#include <vector>

#include "formats/reader.hpp"

// A .npz file is a zip file of .npy files.
namespace headrace::formats {

bool is_npz_member(std::string_view name);
// Of the stored members, at up to one read each. Throws Malformed.
std::vector<TypedRange> npz_ranges(Reader& reader);

}  // namespace headrace::formats
