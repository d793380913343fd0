#include "arrays.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdlib>

namespace headrace::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

// By DLPack's codes.
std::optional<DType> type_of(nb::dlpack::dtype type) {
  static const std::map<int, std::string> kSized = {
      {0, "int"}, {1, "uint"}, {2, "float"}, {4, "bfloat"}, {5, "complex"}};
  static const std::map<int, DType> kOfOneByte = {{6, DType::boolean},          {10, DType::float8_e4m3fn},
                                                  {11, DType::float8_e4m3fnuz}, {12, DType::float8_e5m2},
                                                  {13, DType::float8_e5m2fnuz}, {14, DType::float8_e8m0fnu}};
  if (type.lanes != 1) return std::nullopt;
  if (kSized.contains(type.code)) return parse_dtype(kSized.at(type.code) + std::to_string(type.bits));
  return type.bits == 8 && kOfOneByte.contains(type.code) ? std::optional(kOfOneByte.at(type.code)) : std::nullopt;
}

[[noreturn]] void refuse(const std::string& reason) { throw nb::type_error(reason.c_str()); }

bool is_row_major(const Array& array) {
  std::int64_t expected = 1;
  for (std::size_t d = array.strides.size(); d-- > 0; expected *= static_cast<std::int64_t>(array.shape[d])) {
    if (array.shape[d] > 1 && array.strides[d] != expected) return false;
  }
  return true;
}

}  // namespace

std::optional<std::string> Arrays::add(std::string name, const nb::ndarray<nb::ro>& array,
                                       const std::optional<std::string>& type) {
  const int where = array.device_type();
  const bool on_gpu = where == nb::device::cuda::value || where == nb::device::cuda_managed::value;
  if (!on_gpu && where != nb::device::cpu::value && where != nb::device::cuda_host::value) {
    refuse("it is on a device that is neither the CPU nor a CUDA GPU; move it to one of those");
  }
  if (on_gpu && gpu_.value_or(array.device_id()) != array.device_id()) {
    refuse("it is on cuda:" + std::to_string(array.device_id()) + " while others are on cuda:" + std::to_string(*gpu_) +
           "; move it there or to the CPU, or give each GPU a snapshot of its own");
  }
  const std::optional<DType> known = type ? parse_dtype(*type) : type_of(array.dtype());
  if (!known || size_of(*known) != array.itemsize()) {
    refuse("its type is not supported; view it as integers of that size");
  }

  Array described{std::move(name), *known, {array.shape_ptr(), array.shape_ptr() + array.ndim()}, {}};
  if (array.size() > 0) {
    if (array.data() == nullptr) refuse("it has no memory of its own");
    described.strides.assign(array.stride_ptr(), array.stride_ptr() + array.ndim());
    std::uint64_t below = 0;
    std::uint64_t extent = 1;
    for (std::size_t d = 0; d < array.ndim(); ++d) {
      // CuPy divides a negative stride by the element's size as if it were unsigned. This undoes that, and changes no
      // other.
      const auto size = static_cast<std::int64_t>(array.itemsize());
      described.strides[d] = static_cast<std::int64_t>(described.strides[d] * array.itemsize()) / size;
      const std::uint64_t reach = (described.shape[d] - 1) * std::abs(described.strides[d]);
      extent += reach;
      if (described.strides[d] < 0) below += reach;
    }
    auto* const first = static_cast<std::byte*>(const_cast<void*>(array.data()));
    described.data = {first - below * array.itemsize(), extent * array.itemsize(),
                      on_gpu ? Memory::device : Memory::host};
    if (is_row_major(described)) described.strides.clear();
  }
  if (on_gpu) gpu_ = array.device_id();
  owners_.push_back(array);
  const Array& added = arrays_.emplace_back(std::move(described));
  if (added.data.empty()) return std::nullopt;
  for (auto [same, end] = by_address_.equal_range(added.data.data()); same != end; ++same) {
    const Array& other = arrays_[same->second];
    if (other.type == added.type && other.shape == added.shape && other.strides == added.strides) return other.name;
  }
  by_address_.emplace(added.data.data(), arrays_.size() - 1);
  return std::nullopt;
}

void Arrays::add_copy(std::string name, const Capture& capture, std::size_t index) {
  const ConstArray& copy = capture.arrays().at(index);
  arrays_.push_back({std::move(name),
                     copy.type,
                     copy.shape,
                     {const_cast<std::byte*>(copy.data.data()), copy.data.size(), copy.data.memory()}});
}

void Arrays::place_last(Shape offset, Shape whole_shape) {
  Array& array = arrays_.at(arrays_.size() - 1);
  array.offset = std::move(offset);
  array.whole_shape = std::move(whole_shape);
}

Span Arrays::packed() const {
  if (!last().strides.empty()) {
    throw Error(Errc::invalid_argument, "the array is not contiguous; pass a contiguous copy");
  }
  return last().data;
}

void bind_arrays(nb::module_& module) {
  nb::class_<Arrays>(module, "Arrays")
      .def(nb::init<>())
      .def("add", &Arrays::add, "name"_a, "array"_a.noconvert(), "dtype"_a = nb::none())
      .def("add_copy", &Arrays::add_copy)
      .def("place_last", &Arrays::place_last)
      .def_prop_ro("last_dtype", [](const Arrays& arrays) { return to_string(arrays.last().type); })
      .def_prop_ro("last_shape", [](const Arrays& arrays) { return arrays.last().shape; })
      .def_prop_ro("last_strides", [](const Arrays& arrays) { return arrays.last().strides; })
      .def_prop_ro("gpu", &Arrays::gpu);
}

}  // namespace headrace::python
