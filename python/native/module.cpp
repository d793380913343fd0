// The private half of the Python package. It only carries calls across, and lets go of the GIL for all that may wait.

#include <nanobind/stl/string_view.h>

#include <headrace/version.hpp>

#include "arrays.hpp"

namespace nb = nanobind;

NB_MODULE(_native, module) {
  // A forked child keeps its parent's objects for good, since their threads did not come along.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& failure, void* /*payload*/) {
    try {
      std::rethrow_exception(failure);
    } catch (const headrace::Error& error) {
      const nb::object raised =
          nb::module_::import_("headrace._errors").attr("from_code")(to_string(error.code()), error.what());
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
  });
  module.attr("version") = std::string_view(headrace::version());
  headrace::python::bind_arrays(module);
  headrace::python::bind_streams(module);
  headrace::python::bind_store(module);
  headrace::python::bind_flow(module);
}
