#include "formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <istream>
#include <iterator>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "formats/dtype.hpp"

namespace headrace::formats {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadata = "__metadata__";

// By DType.
constexpr std::array<std::string_view, static_cast<std::size_t>(kLastDType) + 1> kCodes = {
    "BOOL", "U8",  "I8",  "U16", "I16", "U32",     "I32",         "U64",     "I64",         "F16",
    "BF16", "F32", "F64", "C64", "",    "F8_E4M3", "F8_E4M3FNUZ", "F8_E5M2", "F8_E5M2FNUZ", "F8_E8M0"};

std::optional<DType> type_of(std::string_view code) {
  const auto* found = std::find(kCodes.begin(), kCodes.end(), code);
  if (code.empty() || found == kCodes.end()) return std::nullopt;
  return static_cast<DType>(found - kCodes.begin());
}

// Lets the parser pull the header a piece at a time. It calls the buffer directly, so a failed read passes through.
class Pieces : public std::streambuf {
 public:
  explicit Pieces(Cursor cursor) : cursor_(cursor) {}

 private:
  int_type underflow() override {
    piece_ = cursor_.take(std::min(cursor_.rest().size, kLargeRead));
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return piece_.empty() ? traits_type::eof() : traits_type::to_int_type(piece_.front());
  }

  Cursor cursor_;
  std::string piece_;
};

// Takes the parser's events, since a tree of a large header would need many times its size.
class Header final : public Json::json_sax_t {
 public:
  using Listener = std::function<void(StoredTensor)>;

  Header(Region data, const Listener& found) : data_(data), found_(found) {}

  bool null() override { return is_ignored(); }
  bool boolean(bool) override { return is_ignored(); }
  bool number_integer(std::int64_t) override { return is_ignored(); }
  bool number_float(double, const std::string&) override { return is_ignored(); }
  bool binary(Json::binary_t&) override { return false; }
  bool parse_error(std::size_t, const std::string&, const Json::exception&) override { return false; }

  bool number_unsigned(std::uint64_t value) override {
    if (is_ignored()) return true;
    if (depth_ != kInList) return false;
    list()->push_back(value);
    return list()->size() <= kMostDimensions;
  }

  bool string(std::string& value) override {
    if (is_ignored()) return true;
    tensor_.code = value;
    return depth_ == kInTensor && tensor_.field == "dtype";
  }

  bool key(std::string& value) override {
    if (depth_ == kInFile) tensor_ = {.name = value};
    if (depth_ == kInTensor) tensor_.field = value;
    return true;
  }

  bool start_object(std::size_t) override { return (depth_ < kInTensor || is_ignored()) && ++depth_ <= kDeepestJson; }

  bool end_object() override {
    if (--depth_ == kInFile && tensor_.name != kMetadata) add_tensor();
    return true;
  }

  bool start_array(std::size_t) override {
    if (!is_ignored()) {
      if (depth_ != kInTensor || tensor_.field == "dtype" || list()) return false;
      list().emplace();
    }
    return ++depth_ <= kDeepestJson;
  }

  bool end_array() override {
    --depth_;
    return true;
  }

 private:
  static constexpr std::size_t kInFile = 1;
  static constexpr std::size_t kInTensor = 2;
  static constexpr std::size_t kInList = 3;

  struct Tensor {
    std::string name;
    std::string field;  // The one being read.
    std::string code;
    std::optional<Shape> shape;
    std::optional<Shape> offsets;
  };

  bool is_ignored() const {
    const std::string_view field = tensor_.field;
    return tensor_.name == kMetadata ||
           (depth_ >= kInTensor && field != "dtype" && field != "shape" && field != "data_offsets");
  }

  std::optional<Shape>& list() { return tensor_.field == "shape" ? tensor_.shape : tensor_.offsets; }

