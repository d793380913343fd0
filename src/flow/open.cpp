// Arrays that begin outside the engine.

#include <algorithm>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "flow/graph/node.hpp"
#include "flow/runtime.hpp"
#include "formats/dtype.hpp"
#include "formats/npy.hpp"
#include "formats/safetensors.hpp"

namespace headrace::flow {
namespace {

class InputFile {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for its other end before it could be refused.
  InputFile(std::shared_ptr<Runtime> runtime, const std::filesystem::path& path)
      : runtime_(std::move(runtime)),
        file_(std::make_shared<PosixFile>(PosixFile::open(path, O_RDONLY | O_NONBLOCK))),
        status_(file_->status()) {
    if (!S_ISREG(status_.st_mode)) fail(Errc::invalid_argument, "open {}: it is not an ordinary file", path.string());
  }

  [[nodiscard]] const std::string& path() const { return file_->path(); }
  [[nodiscard]] formats::Source source() const {
    return {static_cast<std::uint64_t>(status_.st_size),
            [this](std::uint64_t offset, std::span<std::byte> into) { file_->read_at(offset, into); }};
  }

  [[nodiscard]] Array array(DType type, const Shape& shape, std::uint64_t offset, bool big_endian = false) const {
    const std::string action = "open " + path();
    const Array checked = make_array(action.c_str(), runtime_, type, shape, {}, Constant{});
    const std::uint64_t size = status_.st_size;
    if (offset > size || checked.node()->bytes() > size - offset) {
      fail(Errc::truncated, "{}: it has {} bytes, too few for {} at offset {}", action, size, describe(checked),
           offset);
    }
    const FileLayout layout{offset, pad(shape), size_of(type), big_endian ? formats::number_width(type) : 0};
    return make_array(action.c_str(), runtime_, type, shape, {},
                      Source{make_file_endpoint({file_, layout, FileVersion::of(status_)})});
  }

  [[nodiscard]] Array array(const formats::NpyLayout& layout) const {
    if (!layout.type)
      fail(Errc::unsupported, "open {}: its elements, {}, are not of a type that Headrace knows", path(), layout.descr);
    if (!layout.fortran_order) return array(*layout.type, layout.shape, layout.data_offset, layout.big_endian);
    return array(*layout.type, {layout.shape.rbegin(), layout.shape.rend()}, layout.data_offset, layout.big_endian)
        .transpose();
  }

  [[nodiscard]] Array array(const formats::StoredTensor& tensor) const {
    if (!tensor.type)
      fail(Errc::unsupported, "open {}: '{}' is not of a type that Headrace knows", path(), tensor.name);
    return array(*tensor.type, tensor.shape, tensor.data.offset);
  }

 private:
  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<PosixFile> file_;
  struct stat status_;
};

std::string list_names(const std::vector<formats::StoredTensor>& tensors) {
  constexpr std::size_t kShown = 5;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(tensors.size(), kShown); ++i)
    names.push_back(fmt::format("'{}'", tensors[i].name));
  if (tensors.size() > kShown) names.push_back(fmt::format("and {} more", tensors.size() - kShown));
  return names.empty() ? "no tensors" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

Array Engine::open(const std::filesystem::path& path) const {
  const InputFile file(runtime_, path);
  if (const auto layout = formats::parse_npy(file.source(), formats::Data::may_be_short)) return file.array(*layout);
  const auto tensors = formats::parse_safetensors(file.source());
  if (!tensors) fail(Errc::invalid_argument, "open {}: it is not a whole .npy or safetensors file", file.path());
  if (tensors->size() != 1)
    fail(Errc::invalid_argument, "open {}: name a tensor; it has {}", file.path(), list_names(*tensors));
  return file.array(tensors->front());
}

Array Engine::open(const std::filesystem::path& safetensors, std::string_view tensor) const {
  const InputFile file(runtime_, safetensors);
  const auto tensors = formats::parse_safetensors(file.source());
  if (!tensors) fail(Errc::invalid_argument, "open {}: it is not a whole safetensors file", file.path());
  for (const formats::StoredTensor& each : *tensors) {
    if (each.name == tensor) return file.array(each);
  }
  fail(Errc::not_found, "open {}: there is no '{}'; it has {}", file.path(), tensor, list_names(*tensors));
}

Array Engine::open_raw(const std::filesystem::path& path, DType type, const Shape& shape, std::uint64_t offset) const {
  return InputFile(runtime_, path).array(type, shape, offset);
}

Array Engine::view(const ConstArray& memory, std::shared_ptr<const void> owner) const {
  Array checked = make_array("view", runtime_, memory.type, memory.shape, {}, Constant{});
  if (checked.node()->bytes() == 0) return checked;
  const std::size_t rank = memory.shape.size();
  const Extent extent = checked.node()->extent;
  const std::int64_t element_size = size_of(memory.type);
  if (!memory.strides.empty() && memory.strides.size() != rank) {
    fail(Errc::invalid_argument, "view {}: it has {} strides", describe(checked), memory.strides.size());
  }
  std::array<std::int64_t, kRank> strides{};
  MemoryLayout layout{.memory = memory.data, .element_size = size_of(memory.type)};
  double reach = element_size;
  for (std::size_t axis = kRank - rank; axis < kRank; ++axis) {
    if (extent[axis] == 1) continue;
    const std::int64_t stride = memory.strides.empty() ? strides_of(extent)[axis] : memory.strides[axis + rank - kRank];
    reach += std::abs(static_cast<double>(stride)) * (extent[axis] - 1) * element_size;
    if (reach > memory.data.size()) break;
    strides[axis] = stride * element_size;
    if (stride < 0) layout.first -= strides[axis] * (extent[axis] - 1);
  }
  if (memory.data.data() == nullptr || reach > memory.data.size()) {
    fail(Errc::invalid_argument, "view {}: its elements reach outside the {} bytes given", describe(checked),
         memory.data.size());
  }

  // It is read in the order in which it lies, and transposed on the device.
  std::array<std::uint8_t, kRank> order{0, 1, 2};
  const auto weight = [&](std::size_t axis) { return strides[axis] == 0 ? INT64_MAX : std::abs(strides[axis]); };
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return weight(a) > weight(b); });
  Shape lying(kRank);
  std::array<std::uint8_t, kRank> from{};
  for (std::size_t axis = 0; axis < kRank; ++axis) {
    lying[axis] = extent[order[axis]];
    layout.strides[axis] = strides[order[axis]];
    from[order[axis]] = axis;
  }
  const Source source{runtime_->reach("view", layout, pad(lying), std::move(owner))};
  return rearrange(make_array("view", runtime_, memory.type, lying, {}, source), from, rank);
}

}  // namespace headrace::flow
