#pragma once

#include <mutex>
#include <set>

#include "base/progress.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/chunks/pack_writer.hpp"

namespace headrace::store {

// Makes retired packs needless: sees to it that each of their live chunks has a copy in a pack that is in use, and that
// this copy has just been read and found good.
class Rescuer {
 public:
  Rescuer(ChunkReader& reader, Lease& lease, ThreadPool& workers, ProgressMeter& meter)
      : reader_(reader), workers_(workers), meter_(meter), packs_(reader.index(), lease) {}

  // Gives the reason why the pack must stay, if there is one.
  std::optional<std::string> rescue(const PackName& pack, const std::vector<bool>& live);
  // The new copies are durable and indexed when this returns.
  void flush();

  [[nodiscard]] std::uint64_t written_bytes() const { return packs_.written_bytes(); }

 private:
  bool rescue(std::span<const Slot> slots);

  ChunkReader& reader_;
  ThreadPool& workers_;
  ProgressMeter& meter_;
  PackWriter packs_;
  std::mutex mutex_;
  std::set<std::pair<Digest, Digest>> unflushed_;  // Hashes and bases.
};

}  // namespace headrace::store
