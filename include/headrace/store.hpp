#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/arrays.hpp"
#include "headrace/error.hpp"
#include "headrace/execution.hpp"
#include "headrace/export.hpp"

// Paths within a snapshot are raw bytes, joined by '/', and start with the last component of a saved path.
namespace headrace {

// Since 1970 UTC; earlier times have negative seconds.
struct Timestamp {
  std::int64_t seconds = 0;
  std::uint32_t nanoseconds = 0;

  friend auto operator<=>(const Timestamp&, const Timestamp&) = default;
};

struct Problem {
  std::string path;
  std::string reason;
};

enum class SnapshotKind {
  files,
  state,  // Arrays and values from memory; see checkpoint.hpp.
};

struct SnapshotInfo {
  std::string name;
  SnapshotKind kind = SnapshotKind::files;
  std::uint64_t sequence = 0;  // Orders the snapshots of one series.
  Timestamp time;
  bool complete = true;  // No file was left out for being unreadable or changing.
  // If not, only `sequence` and `complete` are known, and `name` is a stand-in that `forget` accepts.
  bool readable = true;
  std::uint64_t files = 0;
  std::uint64_t arrays = 0;
  std::uint64_t bytes = 0;         // The sum of their sizes.
  std::uint64_t new_bytes = 0;     // Of those, before compression, what the store had not seen.
  std::uint64_t stored_bytes = 0;  // What the save added to the store.
};

// Later releases may add kinds at the end.
enum class EntryKind {
  file,
  folder,
  symlink,
  pipe,
  socket,
  character_device,
  block_device,
  unsaved,  // Marks the place of what could not be saved.
  array,
};

struct EntryInfo {
  std::string path;
  EntryKind kind = EntryKind::file;
  std::uint64_t size = 0;  // Of a file or an array.
  std::uint32_t mode = 0;  // The twelve permission bits.
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  Timestamp modified;
  std::string target;  // Of a symlink.
  // Of an array.
  DType type = DType::uint8;
  Shape shape;
};

enum class ChangeKind {
  added,
  removed,
  modified,  // In contents or kind.
  metadata,  // Only in mode, owner, time or attributes.
};

struct Change {
  std::string path;
  ChangeKind kind = ChangeKind::added;
};

// Each file of the store is cut into `data` stripes and gets `parity` more, of which any `parity` may be damaged. Each
// is at least 1, and their sum at most 256; or both are 0, for none.
struct Parity {
  unsigned data = 0;
  unsigned parity = 0;

  friend bool operator==(const Parity&, const Parity&) = default;
};

// Fixed when a store is created.
struct Protection {
  bool encrypted = false;
  Parity parity;
  // Trying a password takes 2 to this power of KiB, and time in proportion. From 1 to 20; go below the default only
  // where the password is a random key, which cannot be guessed at any speed.
  unsigned password_cost = 17;
};

struct Credentials {
  // With this, a store is created encrypted, and one that is not encrypted is refused. Without it, an encrypted store
  // takes its password from HEADRACE_PASSWORD, or else from `ask`, which is told whether it is to be a new one.
  std::optional<std::string> password;
  std::function<std::string(bool is_new)> ask;
};

struct SaveOptions {
  // [SERIES/]LABEL. Where the label is empty, one is made from the time.
  std::string name;
  // Lets the name be in use. The old snapshot stays until the new one is published.
  bool replace = false;
  // Files that have not changed since this snapshot are not read, and arrays within files are stored as their
  // difference from it. By default, the newest of the series.
  std::string parent;
  // Reads every file even so.
  bool reread = false;
  // Globs for what lies below the saved paths, much as in .gitignore: "*.log", "cache/", "runs/**/tmp", "/build".
  std::vector<std::string> exclude;
};

struct SaveReport {
  // An incomplete snapshot never replaces a complete one; its name gets ".incomplete" instead.
  SnapshotInfo snapshot;
  std::uint64_t read_bytes = 0;
  std::string device;
  std::vector<Problem> unsaved;  // By their paths on disk.
};

struct RestoreOptions {
  // Paths within the snapshot, each with all that lies below it; or names of arrays, each with all that go on after a
  // dot. Empty is everything.
  std::vector<std::string> only;
  // Replaces files that are in the way. Folders are merged either way, and one that is not empty is never removed.
  bool overwrite = false;
};

struct RestoreReport {
  SnapshotInfo snapshot;
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  // Not restored, because the store has lost some of their bytes. No part of such a file is left behind.
  std::vector<Problem> damaged;
  // What else does not match the saved tree, such as an attribute that the file system refuses or an unsaved entry.
  std::vector<Problem> warnings;
  bool used_parity = false;  // The store has damage, which `repair` mends.
};

struct CopyOptions {
  // Lets the other store have a different snapshot of that name.
  bool replace = false;
  // Lets a snapshot go from an encrypted store into one that is not.
  bool decrypt = false;
};

// In stored bytes of chunks, as the store is now.
struct SnapshotCost {
  std::uint64_t needed_bytes = 0;  // What a restore reads: the bases of its deltas too.
  std::uint64_t own_bytes = 0;     // Of those, what no other snapshot needs.
};

// By name, for each snapshot that can be read.
using SnapshotCosts = std::map<std::string, SnapshotCost>;

struct Loss {
  std::string snapshot;
  std::string path;  // Empty where it is the whole snapshot.
};

struct VerifyReport {
  std::uint64_t snapshots = 0;
  std::uint64_t chunks = 0;
  std::uint64_t stored_bytes = 0;
  std::vector<Problem> damaged;  // Files of the store, by their paths within it.
  std::vector<Loss> lost;        // What can no longer be restored.

