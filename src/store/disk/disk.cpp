#include "store/disk/disk.hpp"

#include "base/error.hpp"
#include "base/file.hpp"

namespace headrace::store {

void write_file(Disk& disk, const std::string& path, ByteView bytes) {
  const auto output = disk.create(path);
  output->append(bytes);
  output->finish();
}

Bytes read_file(Disk& disk, const std::string& path, std::uint64_t most_bytes) {
  const auto input = disk.open(path);
  if (input->size() > most_bytes) fail(Errc::damaged, "{} is too long", path);
  Bytes bytes(input->size());
  input->read(0, bytes);
  return bytes;
}

bool remove_tree(Disk& disk, const std::string& path) {
  if (disk.remove(path)) return true;
  for (const std::string& name : disk.list(path)) remove_tree(disk, join_path(path, name));
  return disk.remove(path);
}

}  // namespace headrace::store
