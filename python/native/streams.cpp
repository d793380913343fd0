// Devices and streams, and what runs on them without a store: hashing and file transfers.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <headrace/chunking.hpp>
#include <headrace/digests.hpp>
#include <headrace/transfer.hpp>

#include "arrays.hpp"

namespace headrace::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

std::vector<Chunk> cut(const Arrays& array, const Stream& stream, const ChunkerOptions& options) {
  Chunker chunker(stream, options);
  std::vector<Chunk> chunks = chunker.update(array.packed());
  for (const Chunk& chunk : chunker.finish()) chunks.push_back(chunk);
  return chunks;
}

std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string>> list_chunks(const Arrays& array,
                                                                               const Stream& stream,
                                                                               const ChunkerOptions& options) {
  std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string>> listed;
  for (const Chunk& chunk : cut(array, stream, options)) {
    listed.emplace_back(chunk.offset, chunk.size, to_xet_hex(chunk.hash));
  }
  return listed;
}

std::string xet_hash(const Arrays& array, const Stream& stream) {
  XetHasher hasher;
  for (const Chunk& chunk : cut(array, stream, {})) hasher.add(chunk);
  return to_xet_hex(hasher.finish());
}

std::string blake3_hash(const Arrays& array, const Stream& stream) {
  const ConstSpan bytes = array.packed();
  return to_hex(blake3_batch({&bytes, 1}, stream)[0]);
}

std::string digest(const Arrays& array, const Stream& stream, DigestKind kind,
                   std::optional<std::uint64_t> segment_size) {
  Digester digester(stream, kind, segment_size);
  digester.update(array.packed());
  return to_hex(digester.finish(), kind);
}

void bind_hashing(nb::module_& module) {
  nb::enum_<DigestKind>(module, "DigestKind")
      .value("md5", DigestKind::md5)
      .value("sha1", DigestKind::sha1)
      .value("sha256", DigestKind::sha256);
  nb::enum_<ChunkerKind>(module, "ChunkerKind")
      .value("gear", ChunkerKind::gear)
      .value("fixed", ChunkerKind::fixed)
      .value("window", ChunkerKind::window);
  nb::class_<WindowOptions>(module, "WindowOptions")
      .def_rw("size", &WindowOptions::size)
      .def_rw("step", &WindowOptions::step)
      .def_rw("bits", &WindowOptions::bits)
      .def_rw("hash", &WindowOptions::hash);
  nb::class_<ChunkerOptions>(module, "ChunkerOptions")
      .def(nb::init<>())
      .def_rw("kind", &ChunkerOptions::kind)
      .def_rw("size", &ChunkerOptions::size)
      .def_rw("window", &ChunkerOptions::window);
  module.def("chunks", list_chunks, WithoutGil());
  module.def("xet_hash", xet_hash, WithoutGil());
  module.def("blake3_hash", blake3_hash, WithoutGil());
  module.def("digest", digest, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), WithoutGil());
}

}  // namespace

void bind_streams(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def_static(
          "open", [](const std::string& name) { return Device::open(name); }, WithoutGil());
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<Device>())
      .def_static("adopt",
                  [](const Device& device, std::uintptr_t handle) {
                    return Stream::from_cuda(device, reinterpret_cast<void*>(handle));
                  })
      .def("synchronize", &Stream::synchronize, WithoutGil());

  bind_hashing(module);

  nb::class_<Transfer>(module, "Transfer")
      .def("done", &Transfer::done, WithoutGil())
      .def("wait", &Transfer::wait, WithoutGil());
  nb::class_<TransferReport>(module, "TransferReport")
      .def_ro("bytes", &TransferReport::bytes)
      .def_prop_ro("route", [](const TransferReport& report) { return std::string(to_string(report.route)); })
      .def_ro("piece_bytes", &TransferReport::piece_bytes)
      .def_ro("direct_io", &TransferReport::direct_io);
  nb::enum_<FileMode>(module, "FileMode")
      .value("read", FileMode::read)
      .value("write", FileMode::write)
      .value("update", FileMode::update);
  nb::class_<File>(module, "File")
      .def_static(
          "open",
          [](const std::filesystem::path& path, FileMode mode, bool direct_io) {
            return File::open(path, mode, {direct_io});
          },
          WithoutGil())
      .def("size", &File::size, WithoutGil())
      .def("sync", &File::sync, WithoutGil())
      .def(
          "read",
          [](const File& file, std::uint64_t offset, const Arrays& array, const Stream& stream) {
            return read_async(file, offset, array.packed(), stream);
          },
          WithoutGil())
      .def(
          "write",
          [](const File& file, std::uint64_t offset, const Arrays& array, const Stream& stream) {
            return write_async(file, offset, array.packed(), stream);
          },
          WithoutGil());
}

}  // namespace headrace::python
