#include "store/restore/conflicts.hpp"

#include <filesystem>

#include "base/error.hpp"

namespace headrace::store {
namespace {

struct Conflicts {
  void find(const Ref& folder, const Selection& selection, const PosixFile& there, std::size_t depth) {
    if (std::error_code ignored; std::filesystem::equivalent(there.path(), store_folder, ignored)) {
      fail(Errc::already_exists, "{} is the store that is being read; restore elsewhere", there.path());
    }
    // The restore itself reports damage.
    for (const Entry& entry : salvage_folder(get, folder).entries) {
      const Selection* part = selection.within(entry.name);
      if (part == nullptr || entry.kind == EntryKind::unsaved || entry.kind == EntryKind::array) continue;
      const std::optional<struct stat> status = there.child_status(entry.name);
      if (!status) continue;
      const bool is_folder = S_ISDIR(status->st_mode);
      if (is_folder && entry.kind == EntryKind::folder) {
        find(entry.content, *part, there.open_child(entry.name, kOpenFolder), descend(depth));
      } else if (is_folder && !there.open_child(entry.name, kOpenFolder).children().empty()) {
        fail(Errc::already_exists,
             "{} is a folder that is not empty, but not a folder in the snapshot; move it away, or restore elsewhere",
             there.child_path(entry.name));
      } else if (count++ == 0) {
        first = there.child_path(entry.name);
      }
    }
  }

  const GetChunk& get;
  const std::string& store_folder;
  std::uint64_t count = 0;
  std::string first;
};

}  // namespace

void require_no_conflicts(const GetChunk& get, const Ref& root, const Selection& selection,
                          const PosixFile& destination, bool overwrite, const std::string& store_folder) {
  Conflicts conflicts{get, store_folder, 0, {}};
  conflicts.find(root, selection, destination, 0);
  if (overwrite || conflicts.count == 0) return;
  fail(Errc::already_exists, "{}{} would be overwritten; restore elsewhere, or pass --overwrite", conflicts.first,
       conflicts.count == 1 ? "" : fmt::format(" and {} more", conflicts.count - 1));
}

}  // namespace headrace::store
