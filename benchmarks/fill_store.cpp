// Makes the stores that benchmarks/scale.py measures. Usage: headrace_fill_store STORE (chunks | snapshots) COUNT

#include <cstring>

#include <fmt/core.h>

#include "base/file.hpp"
#include "store/chunks/chunk_writer.hpp"
#include "store/disk/config.hpp"
#include "store/snapshots/publish.hpp"
#include "store/tree/entry.hpp"

namespace headrace::store {
namespace {

// Ten million of a file's real size would take 640 GB, and would cost the index and the lists no more than these.
constexpr std::uint64_t kChunkSize = 64;

// All that a save does once a file has been cut.
Record store_file(Disk& disk, Lease& lease, std::uint64_t chunks) {
  Index index(disk, &lease);
  ThreadPool workers(usable_cores());
  ChunkWriter writer(index, lease, workers);
  const PutChunk put = writer.putter();
  ListBuilder list(put);
  for (std::uint64_t number = 0; number < chunks; ++number) {
    Bytes chunk(kChunkSize);
    std::memcpy(chunk.data(), &number, sizeof number);
    list.add({put(std::move(chunk)), kChunkSize, Ref::kChunk});
  }
  FolderBuilder folder(put);
  folder.add({.name = "file", .metadata = {.mode = 0600}, .content = list.finish()});
  Record record{{.files = 1, .bytes = chunks * kChunkSize}, folder.finish()};
  writer.finish();
  return record;
}

// Straight into place, since publishing each would look at all before it.
void plant_snapshots(Disk& disk, const Lease& lease, Record record, std::uint64_t count) {
  for (record.info.sequence = 1; record.info.sequence <= count; ++record.info.sequence) {
    record.info.name = fmt::format("step-{}", record.info.sequence);
    const Version version{Name::parse(record.info.name).key(disk), true, record.info.sequence, lease.token()};
    disk.make_folder(join_path(kSnapshots, version.key));
    disk.make_folder(version.path());
    for (const char* copy : kRecordCopies) disk.create(join_path(version.path(), copy))->append(encode_record(record));
    disk.make_folder(version.witness_path());
  }
}

}  // namespace
}  // namespace headrace::store

int main(int argc, char** argv) try {
  using namespace headrace::store;
  if (argc != 4) throw std::invalid_argument("usage: headrace_fill_store STORE (chunks | snapshots) COUNT");
  const bool of_chunks = std::string_view(argv[2]) == "chunks";
  const std::uint64_t count = std::stoull(argv[3]);
  ProtectedDisk disk(open_posix_disk(argv[1]), {});
  prepare_for_writing(disk);
  Lease lease(disk, Lease::Purpose::save);
  Record record = store_file(disk, lease, of_chunks ? count : 1);
  of_chunks ? publish(disk, lease, Name::parse("large"), false, record) : plant_snapshots(disk, lease, record, count);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
