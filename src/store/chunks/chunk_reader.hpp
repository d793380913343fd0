#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/recycler.hpp"
#include "headrace/device.hpp"
#include "store/chunks/index.hpp"

namespace headrace::store {

// Reads, decodes and checks chunks. Nothing is reported good unless it has its hash, and a pack that fails gets a note.
// Any thread may call.
class ChunkReader {
 public:
  // Hashes on `device` if that has memory of its own, otherwise on the calling thread.
  explicit ChunkReader(Index& index, const std::optional<Device>& device = {});

  [[nodiscard]] Index& index() const { return index_; }

  struct Request {
    Digest hash;
    std::span<std::byte> into;  // Of the chunk's size.
    bool good = false;
    bool as_base = false;  // Only a whole copy will do.
  };
  // Tries every copy, and looks at the store again if none will do, since gc may have moved the chunk.
  void read(std::span<Request> requests);
  // A chunk of metadata, whose size only the index knows. Throws Errc::damaged.
  Bytes read(const Digest& hash);
  // That call, for the code that reads trees.
  auto getter() {
    return [this](const Digest& hash) { return read(hash); };
  }

  struct CopyRead {
    Copy copy;
    std::span<std::byte> into;  // Of the slot's size.
    bool good = false;
  };
  // Neighbours in one pack are read together. The stored bytes are left end to end in `stored`.
  void read_copies(std::span<CopyRead> reads, Bytes& stored);
  // Only that much: decodes and checks nothing, and leaves `into` alone.
  void fetch_stored(std::span<CopyRead> reads, std::byte* stored);

  // Reads that pack through `input` for the time being, whatever its name becomes.
  void keep_open(const std::string& pack_id, std::shared_ptr<const Disk::Input> input);
  // A deleted pack keeps its room on the disk for as long as it is open.
  void close(const std::string& pack_id);

 private:
  struct Workspace {
    Decompressor decompressor;
    std::optional<Stream> stream;
  };

  std::shared_ptr<const Disk::Input> open(const Pack& pack);
  void fetch(std::span<CopyRead> neighbours, std::byte* stored);
  void try_every_copy(std::span<Request> requests);
  void read_bases(std::span<CopyRead> reads);

  Index& index_;
  Recycler<Workspace> workspaces_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Disk::Input>> open_packs_;
};

// Calls `attempt` until it succeeds, or the store stops changing under it, or has changed more often than gc explains.
template <class Attempt>
bool retry_while_store_changes(Index& index, const Attempt& attempt) {
  for (int attempts = 0; attempts < 8; ++attempts) {
    const std::uint64_t version = index.version();
    if (attempt()) return true;
    index.refresh();
    if (index.version() == version) break;
  }
  return false;
}

}  // namespace headrace::store
