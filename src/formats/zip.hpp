#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/reader.hpp"

// Finds the members of a zip or zip64 file. It inflates nothing and checks no CRC.
namespace headrace::formats {

inline constexpr std::uint64_t kLargestZipDirectory = 256 * kMiB;

struct ZipMember {
  std::string name;
  // Neither compressed nor encrypted.
  bool stored = false;
  // Whether a data descriptor follows the data.
  bool described = false;
  // As it lies in the file.
  std::uint64_t size = 0;
  // From its local header up to the next one, or to the directory.
  Region record;
};

// Its name, within `head`. Empty if this is not how a zip file begins.
std::string_view first_zip_member(std::string_view head);

// In the order of their records, which do not overlap. Throws Malformed.
std::vector<ZipMember> read_zip_directory(Reader& reader);

// Where its data lies. This costs a read, since the directory lacks the size of the local header. Throws Malformed.
Region locate(Reader& reader, const ZipMember& member);

}  // namespace headrace::formats