  [[nodiscard]] bool sound() const { return damaged.empty() && lost.empty(); }
};

struct RepairReport {
  std::vector<std::string> repaired;  // Files of the store, by their paths within it.
  VerifyReport after;
};

struct ForgetOptions {
  bool dry_run = false;  // Only says which it would forget.
};

struct GcOptions {
  bool dry_run = false;  // Only says what it would free.
};

struct GcReport {
  bool busy = false;  // Another gc was running, so this one did nothing.
  std::uint64_t freed_bytes = 0;
  // What a later gc can free, once the saves that are running now have ended.
  std::uint64_t pending_bytes = 0;
  std::vector<Problem> damaged;  // Packs that were kept because their live chunks could not be moved.
};

namespace store {
class Disk;
class ProtectedDisk;
}  // namespace store

// A folder of deduplicated snapshots. Any number of threads, processes and machines may use one at once, and every call
// leaves it whole wherever it is cut short.
//
// Where a call looks a name up, "latest" and "SERIES/latest" stand for the newest complete snapshot of that series, or
// the newest of any kind if none is complete. A missing snapshot throws Errc::not_found, a damaged one Errc::damaged.
class HEADRACE_API Store {
 public:
  // Touches nothing yet.
  explicit Store(const std::filesystem::path& folder, Execution execution = {}, Credentials credentials = {});
  // For the library's own tests; the type is not public.
  Store(std::shared_ptr<store::Disk> disk, Execution execution, Credentials credentials = {});

  // Creates an empty store. Throws Errc::already_exists where there is one.
  void init(const Protection& protection = {}) const;
  // Needs no password.
  [[nodiscard]] Protection protection() const;

  // Creates the store if its folder is absent or empty. The snapshot is durable when the call returns.
  SaveReport save(const std::vector<std::filesystem::path>& paths, const SaveOptions& options = {}) const;

  // Each saved path returns as destination/<its last component>, and state as LABEL.safetensors and LABEL.json.
  // Conflicts are found before anything is written.
  [[nodiscard]] RestoreReport restore(std::string_view name, const std::filesystem::path& destination,
                                      const RestoreOptions& options = {}) const;

  // Gives `to` the snapshot under the same name, sending only the chunks that it lacks. The result counts those.
  // Where it has to create `to`, it protects that as this store is protected.
  SnapshotInfo copy(std::string_view name, const Store& to, const CopyOptions& options = {}) const;

  // By series, oldest first.
  [[nodiscard]] std::vector<SnapshotInfo> list() const;
  [[nodiscard]] SnapshotInfo snapshot(std::string_view name) const;
  // Looks up every chunk of every snapshot.
  [[nodiscard]] SnapshotCosts costs() const;
  // Both report a folder before what it holds, and names in byte order.
  void list(std::string_view name, const std::function<void(const EntryInfo&)>& report) const;
  void diff(std::string_view from, std::string_view to, const std::function<void(const Change&)>& report) const;

  // Reads and checks every byte of the store. Where it may write, it notes the damaged packs, as a restore does. Later
  // saves then store their chunks again, which heals older snapshots too.
  [[nodiscard]] VerifyReport verify() const;
  // Rebuilds what parity, a twin or the packs can, and then verifies. Throws Errc::busy while a gc or a repair runs.
  [[nodiscard]] RepairReport repair() const;

  // Both give the names forgotten; gc frees the space. If one name is unknown, none is forgotten.
  std::vector<std::string> forget(const std::vector<std::string>& names, const ForgetOptions& options = {}) const;
  // Keeps the newest `count` snapshots of one series, and also its newest `count` complete ones. One that is unreadable
  // neither counts nor goes.
  std::vector<std::string> keep_last(std::uint64_t count, std::string_view series = {},
                                     const ForgetOptions& options = {}) const;

  // Frees what no snapshot needs. Never waits for other work, and deletes nothing while a snapshot is unreadable.
  GcReport gc(const GcOptions& options = {}) const;

 private:
  friend class Checkpoint;
  friend class Checkpointer;
  friend class JointSave;

  std::shared_ptr<store::ProtectedDisk> disk_;
  Execution execution_;
};

}  // namespace headrace
