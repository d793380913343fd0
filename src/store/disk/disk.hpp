#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "headrace/error.hpp"
#include "headrace/hashing.hpp"

namespace headrace::store {

// All of a store's I/O. Paths are relative to its folder, which is "". Any thread may call.
//
// A file's bytes are durable once it is finished. Its name, like every change to a folder, is durable once that folder
// is synced.
class Disk {
 public:
  class Input {
   public:
    virtual ~Input() = default;
    [[nodiscard]] virtual std::uint64_t size() const = 0;
    // Fills `into` or throws.
    virtual void read(std::uint64_t offset, std::span<std::byte> into) const = 0;
  };

  class Output {
   public:
    virtual ~Output() = default;
    // On a disk that adds nothing to its files, these bytes can be read at once.
    virtual void append(ByteView bytes) = 0;
    virtual void finish() = 0;
  };

  struct Status {
    bool folder;
    std::uint64_t size;
    std::int64_t modified;  // In seconds, by the file system's own clock.
  };

  virtual ~Disk() = default;

  // Of the store's folder, as the user gave it.
  [[nodiscard]] virtual const std::string& location() const = 0;

  [[nodiscard]] virtual std::optional<Status> status(const std::string& path) = 0;
  // In order. Empty where there is no such folder.
  [[nodiscard]] virtual std::vector<std::string> list(const std::string& folder) = 0;
  [[nodiscard]] virtual std::unique_ptr<Input> open(const std::string& path) = 0;

  // Throws Errc::already_exists rather than overwrite.
  [[nodiscard]] virtual std::unique_ptr<Output> create(const std::string& path) = 0;
  // Does nothing where it exists. Only the store's own folder is made with its parents, and is durable at once.
  virtual void make_folder(const std::string& path) = 0;
  // Atomic. Replaces a file or an empty folder, but throws Errc::already_exists at a folder that holds anything.
  virtual void rename(const std::string& from, const std::string& to) = 0;
  // Moves a file, but throws Errc::already_exists rather than replace one. `from` may remain.
  virtual void rename_new(const std::string& from, const std::string& to) = 0;
  // Removes a file or an empty folder. False if the path is still there because it is a folder that holds something.
  virtual bool remove(const std::string& path) = 0;
  virtual void sync_folder(const std::string& path) = 0;

  // What `status` says of a file that holds this many bytes.
  [[nodiscard]] virtual std::uint64_t stored_size(std::uint64_t size) const { return size; }
  // With which to hash a name that is to show in a path.
  [[nodiscard]] virtual std::optional<Blake3Key> key_for_names() const { return std::nullopt; }
};

std::shared_ptr<Disk> open_posix_disk(const std::filesystem::path& folder);

void write_file(Disk& disk, const std::string& path, ByteView bytes);
// Throws Errc::damaged past `most_bytes`.
Bytes read_file(Disk& disk, const std::string& path, std::uint64_t most_bytes);
// False if something kept writing there.
bool remove_tree(Disk& disk, const std::string& path);

// Whether a failed read means that those bytes cannot be had, rather than that we could not ask for them.
inline bool is_damage(const Error& error) {
  const Errc code = error.code();
  return code == Errc::damaged || code == Errc::truncated || code == Errc::io || code == Errc::not_found;
}

// Runs `action`, and gives the damage that it ran into, if any. Other failures pass.
template <class Action>
std::optional<Error> damage_in(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    if (!is_damage(error)) throw;
    return error;
  }
}

}  // namespace headrace::store