  void add_tensor() {
    require(count_++ < kMostArrays);
    require(!tensor_.code.empty() && tensor_.shape && tensor_.offsets && tensor_.offsets->size() == 2);
    const std::uint64_t begin = tensor_.offsets->front();
    const std::uint64_t end = tensor_.offsets->back();
    require(begin <= end && end <= data_.size);
    const std::optional<DType> type = type_of(tensor_.code);
    if (type) require(byte_size(size_of(*type), *tensor_.shape) == end - begin);
    found_({tensor_.name, type, *tensor_.shape, {data_.offset + begin, end - begin}});
  }

  Region data_;
  const Listener& found_;
  std::size_t depth_ = 0;
  std::size_t count_ = 0;
  Tensor tensor_;
};

void read_header(Reader& reader, const Header::Listener& found) {
  Cursor file(reader, {0, reader.size()}, kLargeRead);
  Pieces pieces(file.split(file.fixed<std::uint64_t>()));
  std::istream stream(&pieces);
  Header header(file.rest(), found);
  require(Json::sax_parse(stream, &header));
}

}  // namespace

bool begins_safetensors(std::string_view head, std::uint64_t file_size) {
  const std::size_t first = head.find_first_not_of(" \t\r\n", 8);
  return first != std::string_view::npos && head[first] == '{' &&
         load<std::uint64_t>(head.data()) <= std::min(kLargestSafetensorsHeader, file_size - 8);
}

std::vector<TypedRange> safetensors_ranges(Reader& reader) {
  std::vector<TypedRange> ranges;
  read_header(reader, [&](StoredTensor tensor) {
    ranges.push_back(
        {std::move(tensor.name), tensor.type ? number_width(*tensor.type) : 1, tensor.data.offset, tensor.data.size});
  });
  return ranges;
}

std::optional<std::vector<StoredTensor>> parse_safetensors(const Source& source) {
  try {
    Reader reader(source);
    require(begins_safetensors(reader.view(0, std::min(source.size, kSmallRead)), source.size));
    std::vector<StoredTensor> tensors;
    read_header(reader, [&](StoredTensor tensor) { tensors.push_back(std::move(tensor)); });
    return tensors;
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

bool safetensors_has(DType type) { return type <= kLastDType && !kCodes[static_cast<std::size_t>(type)].empty(); }

Bytes safetensors_header(std::span<const NamedShape> tensors) {
  std::string text = fmt::format(R"({{"{}":{{"format":"pt"}})", kMetadata);
  std::set<std::string_view> names;
  std::uint64_t offset = 0;
  for (const auto& [name, type, shape] : tensors) {
    if (!safetensors_has(type)) fail(Errc::unsupported, "write '{}': safetensors has no {}", name, to_string(type));
    if (name == kMetadata) fail(Errc::unsupported, "write '{}': safetensors reserves that name", name);
    if (!names.insert(name).second) fail(Errc::invalid_argument, "write '{}': two tensors have that name", name);
    const std::optional<std::uint64_t> size = byte_size(size_of(type), shape);
    if (!size || *size > INT64_MAX - offset)
      fail(Errc::invalid_argument, "write '{}': the file would pass 8 EiB", name);
    fmt::format_to(std::back_inserter(text), R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                   Json(name).dump(-1, ' ', false, Json::error_handler_t::replace),
                   kCodes[static_cast<std::size_t>(type)], fmt::join(shape, ","), offset, offset + *size);
    if (text.size() >= kLargestSafetensorsHeader) {
      fail(Errc::unsupported, "write {} tensors: their header passes the {} MB that safetensors allows", tensors.size(),
           kLargestSafetensorsHeader / 1'000'000);
    }
    offset += *size;
  }
  text += '}';
  const std::uint64_t length = round_up(text.size(), 8);
  Bytes header(sizeof length + length, std::byte{' '});
  std::memcpy(header.data(), &length, sizeof length);
  std::memcpy(header.data() + sizeof length, text.data(), text.size());
  return header;
}

}  // namespace headrace::formats
