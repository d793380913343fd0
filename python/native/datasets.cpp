// Sparse matrices and pairs.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <headrace/flow_pairs.hpp>
#include <headrace/flow_sparse.hpp>

#include "arrays.hpp"
#include "flow.hpp"

namespace headrace::python {
namespace {

namespace nb = nanobind;
using flow::Columns;
using flow::Pairs;
using flow::SparseMatrix;

// Python has the keys and the values in one list, which is not empty.
Columns as_columns(const std::vector<Lazy>& all) { return {all.at(0), {all.begin() + 1, all.end()}}; }

std::vector<Lazy> as_list(Columns columns) {
  columns.values.insert(columns.values.begin(), columns.keys);
  return std::move(columns.values);
}

void bind_sparse(nb::module_& module) {
  // The arrays are the rows or their offsets, the columns, and the values.
  const auto make = [](const EngineHandle& handle, const Shape& shape, const nb::object& batch, bool compressed) {
    const std::vector<ConstArray> arrays = nb::cast<const Arrays&>(batch).readable();
    const std::shared_ptr<nb::object> owner = share(batch);
    const nb::gil_scoped_release without_gil;
    return compressed ? SparseMatrix::from_rows(*handle.engine, shape, arrays.at(0), arrays.at(1), arrays.at(2), owner)
                      : SparseMatrix::from_entries(*handle.engine, shape, arrays.at(0), arrays.at(1), arrays.at(2));
  };
  nb::class_<SparseMatrix>(module, "Sparse")
      .def_static("make", make)
      .def_static(
          "open",
          [](const EngineHandle& handle, const std::filesystem::path& path) {
            return SparseMatrix::open(*handle.engine, path);
          },
          WithoutGil())
      .def_prop_ro("dtype", [](const SparseMatrix& matrix) { return to_string(matrix.type()); })
      .def_prop_ro("shape", &SparseMatrix::shape)
      .def_prop_ro("nnz", &SparseMatrix::nnz)
      .def("astype", [](const SparseMatrix& matrix, std::string_view type) { return matrix.astype(type_named(type)); })
      .def("transpose", &SparseMatrix::transpose, WithoutGil())
      .def("keep", &SparseMatrix::keep)
      .def("times", [](const SparseMatrix& left, const Lazy& right) { return matmul(left, right); })
      .def(
          "after", [](const SparseMatrix& right, const Lazy& left) { return matmul(left, right); }, WithoutGil());
}

void bind_pairs(nb::module_& module) {
  module.attr("unknown_length") = flow::kUnknownLength;
  nb::enum_<flow::Reducer>(module, "Reducer")
      .value("sum", flow::Reducer::sum)
      .value("min", flow::Reducer::min)
      .value("max", flow::Reducer::max)
      .value("mean", flow::Reducer::mean)
      .value("count", flow::Reducer::count);
  nb::class_<Pairs>(module, "Pairs")
      .def("__init__", [](Pairs* pairs, const std::vector<Lazy>& columns) { new (pairs) Pairs(as_columns(columns)); })
      .def_prop_ro("dtypes",
                   [](const Pairs& pairs) {
                     std::vector<std::string_view> names{to_string(pairs.key_type())};
                     for (const DType type : pairs.value_types()) names.push_back(to_string(type));
                     return names;
                   })
      .def("map",
           [](const Pairs& pairs, const nb::object& function) {
             return pairs.map([&](const Columns& columns) {
               return as_columns(nb::cast<std::vector<Lazy>>(function(as_list(columns))));
             });
           })
      .def("filter",
           [](const Pairs& pairs, const nb::object& predicate) {
             return pairs.filter([&](const Columns& columns) { return nb::cast<Lazy>(predicate(as_list(columns))); });
           })
      .def("sort_by_key", &Pairs::sort_by_key)
      .def("reduce_by_key", &Pairs::reduce_by_key)
      .def("join", &Pairs::join)
      .def(
          "prepare",
          [](const Pairs& pairs, const std::optional<std::string>& scheduler, nb::handle listener) {
            const flow::RunOptions options = make_run_options(scheduler, listener);
            const nb::gil_scoped_release without_gil;
            return pairs.prepare(options);
          },
          nb::arg().none(), nb::arg())
      .def(
          "columns", [](const Pairs& pairs) { return as_list(pairs.columns()); }, WithoutGil());
}

}  // namespace

void bind_datasets(nb::module_& module) {
  bind_sparse(module);
  bind_pairs(module);
}

}  // namespace headrace::python
