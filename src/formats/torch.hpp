#pragma once

#include <string_view>
#include <vector>

#include "formats/reader.hpp"

// A torch.save file is a zip file with the pickle PREFIX/data.pkl, and each storage's bytes in PREFIX/data/KEY.
namespace headrace::formats {

bool is_first_torch_member(std::string_view name);
// One for each storage. Where PyTorch itself wrote the file, no read is spent on any of them. Throws Malformed.
std::vector<TypedRange> torch_ranges(Reader& reader);

}  // namespace headrace::formats
