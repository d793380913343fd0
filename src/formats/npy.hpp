#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/reader.hpp"
#include "headrace/arrays.hpp"

// A .npy file is a magic, a version, the length of its header, the header as a Python dict, and one array's data.
namespace headrace::formats {

// By default NumPy itself reads no more than 10,000 bytes.
inline constexpr std::uint64_t kLargestNpyHeader = kMiB;

struct NpyLayout {
  // As in the header: "<f4", or the text of the list of a structured array's fields.
  std::string descr;
  // Whatever the byte order.
  std::optional<DType> type;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  std::uint64_t data_offset = 0;

  // As in TypedRange. Both are 0 unless the elements are numbers, booleans or times.
  std::uint32_t width = 0;
  std::uint64_t data_size = 0;
};

enum class Data { whole, may_be_short };

// Nothing for a file of another kind, or one that is malformed, or by default ends before `data_size` bytes of data.
std::optional<NpyLayout> parse_npy(const Source& source, Data data = Data::whole);

bool begins_npy(std::string_view head);
// One with the empty name, or none, for the .npy file that lies at `file`. Throws Malformed.
std::vector<TypedRange> npy_ranges(Reader& reader, Region file);

// All that precedes row-major data, as numpy.save writes it. Types that NumPy lacks become void of their size: "|V2".
Bytes npy_header(DType type, const Shape& shape);

}  // namespace headrace::formats
