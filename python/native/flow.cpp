// The dataflow engine, and its arrays.

#include "flow.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <headrace/flow_kernels.hpp>
#include <headrace/text.hpp>

#include "arrays.hpp"

namespace headrace::python {
namespace {

namespace nb = nanobind;

flow::Scheduler scheduler_named(std::string_view name) {
  return known(flow::parse_scheduler(name), name,
               "a scheduler; use planned, fifo, data-aware, victream or victream-ready-only");
}

nb::tuple describe_tile(const flow::Tile& tile) {
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(tile.data), to_string(tile.type), tile.shape, tile.offset);
}

Lazy map_tiles(const std::vector<Lazy>& inputs, nb::object callback, std::string_view type, Shape shape,
               std::vector<int> whole_axes) {
  const auto call = [callback = share(std::move(callback))](const flow::TileCall& tiles) {
    const nb::gil_scoped_acquire gil;
    nb::list described;
    for (const flow::Tile& input : tiles.inputs) described.append(describe_tile(input));
    (*callback)(described, describe_tile(tiles.output), tiles.device,
                reinterpret_cast<std::uintptr_t>(tiles.cuda_stream));
  };
  return flow::map_tiles(inputs, call, {type_named(type), std::move(shape), std::move(whole_axes)});
}

using Destination = std::optional<std::variant<const Arrays*, std::filesystem::path>>;

flow::Report run(const EngineHandle& handle, const std::vector<std::pair<Lazy, Destination>>& wanted,
                 const std::optional<std::string>& scheduler, nb::handle listener, bool only_plan) {
  std::vector<flow::Output> outputs;
  for (const auto& [array, destination] : wanted) {
    const flow::Output nowhere{array};
    flow::Output& output = outputs.emplace_back(nowhere);
    if (!destination) continue;
    if (const auto* const path = std::get_if<std::filesystem::path>(&*destination)) {
      output.to = *path;
    } else {
      output.to = std::get<const Arrays*>(*destination)->packed();
    }
  }
  const flow::RunOptions options = make_run_options(scheduler, listener);
  const nb::gil_scoped_release without_gil;
  return only_plan ? handle.engine->plan(outputs, options) : handle.engine->run(outputs, options);
}

using GivenAxes = std::optional<std::vector<int>>;

flow::Axes to_axes(const GivenAxes& axes) { return axes ? flow::Axes(*axes) : flow::Axes(); }

template <auto kReduction>
Lazy reduce(const Lazy& array, const GivenAxes& axes, bool keepdims) {
  return (array.*kReduction)(to_axes(axes), {keepdims});
}

void bind_operators(nb::module_& module) {
  nb::enum_<flow::Edge>(module, "Edge")
      .value("reflect", flow::Edge::reflect)
      .value("mirror", flow::Edge::mirror)
      .value("nearest", flow::Edge::nearest)
      .value("wrap", flow::Edge::wrap)
      .value("constant", flow::Edge::constant);
  nb::class_<Lazy>(module, "Lazy")
      .def_prop_ro("dtype", [](const Lazy& array) { return to_string(array.type()); })
      .def_prop_ro("shape", &Lazy::shape)
      .def("astype", [](const Lazy& array, std::string_view type) { return array.astype(type_named(type)); })
      .def(
          "transpose", [](const Lazy& array, const GivenAxes& axes) { return array.transpose(to_axes(axes)); },
          nb::arg().none())
      .def("expand_dims", &Lazy::expand_dims)
      .def("slice", &Lazy::slice)
      .def("select", &Lazy::select)
      .def("sum", reduce<&Lazy::sum>, nb::arg().none(), nb::arg())
      .def("mean", reduce<&Lazy::mean>, nb::arg().none(), nb::arg())
      .def("min", reduce<&Lazy::min>, nb::arg().none(), nb::arg())
      .def("max", reduce<&Lazy::max>, nb::arg().none(), nb::arg())
      .def("cumsum", &Lazy::cumsum)
      .def("convolve",
           [](const Lazy& array, const std::vector<double>& weights, const Shape& shape, flow::Edge edge,
              double constant) {
             return array.convolve(weights, shape, {edge, constant});
           })
      .def("keep", &Lazy::keep);
  nb::class_<flow::Operand>(module, "Operand")
      .def(nb::init<Lazy>())
      .def_static(
          "number",
          [](decltype(flow::Number::value) value, const std::optional<std::string>& type) {
            return flow::Operand(flow::Number{value, type ? std::optional(type_named(*type)) : std::nullopt});
          },
          nb::arg().noconvert(), nb::arg().none());

  const auto function_named = [](std::string_view name) {
    return known(flow::parse_function(name), name, "a function");
  };
  module.def("is_function", [](std::string_view name) { return flow::parse_function(name).has_value(); });
  module.def("apply_to_one",
             [=](std::string_view name, const Lazy& operand) { return flow::apply(function_named(name), operand); });
  module.def("apply_to_two", [=](std::string_view name, const flow::Operand& left, const flow::Operand& right) {
    return flow::apply(function_named(name), left, right);
  });
  module.def("where", flow::where);
  module.def("matmul", nb::overload_cast<const Lazy&, const Lazy&>(flow::matmul));
  module.def("map_tiles", map_tiles);
  module.def("apply_kernel",
             [](std::string_view name, const std::vector<Lazy>& inputs, flow::Edge edge, double constant) {
               return flow::apply_kernel(name, inputs, {edge, constant});
             });
}

void bind_run_reports(nb::module_& module) {
  using flow::DeviceUse;
  using flow::Report;
  nb::class_<DeviceUse>(module, "DeviceUse")
      .def_ro("name", &DeviceUse::name)
      .def_ro("rank", &DeviceUse::rank)
      .def_ro("peak_bytes", &DeviceUse::peak_bytes)
      .def_ro("uploaded_bytes", &DeviceUse::uploaded_bytes)
      .def_ro("downloaded_bytes", &DeviceUse::downloaded_bytes)
      .def_ro("peer_bytes", &DeviceUse::peer_bytes);
  nb::class_<Report>(module, "FlowReport")
      .def("followed_by", [](Report report, const Report& later) { return report += later; })
      .def_ro("tasks", &Report::tasks)
      .def_ro("sent_bytes", &Report::sent_bytes)
      .def_ro("order", &Report::order)
      .def_ro("bytes_moved", &Report::bytes_moved)
      .def_ro("least_bytes_moved", &Report::least_bytes_moved)
      .def_ro("devices", &Report::devices)
      .def_ro("read_bytes", &Report::read_bytes)
      .def_ro("written_bytes", &Report::written_bytes)
      .def_ro("spill_read_bytes", &Report::spill_read_bytes)
      .def_ro("spill_written_bytes", &Report::spill_written_bytes)
      .def_ro("peak_device_bytes", &Report::peak_device_bytes)
      .def_ro("peak_host_bytes", &Report::peak_host_bytes)
      .def_ro("peak_spill_bytes", &Report::peak_spill_bytes)
      .def_ro("expected_seconds", &Report::expected_seconds)
      .def_ro("planning_seconds", &Report::planning_seconds)
      .def_ro("seconds", &Report::seconds);
  module.def("format_size", format_size);
  module.def("check_scheduler", [](std::string_view name) { scheduler_named(name); });
}

}  // namespace

