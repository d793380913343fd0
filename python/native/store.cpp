#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <headrace/text.hpp>

#include "arrays.hpp"

namespace headrace::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using Budget = std::optional<std::uint64_t>;

std::string text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

void bind_reports(nb::module_& module) {
  nb::class_<SnapshotInfo>(module, "SnapshotInfo")
      .def_ro("name", &SnapshotInfo::name)
      .def_prop_ro("holds_state", [](const SnapshotInfo& info) { return info.kind == SnapshotKind::state; })
      .def_ro("sequence", &SnapshotInfo::sequence)
      .def_prop_ro("time",
                   [](const SnapshotInfo& info) {
                     return static_cast<double>(info.time.seconds) + 1e-9 * info.time.nanoseconds;
                   })
      .def_ro("complete", &SnapshotInfo::complete)
      .def_ro("readable", &SnapshotInfo::readable)
      .def_ro("files", &SnapshotInfo::files)
      .def_ro("arrays", &SnapshotInfo::arrays)
      .def_ro("bytes", &SnapshotInfo::bytes)
      .def_ro("new_bytes", &SnapshotInfo::new_bytes)
      .def_ro("stored_bytes", &SnapshotInfo::stored_bytes);
  nb::class_<CheckpointReport>(module, "Report")
      .def_ro("snapshot", &CheckpointReport::snapshot)
      .def_ro("captured_device_bytes", &CheckpointReport::captured_device_bytes)
      .def_ro("captured_host_bytes", &CheckpointReport::captured_host_bytes)
      .def_ro("link_bytes", &CheckpointReport::link_bytes);
  nb::class_<GcReport>(module, "GcReport")
      .def_ro("busy", &GcReport::busy)
      .def_ro("freed_bytes", &GcReport::freed_bytes)
      .def_ro("pending_bytes", &GcReport::pending_bytes)
      .def_ro("damaged", &GcReport::damaged);
  nb::class_<VerifyReport>(module, "VerifyReport")
      .def_ro("snapshots", &VerifyReport::snapshots)
      .def_ro("chunks", &VerifyReport::chunks)
      .def_ro("stored_bytes", &VerifyReport::stored_bytes)
      .def_ro("damaged", &VerifyReport::damaged)
      .def_ro("lost", &VerifyReport::lost);
  nb::class_<Problem>(module, "Problem")
      .def_prop_ro("path", [](const Problem& problem) { return bytes_of(problem.path); })
      .def_prop_ro("reason", [](const Problem& problem) { return printable(problem.reason); });
  nb::class_<Loss>(module, "Loss").def_ro("snapshot", &Loss::snapshot).def_prop_ro("path", [](const Loss& loss) {
    return bytes_of(loss.path);
  });
  nb::class_<ArrayInfo>(module, "ArrayInfo")
      .def_ro("name", &ArrayInfo::name)
      .def_prop_ro("dtype", [](const ArrayInfo& array) { return to_string(array.type); })
      .def_ro("shape", &ArrayInfo::shape);
}

