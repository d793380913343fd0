#include "formats/formats.hpp"

#include <algorithm>
#include <set>

#include "formats/npy.hpp"
#include "formats/npz.hpp"
#include "formats/reader.hpp"
#include "formats/safetensors.hpp"
#include "formats/torch.hpp"
#include "formats/zip.hpp"

namespace headrace::formats {
namespace {

std::vector<TypedRange> declared_ranges(Reader& reader) {
  const std::string_view head = reader.view(0, std::min(reader.size(), kSmallRead));
  // First, because the length of its header may happen to spell a zip's signature.
  if (begins_safetensors(head, reader.size())) return safetensors_ranges(reader);
  if (begins_npy(head)) return npy_ranges(reader, {0, reader.size()});
  // Going by the first member spares all other zip files a reading of their directory.
  const std::string_view member = first_zip_member(head);
  if (is_npz_member(member)) return npz_ranges(reader);
  if (is_first_torch_member(member)) return torch_ranges(reader);
  return {};
}

// The contract is enforced here, so that it rests on no one parser.
std::vector<TypedRange> checked(std::vector<TypedRange> ranges, std::uint64_t file_size) {
  std::sort(ranges.begin(), ranges.end(), [](const TypedRange& a, const TypedRange& b) { return a.offset < b.offset; });
  std::set<std::string_view> names;
  std::uint64_t end = 0;
  for (const TypedRange& range : ranges) {
    require(range.offset <= file_size && range.size <= file_size - range.offset);
    require(range.size % range.width == 0 && names.insert(range.name).second);
    if (range.size == 0) continue;
    require(range.offset >= end);
    end = range.offset + range.size;
  }
  std::erase_if(ranges, [](const TypedRange& range) { return range.size == 0; });
  return ranges;
}

}  // namespace

std::vector<TypedRange> find_typed_ranges(const Source& source) {
  try {
    Reader reader(source);
    return checked(declared_ranges(reader), source.size);
  } catch (const Malformed&) {
    return {};
  }
}

}  // namespace headrace::formats
