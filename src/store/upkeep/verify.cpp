#include <map>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "device/backend.hpp"
#include "headrace/store.hpp"
#include "store/chunks/damage_notes.hpp"
#include "store/disk/config.hpp"
#include "store/disk/layout.hpp"
#include "store/input/choose_device.hpp"
#include "store/snapshots/catalog.hpp"
#include "store/tree/browse.hpp"
#include "store/upkeep/inventory.hpp"
#include "store/upkeep/slices.hpp"

namespace headrace {
namespace store {
namespace {

// A forged tree may hold more and longer paths than any report could. So what lies deeper than this many bytes, and a
// damaged folder that is met again after this many entries were met again, are lost under the name of their folder.
constexpr std::size_t kLongestLostPath = 4096;
constexpr std::uint64_t kMostRepeatedEntries = 1 << 14;

// Saves and gc may run meanwhile, so a file that has gone is damage only if a snapshot that still exists needs it.
class Verifier {
 public:
  Verifier(ProtectedDisk& disk, const Execution& execution)
      : disk_(disk),
        device_(given_or_host(execution)),
        meter_(execution.progress),
        snapshots_(read_snapshots(disk)),
        index_(disk),
        reader_(index_, device_),
        get_(reader_.getter()) {}

  VerifyReport verify() {
    for (const Problem& problem : check_config(disk_)) damaged_[problem.path] = problem.reason;
    auto bad_runs = index_.check_runs([&] { meter_.advance(0); });
    has_bad_runs_ = !bad_runs.empty();
    damaged_.merge(bad_runs);
    if (has_parity_) {
      for (const std::string& path : list_files(disk_)) {
        if (!path.starts_with(kPacks)) check_stripes(path);
      }
    }
    const std::vector<std::shared_ptr<const Pack>> packs = index_.packs();
    std::uint64_t total = 0;
    for (const auto& pack : packs) total += pack->size;
    meter_.begin("verifying", total);
    for (const auto& pack : packs) {
      check_pack(pack);
      if (has_parity_) check_stripes(pack->name.path());
    }
    for (const Snapshot& snapshot : snapshots_) check_snapshot(snapshot);
    for (const auto& [path, reason] : damaged_) report_.damaged.push_back({path, reason});
    return report_;
  }

 private:
  // Of one snapshot.
  struct Findings {
    void lose(std::string_view path) {
      if (path.size() > kLongestLostPath) path = path.substr(0, path.rfind('/', kLongestLostPath));
      if (lost_paths.empty() || lost_paths.back() != path) lost_paths.emplace_back(path);
    }

    std::vector<std::string> lost_paths;
    std::map<std::string, std::string> damaged;
    std::set<Ref> bad_folders;
    std::set<Ref> bad_nodes;
    std::uint64_t repeated_entries = 0;
  };

  // Reads see through this damage, but there is that much less parity left.
  void check_stripes(const std::string& path) {
    StripedFile::Damage damage;
    damage_in([&] { damage = disk_.open_stripes(path)->examine(); });
    meter_.advance(0);
    if (damage.blocks == 0 || !disk_.status(path)) return;
    damaged_.try_emplace(path,
                         fmt::format("{} has damage in {} blocks, {}", path, damage.blocks,
                                     damage.lost == 0 ? "which repair can rebuild" : "more than its parity covers"));
  }

  void check_pack(const std::shared_ptr<const Pack>& pack) {
    const std::string path = pack->name.path();
    std::shared_ptr<const Disk::Input> input;
    PackTable table;
    const std::optional<Error> damage = damage_in([&] {
      input = disk_.open(path);
      table = read_pack_table(*input, pack->name.id, path);
    });
    if (damage && damage->code() != Errc::not_found) {
      damaged_[path] = damage->what();
      index_.note_damage(*pack);
    }
    if (damage) return;
    reader_.keep_open(pack->name.id, input);

    std::mutex mutex;
    std::set<std::uint16_t> bad;
    std::uint64_t altered = 0;
    const std::vector<std::span<const Slot>> slices = slice_slots(table.slots);
    device_.backend().workers().parallel_for(slices.size(), [&](std::size_t slice) {
      std::vector<Copy> copies;
      for (const Slot& slot : slices[slice]) copies.push_back({pack, slot});
      const CheckedCopies checked(reader_, copies);
      const std::vector<std::uint32_t> checks = stored_checks(checked.slots, checked.stored.data());
      meter_.advance(checked.stored.size());
      const std::lock_guard lock(mutex);
      for (std::size_t i = 0; i < copies.size(); ++i) {
        const std::uint16_t ordinal = copies[i].slot.ordinal;
        if (!checked.good[i]) bad.insert(ordinal);
        // A delta that is as it was written fails only for want of its base, which may rightly have gone.
        if ((!checked.good[i] && !copies[i].slot.is_delta()) || checks[i] != table.stored_checks[ordinal]) ++altered;
      }
    });
    if (altered > 0 && disk_.status(path)) {
      damaged_[path] = fmt::format("{} has damage in {} of its {} chunks", path, altered, table.slots.size());
      index_.note_damage(*pack);
    }
    if (altered == 0 && pack->noted) remove_damage_note(disk_, pack->name.id);
    report_.chunks += table.slots.size();
    report_.stored_bytes += disk_.stored_size(input->size());
    bad_ordinals_[pack->name.id] = std::move(bad);
  }

