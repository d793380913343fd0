#include "base/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "base/sizes.hpp"

namespace headrace {
namespace {

namespace fs = std::filesystem;

// From a file of lines that each start with a key and a number.
std::optional<std::uint64_t> read_field(const fs::path& path, std::string_view key) {
  std::ifstream file(path);
  std::uint64_t value = 0;
  for (std::string word; file >> word >> value; file.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (word == key) return value;
  }
  return std::nullopt;
}

struct GroupFiles {
  const char* root;
  const char* limit;
  // What cannot be dropped, as cached files can.
  const char* anonymous;
  const char* shared;
};

std::uint64_t spare_in_group(const GroupFiles& files, fs::path group) {
  std::uint64_t spare = UINT64_MAX;
  for (;; group = group.parent_path()) {
    const fs::path folder = files.root / group;
    if (std::uint64_t limit = 0; std::ifstream(folder / files.limit) >> limit) {
      const std::uint64_t used = read_field(folder / "memory.stat", files.anonymous).value_or(0) +
                                 read_field(folder / "memory.stat", files.shared).value_or(0);
      spare = std::min(spare, limit - std::min(limit, used));
    }
    if (group.empty()) return spare;
  }
}

}  // namespace

std::uint64_t spare_host_memory() {
  const std::optional<std::uint64_t> available = read_field("/proc/meminfo", "MemAvailable:");
  std::uint64_t spare =
      available ? *available * kKiB : static_cast<std::uint64_t>(::sysconf(_SC_AVPHYS_PAGES)) * ::getpagesize();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const fs::path group = fs::path(line.substr(line.find(':', line.find(':') + 1) + 1)).relative_path();
    if (line.starts_with("0::")) {
      spare = std::min(spare, spare_in_group({"/sys/fs/cgroup", "memory.max", "anon", "shmem"}, group));
    } else if (line.find(":memory:") != std::string::npos) {
      spare = std::min(
          spare, spare_in_group({"/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss", "total_shmem"}, group));
    }
  }
  return spare;
}

}  // namespace headrace
