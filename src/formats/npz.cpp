#include "formats/npz.hpp"

#include "formats/npy.hpp"
#include "formats/zip.hpp"

namespace headrace::formats {
namespace {

constexpr std::string_view kSuffix = ".npy";

}  // namespace

bool is_npz_member(std::string_view name) { return name.ends_with(kSuffix); }

std::vector<TypedRange> npz_ranges(Reader& reader) {
  std::vector<TypedRange> ranges;
  for (const ZipMember& member : read_zip_directory(reader)) {
    if (!member.stored || !is_npz_member(member.name)) continue;
    for (TypedRange& range : npy_ranges(reader, locate(reader, member))) {
      range.name = member.name.substr(0, member.name.size() - kSuffix.size());
      ranges.push_back(std::move(range));
    }
  }
  return ranges;
}

}  // namespace headrace::formats