  void check_snapshot(const Snapshot& snapshot) {
    Findings findings;
    for (const Problem& problem : snapshot.bad_copies) findings.damaged[problem.path] = problem.reason;
    if (!snapshot.info.readable) findings.lose({});
    std::string walked;
    check_folder(snapshot.root, walked, 0, findings);
    if ((!findings.lost_paths.empty() || !findings.damaged.empty()) && !still_exists(disk_, snapshot)) return;
    ++report_.snapshots;
    damaged_.merge(findings.damaged);
    for (const std::string& path : findings.lost_paths) report_.lost.push_back({snapshot.info.name, path});
  }

  bool check_folder(const Ref& folder, std::string& path, std::size_t depth, Findings& findings) {
    if (sound_folders_.contains(folder)) return true;
    meter_.advance(0);
    const bool repeated = findings.bad_folders.contains(folder);
    if (repeated && findings.repeated_entries > kMostRepeatedEntries) {
      findings.lose(path);
      return false;
    }
    const auto [entries, damage] = salvage_folder(get_, folder);
    bool sound = check_list(folder, findings) && !damage;
    if (!sound) findings.lose(path);
    if (repeated) findings.repeated_entries += entries.size();
    for (const Entry& entry : entries) {
      const PathStep step(path, entry.name);
      if (entry.kind == EntryKind::folder) {
        sound = check_folder(entry.content, path, descend(depth), findings) && sound;
      } else if (!check_list(entry.content, findings)) {
        findings.lose(path);
        sound = false;
      }
    }
    (sound ? sound_folders_ : findings.bad_folders).insert(folder);
    return sound;
  }

  bool check_list(const Ref& ref, Findings& findings) {
    if (ref.level == Ref::kHole || sound_nodes_.contains(ref)) return true;
    if (findings.bad_nodes.contains(ref)) return false;
    bool sound = check_chunk(ref, findings);
    if (!ref.is_node()) return sound;
    std::vector<Ref> members;
    sound = sound && !damage_in([&] { members = read_node(get_, ref); });
    for (const Ref& member : members) sound = check_list(member, findings) && sound;
    (sound ? sound_nodes_ : findings.bad_nodes).insert(ref);
    return sound;
  }

  bool check_chunk(const Ref& ref, Findings& findings) {
    std::vector<Copy> copies = index_.find(ref.hash);
    const auto listed = [&] {
      return std::any_of(copies.begin(), copies.end(), [](const Copy& copy) { return copy.in_run; });
    };
    // A save writes the index before it publishes, so a run that should list this chunk is lost.
    if (!copies.empty() && !listed() && !has_bad_runs_ && !findings.damaged.contains(kIndex)) {
      const auto look_again = [&] {
        copies = index_.find(ref.hash);
        return listed();
      };
      if (!retry_while_store_changes(index_, look_again)) {
        findings.damaged[kIndex] = "part of the index is lost; repair rebuilds it, as does the next save or gc";
      }
    }

    const auto fits = [&](std::uint64_t size) { return ref.is_node() || size == ref.size; };
    for (const Copy& copy : copies) {
      const auto bad = bad_ordinals_.find(copy.pack->name.id);
      if (bad != bad_ordinals_.end() && !bad->second.contains(copy.slot.ordinal) && fits(copy.slot.size)) return true;
    }
    // It may lie in a pack whose table is damaged, or have been moved since the packs were read.
    if (Bytes chunk; !damage_in([&] { chunk = get_(ref.hash); })) return fits(chunk.size());
    for (const Copy& delta : std::vector(copies)) {
      const std::vector<Copy> bases = delta.slot.is_delta() ? index_.find(delta.slot.base) : std::vector<Copy>();
      copies.insert(copies.end(), bases.begin(), bases.end());
    }
    for (const Copy& copy : copies) {
      if (!copy.pack->present) findings.damaged[copy.pack->name.path()] = copy.pack->name.path() + " is missing";
    }
    return false;
  }

  ProtectedDisk& disk_;
  const bool has_parity_ = read_features(disk_).value_or(Features{}).parity != Parity{};
  const Device device_;
  ProgressMeter meter_;
  const std::vector<Snapshot> snapshots_;  // Listed before the index is loaded, so that it knows their chunks.
  Index index_;
  ChunkReader reader_;
  const GetChunk get_;
  std::unordered_map<std::string, std::set<std::uint16_t>> bad_ordinals_;  // For each pack that was read through.
  bool has_bad_runs_ = false;
  std::set<Ref> sound_folders_;
  std::set<Ref> sound_nodes_;
  std::map<std::string, std::string> damaged_;
  VerifyReport report_;
};

}  // namespace
}  // namespace store

VerifyReport Store::verify() const {
  store::require_store(*disk_);
  return store::Verifier(*disk_, execution_).verify();
}

}  // namespace headrace
