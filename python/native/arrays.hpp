#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <map>
#include <optional>
#include <vector>

#include <headrace/checkpoint.hpp>

namespace headrace::python {

// The arrays of one call. It keeps their memory alive, and must be destroyed with the GIL held.
class Arrays {
 public:
  // `type` overrides that of an array which travels as integers of its size. Gives the name of an earlier array that is
  // the very same memory, if there is one.
  std::optional<std::string> add(std::string name, const nanobind::ndarray<nanobind::ro>& array,
                                 const std::optional<std::string>& type);
  void add_copy(std::string name, const Capture& capture, std::size_t index);
  // Makes the last one a box.
  void place_last(Shape offset, Shape whole_shape);

  [[nodiscard]] const Array& last() const { return arrays_.at(arrays_.size() - 1); }
  // The one that holds the device arrays.
  [[nodiscard]] std::optional<int> gpu() const { return gpu_; }

  // Whether they may be written is for the caller to know.
  [[nodiscard]] const std::vector<Array>& writable() const { return arrays_; }
  [[nodiscard]] std::vector<ConstArray> readable() const { return {arrays_.begin(), arrays_.end()}; }
  // The bytes of the last one. Throws unless they are packed in row-major order.
  [[nodiscard]] Span packed() const;

 private:
  std::vector<Array> arrays_;
  std::vector<nanobind::ndarray<nanobind::ro>> owners_;
  std::multimap<const std::byte*, std::size_t> by_address_;
  std::optional<int> gpu_;
};

void bind_arrays(nanobind::module_& module);
void bind_flow(nanobind::module_& module);
void bind_store(nanobind::module_& module);
void bind_streams(nanobind::module_& module);

}  // namespace headrace::python