void bind_checkpointer(nb::module_& module) {
  nb::class_<SnapshotOptions>(module, "SnapshotOptions").def(nb::init<std::string, bool, std::string>());
  nb::class_<PendingSave>(module, "PendingSave")
      .def(
          "wait_captured", [](const PendingSave& pending) { pending.captured().wait(); }, WithoutGil())
      .def("wait", &PendingSave::wait, WithoutGil());
  nb::class_<Capture>(module, "Capture")
      .def(
          "wait", [](const Capture& capture) { capture.ready().wait(); }, WithoutGil());
  nb::class_<Checkpoint>(module, "Checkpoint")
      .def(nb::init<const Store&, std::string_view>(), WithoutGil())
      .def_prop_ro("info", &Checkpoint::info)
      .def_prop_ro("arrays", &Checkpoint::arrays, nb::rv_policy::copy)
      .def_prop_ro("values", [](const Checkpoint& checkpoint) { return bytes_of(checkpoint.values()); });

  nb::class_<Checkpointer>(module, "Checkpointer")
      .def_static(
          "open",
          [](const Store& store, const Device& device, Budget on_device, Budget pinned, Budget cache) {
            return Checkpointer(store, device, {on_device, pinned, cache.value_or(CheckpointerOptions().cache_memory)});
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), WithoutGil())
      .def(
          "save",
          [](const Checkpointer& self, const Arrays& arrays, std::string values, const Stream& stream,
             const SnapshotOptions& options) {
            return self.save({arrays.readable(), std::move(values)}, stream, options);
          },
          WithoutGil())
      .def(
          "save_async",
          [](const Checkpointer& self, const Arrays& arrays, std::string values, const Stream& stream,
             const SnapshotOptions& options) {
            return self.save_async({arrays.readable(), std::move(values)}, stream, options);
          },
          WithoutGil())
      .def(
          "load",
          [](const Checkpointer& self, const Checkpoint& checkpoint, const Arrays& into, const Stream& stream) {
            self.load(checkpoint, into.writable(), stream);
          },
          WithoutGil())
      .def(
          "capture",
          [](const Checkpointer& self, const Arrays& arrays, const Stream& stream) {
            return self.capture(arrays.readable(), stream);
          },
          WithoutGil())
      .def("save_part", [](const Checkpointer& self, const nb::bytes& ticket, std::uint32_t part, const Arrays& arrays,
                           const Stream& stream) {
        std::string text = text_of(ticket);
        {
          const nb::gil_scoped_release released;
          text = self.save_part(text, part, arrays.readable(), stream);
        }
        return bytes_of(text);
      });

  nb::class_<JointSave>(module, "JointSave")
      .def(nb::init<const Store&, std::uint32_t, const SnapshotOptions&>(), WithoutGil())
      .def_prop_ro("ticket", [](const JointSave& joint) { return bytes_of(joint.ticket()); })
      .def("publish", [](JointSave& joint, const std::vector<nb::bytes>& results, const std::string& values) {
        std::vector<std::string> texts;
        texts.reserve(results.size());
        for (const nb::bytes& result : results) texts.push_back(text_of(result));
        const nb::gil_scoped_release released;
        return joint.publish(texts, values);
      });
}

}  // namespace

void bind_store(nb::module_& module) {
  bind_reports(module);
  nb::class_<Store>(module, "Store")
      .def_static(
          "open",
          [](const std::filesystem::path& folder, const std::optional<nb::bytes>& password) {
            return Store(folder, {}, {password ? std::optional(text_of(*password)) : std::nullopt, nullptr});
          },
          nb::arg(), nb::arg().none())
      .def(
          "init",
          [](const Store& store, bool encrypted, unsigned data, unsigned parity) {
            store.init({encrypted, {data, parity}});
          },
          WithoutGil())
      .def("verify", &Store::verify, WithoutGil())
      .def(
          "repair",
          [](const Store& store) {
            RepairReport report = store.repair();
            return std::pair(std::move(report.repaired), std::move(report.after));
          },
          WithoutGil())
      .def(
          "list", [](const Store& store) { return store.list(); }, WithoutGil())
      .def("snapshot", &Store::snapshot, WithoutGil())
      .def(
          "forget",
          [](const Store& store, const std::vector<std::string>& names, bool dry_run) {
            return store.forget(names, {dry_run});
          },
          WithoutGil())
      .def(
          "keep_last",
          [](const Store& store, std::uint64_t count, const std::string& series, bool dry_run) {
            return store.keep_last(count, series, {dry_run});
          },
          WithoutGil())
      .def(
          "gc", [](const Store& store, bool dry_run) { return store.gc({dry_run}); }, WithoutGil());
  bind_checkpointer(module);
  module.def("parse_size", [](std::string_view text) { return parse_size(text); });
}

}  // namespace headrace::python