std::shared_ptr<nb::object> share(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

flow::RunOptions make_run_options(const std::optional<std::string>& scheduler, nb::handle listener) {
  flow::RunOptions options;
  if (scheduler) options.scheduler = scheduler_named(*scheduler);
  options.progress = [listener](const Progress& progress) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    listener(progress.stage, progress.done_bytes, progress.total_bytes);
  };
  return options;
}

void bind_flow(nb::module_& module) {
  using Budget = std::optional<std::uint64_t>;
  bind_operators(module);
  bind_run_reports(module);
  nb::class_<EngineHandle>(module, "Engine")
      .def(
          "__init__",
          [](EngineHandle* handle, const std::vector<std::string>& names, std::vector<std::uint64_t> device_memory,
             Budget host_memory, Budget spill_space, const std::optional<std::filesystem::path>& spill_folder,
             std::uint64_t tile_size, std::string_view scheduler, const std::vector<std::filesystem::path>& libraries,
             const std::optional<nb::capsule>& maker) {
            const auto* const make = maker ? static_cast<const EngineMaker*>(maker->data()) : nullptr;
            const nb::gil_scoped_release without_gil;
            std::vector<Device> devices;
            devices.reserve(names.size());
            for (const std::string& name : names) devices.push_back(Device::open(name));
            const flow::EngineOptions options{
                devices,   std::move(device_memory),   host_memory, spill_space, spill_folder.value_or(""),
                tile_size, scheduler_named(scheduler), libraries};
            new (handle) EngineHandle(make != nullptr ? (*make)(options) : flow::Engine(options));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
          nb::arg().none())
      .def(
          "__init__",
          [](EngineHandle* handle, const std::filesystem::path& socket) {
            new (handle) EngineHandle(flow::Engine::connect(socket));
          },
          WithoutGil())
      .def_prop_ro("devices", [](const EngineHandle& handle) { return handle.engine->devices(); })
      .def_prop_ro("device_memory", [](const EngineHandle& handle) { return handle.engine->budgets().device_memory; })
      .def_prop_ro("host_memory", [](const EngineHandle& handle) { return handle.engine->budgets().host_memory; })
      .def_prop_ro("spill_space", [](const EngineHandle& handle) { return handle.engine->budgets().spill_space; })
      .def(
          "open",
          [](const EngineHandle& handle, const std::filesystem::path& path, const std::optional<std::string>& tensor) {
            return tensor ? handle.engine->open(path, *tensor) : handle.engine->open(path);
          },
          nb::arg(), nb::arg().none(), WithoutGil())
      .def(
          "open_raw",
          [](const EngineHandle& handle, const std::filesystem::path& path, std::string_view type, const Shape& shape,
             std::uint64_t offset) { return handle.engine->open_raw(path, type_named(type), shape, offset); },
          WithoutGil())
      .def("view",
           [](const EngineHandle& handle, const nb::object& array) {
             return handle.engine->view(nb::cast<const Arrays&>(array).last(), share(array));
           })
      .def("run", run, nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def(
          "trim", [](const EngineHandle& handle) { handle.engine->trim(); }, WithoutGil());
  bind_datasets(module);
}

}  // namespace headrace::python
