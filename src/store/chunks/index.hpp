#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <shared_mutex>
#include <vector>

#include "store/chunks/loose_entries.hpp"
#include "store/chunks/run.hpp"
#include "store/disk/lease.hpp"

namespace headrace::store {

struct Pack {
  PackName name;
  bool present = false;
  // Both 0 where neither a run nor the pack's own table could say.
  std::uint64_t size = 0;
  std::uint32_t chunks = 0;
  // Its table could not be read, for a reason that may pass.
  bool in_doubt = false;
  // Somebody had left a note of damage in it when the index was loaded.
  bool noted = false;
  mutable std::atomic<bool> found_damaged = false;  // By us.
  // Whether the file has that size, once somebody has looked.
  enum class Length { unknown, right, wrong };
  mutable std::atomic<Length> length = Length::unknown;
};

struct Copy {
  std::shared_ptr<const Pack> pack;
  Slot slot;
  bool in_run = false;
};

// Says where chunks are. The packs are the truth and the runs only spare us reading them: the tables of packs that no
// sound run lists are read directly, so a run may be lost, damaged or merged away at any moment. Any thread may call.
class Index {
 public:
  // With a lease it may write runs. Look-ups are safe from gc only if that lease was taken first.
  explicit Index(Disk& disk, Lease* lease = nullptr);

  [[nodiscard]] Disk& disk() const { return disk_; }

  // Packs in use come first, then those with a note of damage, retired ones and missing ones; within those, whole
  // copies first, then by id.
  std::vector<Copy> find(const Digest& hash);
  // Of those, the ones that are present and can serve as a base.
  std::vector<Copy> find_whole(const Digest& hash);
  // Those that are present, and are whole or have a base that is.
  std::vector<Copy> find_decodable(const Digest& hash);

  // Whether a new snapshot may name the chunk without storing it.
  bool can_reuse(const Digest& hash);
  // A whole copy that a new delta may rest on.
  std::optional<Copy> reusable_base(const Digest& hash);
  // The same of this chunk, or else of its own base: so deltas never form chains.
  std::optional<Copy> base_near(const Digest& hash);

  // Those that are present.
  std::vector<std::shared_ptr<const Pack>> packs();

  // What the runs say of a pack, in order of ordinal. Reads them all through.
  std::vector<Slot> slots_listed_for(const std::string& id);
  // Leaves a note, unless the pack has merely gone.
  void note_damage(const Pack& pack);

  // Looks at the store again. The version changes whenever what was found does.
  void refresh();
  [[nodiscard]] std::uint64_t version() const { return version_; }

  // Reads every run through, calling `alive` now and then, and uses the bad ones no more. Gives their paths, and why.
  std::map<std::string, std::string> check_runs(const std::function<void()>& alive);

  // Takes note of a pack that we have just published.
  void add(const std::string& id, std::uint64_t size, std::span<const Slot> slots);
  // Makes every pack that we know of durable, and then runs that list them all.
  void flush();
  // Merges runs if there are many, at a cost in proportion to the chunks that we, and others on our behalf, have added.
  void merge_some(std::uint64_t added_by_others = 0);
  // Merges all runs that it is worth merging, leaving out packs that are gone.
  void merge_all();

  [[nodiscard]] std::uint64_t written_bytes() const { return written_bytes_; }

 private:
  struct ListedRun {
    std::shared_ptr<Run> run;
    std::vector<std::shared_ptr<const Pack>> packs;
  };
  struct Listing {
    std::vector<std::string> runs;
    std::vector<PackName> packs;

    friend bool operator==(const Listing&, const Listing&) = default;
  };

  bool is_reusable(const Pack& pack);

  // All of these need the exclusive lock.
  Listing list();
  void load(Listing listing);
  void open_runs();
  void add_loose(const std::shared_ptr<const Pack>& pack, std::span<const Slot> slots);
  void write_loose();
  void merge(const std::vector<std::shared_ptr<Run>>& runs);
  void load_if_stale();
  [[nodiscard]] std::vector<std::shared_ptr<Run>> runs_by_size() const;

  Disk& disk_;
  Lease* const lease_;
  std::shared_mutex mutex_;
  std::atomic<std::uint64_t> version_ = 0;
  Listing listing_;
  std::map<std::string, std::shared_ptr<const Pack>> packs_;
  std::vector<ListedRun> runs_;
  // Each with whether its damage is certain, rather than an error that may pass.
  std::map<std::string, bool> bad_runs_;
  // What is loaded must not be used: a load failed half-way, or a run has turned out bad.
  bool stale_ = true;
  // The chunks of packs that no run lists yet.
  std::vector<std::shared_ptr<const Pack>> loose_packs_;
  LooseEntries loose_;
  std::uint64_t added_entries_ = 0;
  std::atomic<std::uint64_t> written_bytes_ = 0;
};

// The packs that are present. Where a rename shows one under two names, the retired name is given.
std::vector<PackName> list_packs(Disk& disk);
std::vector<std::string> list_runs(Disk& disk);

}  // namespace headrace::store
