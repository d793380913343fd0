#include <algorithm>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "device/backend.hpp"
#include "headrace/store.hpp"
#include "store/chunks/chunk_writer.hpp"
#include "store/disk/config.hpp"
#include "store/input/choose_device.hpp"
#include "store/snapshots/publish.hpp"
#include "store/tree/browse.hpp"
#include "store/upkeep/slices.hpp"

namespace headrace {
namespace store {
namespace {

constexpr std::size_t kChunksInTask = 64;

// Sends chunks as they are stored, each once it has been decoded and found good. A delta takes its base along.
class Sender {
 public:
  Sender(ChunkReader& from, ChunkWriter& to, Index& index, ThreadPool& workers, ProgressMeter& meter)
      : from_(from), to_(to), index_(index), meter_(meter), tasks_(workers, std::size_t{2} * workers.size()) {}

  void offer(const Ref& ref) {
    if (to_.claim(ref.hash)) wanted_.push_back({ref.hash, false});
    if (!ref.is_node()) meter_.advance(ref.size);
    if (wanted_.size() == kChunksInTask) submit();
  }

  // Gives the raw size of the chunks that were missing.
  std::uint64_t finish() {
    submit();
    tasks_.wait();
    // Last, because the snapshot may itself name a base, which has then been sent.
    to_.flush();
    std::unordered_set<Digest, DigestHasher> seen;
    for (const Digest& base : std::exchange(bases_, {})) {
      if (seen.insert(base).second && !index_.reusable_base(base)) wanted_.push_back({base, true});
      if (wanted_.size() == kChunksInTask) submit();
    }
    submit();
    tasks_.wait();
    return sent_bytes_;
  }

 private:
  struct Wanted {
    Digest hash;
    bool as_base;
  };

  void submit() {
    tasks_.run([this, wanted = std::exchange(wanted_, {})] { send(wanted); });
  }

  void send(const std::vector<Wanted>& wanted) {
    std::vector<Slot> slots;
    Bytes bytes;
    for (const Wanted& each : wanted) {
      const CheckedCopies copy = read_good_copy(each);
      Slot& slot = slots.emplace_back(copy.slots[0]);
      slot.offset = static_cast<std::uint32_t>(bytes.size());
      bytes.insert(bytes.end(), copy.stored.begin(), copy.stored.end());
      if (!each.as_base) sent_bytes_ += slot.size;
    }
    to_.append(slots, bytes);
    meter_.advance(0);
    const std::lock_guard lock(mutex_);
    for (const Slot& slot : slots) {
      if (slot.is_delta()) bases_.push_back(slot.base);
    }
  }

  CheckedCopies read_good_copy(const Wanted& wanted) {
    std::optional<CheckedCopies> checked;
    const bool found = retry_while_store_changes(from_.index(), [&] {
      const std::vector<Copy> copies =
          wanted.as_base ? from_.index().find_whole(wanted.hash) : from_.index().find_decodable(wanted.hash);
      return std::any_of(copies.begin(), copies.end(),
                         [&](const Copy& copy) { return checked.emplace(from_, std::span(&copy, 1)).all_good(); });
    });
    if (!found) fail(Errc::damaged, "chunk {} is missing or damaged", to_xet_hex(wanted.hash));
    return std::move(*checked);
  }

  ChunkReader& from_;
  ChunkWriter& to_;
  Index& index_;  // Of the other store.
  ProgressMeter& meter_;
  std::vector<Wanted> wanted_;
  std::atomic<std::uint64_t> sent_bytes_ = 0;
  std::mutex mutex_;
  std::vector<Digest> bases_;
  TaskGroup tasks_;
};

}  // namespace
}  // namespace store

SnapshotInfo Store::copy(std::string_view name, const Store& to, const CopyOptions& options) const {
  using namespace store;
  require_store(*disk_);
  const Snapshot snapshot = open_snapshot(*disk_, name);
  const Name new_name = name_for_saving(snapshot.info.name);
  ProtectedDisk& disk = *to.disk_;
  // Copying again is no error, and still sends whatever has gone missing.
  const std::optional<Snapshot> there = store_exists(disk) ? read_snapshot(disk, new_name.key(disk)) : std::nullopt;
  const bool again = there && there->info.readable && there->root == snapshot.root;
  admit_save(disk, new_name, options.replace || again, {});

  const auto require_secrecy = [&] {
    if (!disk_->key_for_names() || disk.key_for_names() || options.decrypt) return;
    fail(Errc::invalid_argument, "{} is encrypted, but {} is not; if you mean that, ask to decrypt (--decrypt)",
         disk_->location(), disk.location());
  };
  if (store_exists(disk)) require_secrecy();
  Protection wanted = protection();
  wanted.encrypted = wanted.encrypted && !options.decrypt;
  prepare_for_writing(disk, wanted);
  require_secrecy();
  Lease lease(disk, Lease::Purpose::save);
  return lease.guard([&] {
    const Device device = given_or_host(execution_);
    Index source(*disk_);
    ChunkReader reader(source);
    Index index(disk, &lease);
    ProgressMeter meter(execution_.progress);
    Record record = snapshot;
    const auto send_missing = [&] {
      meter.begin("copying", snapshot.info.bytes);
      ChunkWriter writer(index, lease, device.backend().workers());
      Sender sender(reader, writer, index, device.backend().workers(), meter);
      walk_chunks(reader.getter(), snapshot.root, [&](const Ref& ref) { sender.offer(ref); });
      record.info.new_bytes = sender.finish();
      writer.finish();
      record.info.stored_bytes = writer.written_bytes();
    };
    reading(*disk_, snapshot, [&] {
      // A gc may re-encode deltas that have been sent, and drop their bases. The next pass finds them lacking.
      std::optional<Error> damage;
      const bool sent = retry_while_store_changes(source, [&] {
        try {
          send_missing();
          return true;
        } catch (const Error& error) {
          if (error.code() != Errc::damaged) throw;
          damage = error;
          return false;
        }
      });
      if (!sent) throw Error(*damage);
    });
    if (again && still_exists(disk, *there)) {
      record.info.sequence = there->info.sequence;
      finish_publishing(disk, there->version);
    } else {
      publish(disk, lease, new_name, options.replace, record);
    }
    return record.info;
  });
}

}  // namespace headrace
