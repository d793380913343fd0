#include "formats/npy.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "formats/dtype.hpp"
#include "formats/literal.hpp"

namespace headrace::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Element {
  std::string_view code;
  std::uint32_t size;
  std::uint32_t width;
  std::optional<DType> type;
};

// A long double has 12 or 16 bytes, and gets the largest width that divides it.
constexpr std::array<Element, 20> kElements = {{
    {"b1", 1, 1, DType::boolean},   {"u1", 1, 1, DType::uint8},        {"i1", 1, 1, DType::int8},
    {"u2", 2, 2, DType::uint16},    {"i2", 2, 2, DType::int16},        {"u4", 4, 4, DType::uint32},
    {"i4", 4, 4, DType::int32},     {"u8", 8, 8, DType::uint64},       {"i8", 8, 8, DType::int64},
    {"f2", 2, 2, DType::float16},   {"f4", 4, 4, DType::float32},      {"f8", 8, 8, DType::float64},
    {"c8", 8, 4, DType::complex64}, {"c16", 16, 8, DType::complex128}, {"f12", 12, 4, std::nullopt},
    {"f16", 16, 8, std::nullopt},   {"c24", 24, 4, std::nullopt},      {"c32", 32, 8, std::nullopt},
    {"M8", 8, 8, std::nullopt},     {"m8", 8, 8, std::nullopt},
}};

const Element* find_element(std::string_view descr) {
  if (descr.find_first_of("<>|=") == 0) descr.remove_prefix(1);
  // Times end in their unit, as in "M8[ns]".
  if (descr.starts_with("M8[") || descr.starts_with("m8[")) descr = descr.substr(0, 2);
  const auto* found =
      std::find_if(kElements.begin(), kElements.end(), [&](const Element& each) { return each.code == descr; });
  return found == kElements.end() ? nullptr : found;
}

std::string descr_of(DType type) {
  for (const Element& element : kElements) {
    if (element.type == type) return fmt::format("{}{}", element.size == 1 ? '|' : '<', element.code);
  }
  return fmt::format("|V{}", size_of(type));
}

NpyLayout parse_dict(std::string_view text) {
  NpyLayout layout;
  Literals literals(text);
  std::set<std::string_view> keys;
  literals.expect("{");
  while (!literals.accept("}")) {
    const std::string_view key = literals.string();
    keys.insert(key);
    literals.expect(":");
    if (key == "descr") {
      layout.descr = literals.next_is("[") ? literals.list() : literals.string();
    } else if (key == "fortran_order") {
      layout.fortran_order = literals.boolean();
    } else {
      require(key == "shape");
      layout.shape = literals.shape();
    }
    require(literals.accept(",") || literals.next_is("}"));
  }
  require(keys.size() == 3 && literals.at_end());
  return layout;
}

NpyLayout read_layout(Reader& reader, Region file, Data data = Data::whole) {
  Cursor cursor(reader, file, kSmallRead);
  require(cursor.take(kMagic.size()) == kMagic);
  const auto version = cursor.fixed<std::uint16_t>();  // The minor one, in the high byte, is always 0.
  require(version >= 1 && version <= 3);
  const std::uint64_t length = version == 1 ? cursor.fixed<std::uint16_t>() : cursor.fixed<std::uint32_t>();
  require(length <= kLargestNpyHeader);

  NpyLayout layout = parse_dict(cursor.take(length));
  layout.big_endian = layout.descr.starts_with('>');
  layout.data_offset = cursor.rest().offset;
  if (const Element* element = find_element(layout.descr)) {
    const std::optional<std::uint64_t> size = byte_size(element->size, layout.shape);
    // More may follow: numpy.save can be called again on an open file.
    require(size && (*size <= cursor.rest().size || data == Data::may_be_short));
    layout.type = element->type;
    layout.width = element->width;
    layout.data_size = *size;
  }
  return layout;
}

}  // namespace

std::optional<NpyLayout> parse_npy(const Source& source, Data data) {
  try {
    Reader reader(source);
    return read_layout(reader, {0, source.size}, data);
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

bool begins_npy(std::string_view head) { return head.starts_with(kMagic); }

std::vector<TypedRange> npy_ranges(Reader& reader, Region file) {
  const NpyLayout layout = read_layout(reader, file);
  if (layout.width == 0) return {};
  return {{"", layout.width, layout.data_offset, layout.data_size}};
}

Bytes npy_header(DType type, const Shape& shape) {
  if (shape.size() > kMostDimensions) {
    fail(Errc::unsupported, "write an array of {} dimensions: NumPy allows {}", shape.size(), kMostDimensions);
  }
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", descr_of(type),
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // NumPy leaves room for the first length to grow to 21 digits, and then starts the data at a multiple of 64.
  constexpr std::size_t kBeforeText = kMagic.size() + 4;
  const std::size_t room = shape.empty() ? 0 : 21 - fmt::formatted_size("{}", shape.front());
  const std::size_t length = round_up(kBeforeText + text.size() + room + 2, 64) - kBeforeText;
  const std::string header = fmt::format("{}\1{}{}{}{:{}}\n", kMagic, '\0', static_cast<char>(length),
                                         static_cast<char>(length >> 8), text, length - 1);
  const ByteView bytes = bytes_of(header);
  return {bytes.begin(), bytes.end()};
}

}  // namespace headrace::formats
