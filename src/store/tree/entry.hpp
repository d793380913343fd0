#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/store.hpp"
#include "store/tree/chunk_list.hpp"
#include "store/tree/sharding.hpp"

namespace headrace::store {

// Folders nest no deeper in a snapshot, so that walking one cannot exhaust the stack.
inline constexpr std::size_t kDeepest = 2048;

// The root of a snapshot of state holds arrays, and a file of this name with the other values. safetensors reserves the
// same name.
inline constexpr std::string_view kValuesName = "__metadata__";

struct Attribute {
  std::string name;
  std::string value;

  friend auto operator<=>(const Attribute&, const Attribute&) = default;
};

// What comes back around the contents.
struct Metadata {
  std::uint32_t mode = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  Timestamp modified;
  std::vector<Attribute> attributes;  // By name.

  friend bool operator==(const Metadata&, const Metadata&) = default;
};

struct Inode {
  std::uint64_t device = 0;
  std::uint64_t number = 0;

  friend auto operator<=>(const Inode&, const Inode&) = default;
};

struct Entry {
  std::string name;
  EntryKind kind = EntryKind::file;
  Metadata metadata;
  Ref content;         // A file's or an array's bytes, or a folder's encoded entries.
  Sharding sharding;   // Of an array.
  std::string target;  // A symlink's target, or why the entry is unsaved.
  std::uint32_t major = 0;
  std::uint32_t minor = 0;

  // Where it was saved from. Stored only if one of the next two needs it.
  Inode inode;
  // The inode had several names, which come back as hard links.
  bool linked = false;
  // The inode's change time, if any later edit is sure to alter it. A later save then need not read the file.
  std::optional<Timestamp> stamp;

  [[nodiscard]] bool same_contents(const Entry& other) const {
    return kind == other.kind && content == other.content && sharding == other.sharding && target == other.target &&
           major == other.major && minor == other.minor;
  }

  friend bool operator==(const Entry&, const Entry&) = default;
};

// Stores a folder in pieces that end where the names say, so that a change to a huge folder rewrites little.
class FolderBuilder {
 public:
  explicit FolderBuilder(const PutChunk& put) : put_(put), pieces_(put) {}

  // By name.
  void add(const Entry& entry);
  Ref finish();

 private:
  void close_piece();

  const PutChunk& put_;
  ListBuilder pieces_;
  Encoder piece_;
};

// By name. Every name but an array's is one harmless component of a path; a folder that holds any other is damaged.
std::vector<Entry> read_folder(const GetChunk& get, const Ref& folder);

// The entries in those of a folder's chunks that can be read, and what was wrong with the first that cannot.
struct Salvage {
  std::vector<Entry> entries;
  std::optional<Error> damage;
};
Salvage salvage_folder(const GetChunk& get, const Ref& folder);

// Null where there is none.
const Entry* find_entry(const std::vector<Entry>& entries, std::string_view name);

// The depth of a folder's entries. Throws past kDeepest.
std::size_t descend(std::size_t depth);

}  // namespace headrace::store
