#include "store/state/layout.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "device/backend.hpp"
#include "formats/dtype.hpp"
#include "store/tree/entry.hpp"

namespace headrace::store {
namespace {

constexpr std::size_t kLongestName = 65536;

std::uint64_t magnitude(std::int64_t stride) {
  return stride < 0 ? 0 - static_cast<std::uint64_t>(stride) : static_cast<std::uint64_t>(stride);
}

bool is_utf8(const std::string& text) {
  if (std::all_of(text.begin(), text.end(), [](char byte) { return (byte & 0x80) == 0; })) return true;
  const nlohmann::json json = text;
  return nlohmann::json::parse(json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) == json;
}

// From the first byte of the lowest element to the last of the highest, or nothing where that overflows.
std::optional<std::uint64_t> extent_of(const Shape& shape, const std::vector<std::int64_t>& strides, DType type) {
  std::uint64_t elements = 1;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    std::uint64_t reach = 0;
    if (__builtin_mul_overflow(shape[d] - 1, magnitude(strides[d]), &reach) ||
        __builtin_add_overflow(elements, reach, &elements)) {
      return std::nullopt;
    }
  }
  return formats::byte_size(size_of(type), {elements});
}

}  // namespace

std::optional<std::string> fault_in(const ConstArray& array, const Device& device) {
  const std::size_t rank = array.shape.size();
  if (array.type > formats::kLastDType) return "its type is not a DType";
  if (rank > formats::kMostDimensions) return fmt::format("it has more than {} dimensions", formats::kMostDimensions);
  for (const std::size_t size : {array.strides.size(), array.offset.size(), array.whole_shape.size()}) {
    if (size != 0 && size != rank) {
      return fmt::format("its strides, offset and whole shape must each be empty or {} long", rank);
    }
  }
  const std::optional<std::uint64_t> size = formats::byte_size(size_of(array.type), array.shape);
  if (!size || !formats::byte_size(size_of(array.type), array.whole_shape)) return "it is larger than 2^63 bytes";
  if (array.strides.empty() && *size != array.data.size()) {
    return fmt::format("{} of {} takes {} bytes, but its span has {}", formats::format_shape(array.shape),
                       to_string(array.type), *size, array.data.size());
  }
  if (*size == 0) return std::nullopt;
  if (!array.strides.empty() &&
      extent_of(array.shape, array.strides, array.type).value_or(UINT64_MAX) > array.data.size()) {
    return fmt::format("its strides reach past its span of {} bytes", array.data.size());
  }
  if (array.data.data() == nullptr) return "its address is null";
  if (array.data.memory() == Memory::device && !device.backend().may_hold(array.data)) {
    return fmt::format("its span does not lie within memory of {}", device.name());
  }
  return std::nullopt;
}

void require_savable(const ConstArray& array, const Device& device) {
  const std::string& name = array.name;
  if (name.empty() || name == kValuesName || name.size() > kLongestName || name.find('\0') != std::string::npos ||
      !is_utf8(name)) {
    fail(Errc::invalid_argument,
         "cannot save an array as '{}': a name is 1 to {} bytes of UTF-8 without NUL, and not {}", name.substr(0, 200),
         kLongestName, kValuesName);
  }
  if (const std::optional<std::string> fault = fault_in(array, device)) {
    fail(Errc::invalid_argument, "cannot save '{}': {}", name, *fault);
  }
  if (array.offset.empty() && array.whole_shape.empty()) return;
  if (!box_of(array).lies_within(array.whole_shape)) {
    fail(Errc::invalid_argument, "cannot save '{}': a box of {} at {} does not lie within a whole shape of {}", name,
         formats::format_shape(array.shape), formats::format_shape(box_of(array).offset),
         formats::format_shape(array.whole_shape));
  }
}

bool may_overlap_itself(const ConstArray& array) {
  if (std::find(array.shape.begin(), array.shape.end(), 0) != array.shape.end()) return false;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> by_stride;
  for (std::size_t d = 0; d < array.strides.size(); ++d) {
    if (array.shape[d] > 1) by_stride.emplace_back(magnitude(array.strides[d]), array.shape[d]);
  }
  std::sort(by_stride.begin(), by_stride.end());
  std::uint64_t extent = 1;
  for (const auto& [stride, length] : by_stride) {
    if (stride < extent) return true;
    extent += stride * (length - 1);
  }
  return false;
}

std::uint64_t packed_size(const ConstArray& array) {
  return formats::byte_size(size_of(array.type), array.shape).value();
}

kernels::View view_of(const ConstArray& array, const Box& shard, const Box& part) {
  const std::int64_t element = size_of(array.type);
  std::vector<kernels::Dimension> dimensions(array.shape.size());
  auto* corner = const_cast<std::byte*>(array.data.data());
  std::int64_t row_major = 1;
  for (std::size_t d = dimensions.size(); d-- > 0; row_major *= static_cast<std::int64_t>(array.shape[d])) {
    const std::int64_t stride = element * (array.strides.empty() || array.shape[d] == 1 ? row_major : array.strides[d]);
    const std::uint64_t index = part.offset[d] - (array.offset.empty() ? 0 : array.offset[d]);
    corner += magnitude(stride) * (stride < 0 ? array.shape[d] - 1 - index : index);
    const std::uint64_t begin = part.offset[d] - shard.offset[d];
    dimensions[d] = {shard.shape[d], begin, begin + part.shape[d], stride};
  }
  return {corner, array.data.memory(), size_of(array.type), dimensions};
}

}  // namespace headrace::store
