#include "store/chunks/index.hpp"

#include <algorithm>
#include <mutex>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/trace.hpp"
#include "store/chunks/damage_notes.hpp"
#include "store/chunks/merge.hpp"
#include "store/disk/layout.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {
namespace {

// These bound memory: about 120 bytes for each loose chunk, and 4 for each entry of a run being written.
constexpr std::size_t kMostLoose = 1 << 18;
constexpr std::uint64_t kMostInRun = 1 << 24;
constexpr std::uint64_t kFilterBudget = 96 * kMiB;
constexpr std::size_t kFewRuns = 8;

std::shared_ptr<Pack> make_pack(PackName name, bool present, std::uint64_t size, std::size_t chunks) {
  auto pack = std::make_shared<Pack>();
  pack->name = std::move(name);
  pack->present = present;
  pack->size = size;
  pack->chunks = static_cast<std::uint32_t>(chunks);
  return pack;
}

auto preference(const Copy& copy) {
  return std::tuple(!copy.pack->present, copy.pack->name.retired(), copy.pack->noted, copy.slot.is_delta(),
                    std::string_view(copy.pack->name.id), copy.slot.ordinal);
}

}  // namespace

std::vector<PackName> list_packs(Disk& disk) {
  // A listing may miss a file that is renamed while it runs, but the next one finds it.
  std::map<std::string, PackName> by_id;
  for (int pass = 0; pass < 2; ++pass) {
    for (const std::string& file : disk.list(kPacks)) {
      if (const std::optional<PackName> name = PackName::parse(file)) by_id[name->id] = *name;
    }
  }
  std::vector<PackName> names;
  names.reserve(by_id.size());
  for (auto& [id, name] : by_id) names.push_back(std::move(name));
  return names;
}

std::vector<std::string> list_runs(Disk& disk) {
  std::vector<std::string> paths;
  for (const std::string& file : disk.list(kIndex)) {
    if (file.size() == kIdSize && is_hex(file)) paths.push_back(join_path(kIndex, file));
  }
  return paths;
}

Index::Index(Disk& disk, Lease* lease) : disk_(disk), lease_(lease) { load(list()); }

// Runs first: every pack that they list was published before them, so one that is not found afterwards is really gone.
Index::Listing Index::list() {
  Listing listing;
  listing.runs = list_runs(disk_);
  listing.packs = list_packs(disk_);
  return listing;
}

void Index::open_runs() {
  std::map<std::string, std::shared_ptr<Run>> known;
  for (ListedRun& listed : std::exchange(runs_, {})) known[listed.run->path()] = listed.run;
  std::uint64_t filter_bytes = 0;
  for (const std::string& path : listing_.runs) {
    if (bad_runs_.contains(path)) continue;
    const auto opening = [&] {
      std::shared_ptr<Run> run = known.contains(path) ? known[path] : std::make_shared<Run>(disk_, path);
      filter_bytes += run->filter_size();
      if (!known.contains(path) && filter_bytes <= kFilterBudget) run->load_filter();
      runs_.push_back({run, {}});
    };
    if (const std::optional<Error> damage = damage_in(opening)) bad_runs_[path] = damage->code() != Errc::io;
  }
}

void Index::load(Listing listing) {
  const TraceScope trace("load the index");
  ++version_;
  stale_ = true;
  // A merge may take runs from under us. Finding its result is cheaper than reading their packs.
  for (int attempt = 1;; ++attempt) {
    listing_ = std::move(listing);
    const std::size_t bad = bad_runs_.size();
    open_runs();
    if (bad_runs_.size() == bad || attempt == 3) break;
    listing = list();
  }

  std::map<std::string, PackName> unlisted;
  for (const PackName& name : listing_.packs) unlisted[name.id] = name;
  const std::set<std::string> noted = read_damage_notes(disk_);
  packs_.clear();
  for (ListedRun& listed : runs_) {
    for (const PackSummary& summary : listed.run->packs()) {
      std::shared_ptr<const Pack>& pack = packs_[summary.id];
      if (!pack) {
        const auto file = unlisted.extract(summary.id);
        const auto made =
            make_pack(file ? file.mapped() : PackName{summary.id, {}}, !file.empty(), summary.size, summary.chunks);
        made->noted = noted.contains(summary.id);
        pack = made;
      }
      listed.packs.push_back(pack);
    }
  }

  loose_ = {};
  loose_packs_.clear();
  for (const auto& entry : unlisted) {
    const PackName& name = entry.second;
    std::uint64_t size = 0;
    PackTable table;
    const std::optional<Error> damage = damage_in([&] {
      const auto input = disk_.open(name.path());
      table = read_pack_table(*input, name.id, name.path());
      size = input->size();
    });
    const std::shared_ptr<Pack> pack = make_pack(name, true, size, table.slots.size());
    pack->in_doubt = damage && damage->code() != Errc::damaged;
    pack->noted = noted.contains(name.id);
    packs_[name.id] = pack;
    if (!damage) add_loose(pack, table.slots);
  }
  stale_ = false;
}

void Index::load_if_stale() {
  if (stale_) load(list());
}

void Index::refresh() {
  const std::unique_lock lock(mutex_);
  if (Listing listing = list(); stale_ || listing != listing_) load(std::move(listing));
}

std::map<std::string, std::string> Index::check_runs(const std::function<void()>& alive) {
  std::map<std::string, std::string> reasons;
  for (const std::string& path : list_runs(disk_)) {
    const std::optional<Error> damage = damage_in([&] {
      Run run(disk_, path);
      run.load_filter();
      for (std::uint64_t bucket = 0; !run.read_on(bucket).empty();) alive();
    });
    if (!damage || damage->code() == Errc::not_found) continue;
    reasons[path] = damage->what();
    const std::unique_lock lock(mutex_);
    stale_ |= bad_runs_.emplace(path, damage->code() != Errc::io).second;
  }
  return reasons;
}

std::vector<Copy> Index::find(const Digest& hash) {
  std::vector<Copy> copies;
  std::shared_lock lock(mutex_);
  const auto again_after = [&](const auto& change) {
    lock.unlock();
    std::unique_lock exclusive(mutex_);
    change();
    load_if_stale();
    exclusive.unlock();
    return find(hash);
  };
  if (stale_) return again_after([] {});
  for (const ListedRun& listed : runs_) listed.run->expect(hash);
  for (const ListedRun& listed : runs_) {
    if (!listed.run->may_hold(hash)) continue;
    std::vector<RunEntry> entries;
    if (const std::optional<Error> damage = damage_in([&] { entries = listed.run->find(hash); })) {
      return again_after(
          [&, path = listed.run->path()] { stale_ |= bad_runs_.emplace(path, damage->code() != Errc::io).second; });
    }
    for (const RunEntry& entry : entries) copies.push_back({listed.packs[entry.pack], entry.slot, true});
  }
  loose_.find(hash, [&](const RunEntry& entry) { copies.push_back({loose_packs_[entry.pack], entry.slot, false}); });
  std::sort(copies.begin(), copies.end(), [](const Copy& a, const Copy& b) { return preference(a) < preference(b); });
  const auto same = [](const Copy& a, const Copy& b) { return preference(a) == preference(b); };
  copies.erase(std::unique(copies.begin(), copies.end(), same), copies.end());
  return copies;
}

std::vector<Copy> Index::find_whole(const Digest& hash) {
  std::vector<Copy> copies = find(hash);
  std::erase_if(copies, [](const Copy& copy) { return !copy.pack->present || copy.slot.is_delta(); });
  return copies;
}

std::vector<Copy> Index::find_decodable(const Digest& hash) {
  std::vector<Copy> copies = find(hash);
  std::erase_if(copies, [&](const Copy& copy) {
    return !copy.pack->present || (copy.slot.is_delta() && find_whole(copy.slot.base).empty());
  });
  return copies;
}

bool Index::is_reusable(const Pack& pack) {
  if (!pack.present || pack.name.retired() || pack.noted) return false;
  if (pack.length == Pack::Length::unknown) {
    const std::uint64_t size = disk_.status(pack.name.path()).value_or(Disk::Status{}).size;
    pack.length = size == disk_.stored_size(pack.size) ? Pack::Length::right : Pack::Length::wrong;
  }
  return pack.length == Pack::Length::right;
}

bool Index::can_reuse(const Digest& hash) {
  const std::vector<Copy> copies = find(hash);
  return std::any_of(copies.begin(), copies.end(), [&](const Copy& copy) {
    return is_reusable(*copy.pack) && (!copy.slot.is_delta() || reusable_base(copy.slot.base));
  });
}

std::optional<Copy> Index::reusable_base(const Digest& hash) {
  for (const Copy& copy : find_whole(hash)) {
    if (is_reusable(*copy.pack)) return copy;
  }
  return std::nullopt;
}

std::optional<Copy> Index::base_near(const Digest& hash) {
  for (const Copy& copy : find(hash)) {
    if (!copy.slot.is_delta() && is_reusable(*copy.pack)) return copy;
    if (std::optional<Copy> base = copy.slot.is_delta() ? reusable_base(copy.slot.base) : std::nullopt) return base;
  }
  return std::nullopt;
}

std::vector<std::shared_ptr<const Pack>> Index::packs() {
  const std::unique_lock lock(mutex_);
  load_if_stale();
  std::vector<std::shared_ptr<const Pack>> present;
  for (const auto& [id, pack] : packs_) {
    if (pack->present) present.push_back(pack);
  }
  return present;
}

std::vector<Slot> Index::slots_listed_for(const std::string& id) {
  const std::unique_lock lock(mutex_);
  load_if_stale();
  std::vector<Slot> slots;
  for (const ListedRun& listed : runs_) {
    const auto is_it = [&](const std::shared_ptr<const Pack>& pack) { return pack->name.id == id; };
    const std::size_t place = std::find_if(listed.packs.begin(), listed.packs.end(), is_it) - listed.packs.begin();
    if (place == listed.packs.size()) continue;
    std::uint64_t bucket = 0;
    for (std::vector<RunEntry> entries; !(entries = listed.run->read_on(bucket)).empty();) {
      for (const RunEntry& entry : entries) {
        if (entry.pack == place) slots.push_back(entry.slot);
      }
    }
    break;
  }
  std::sort(slots.begin(), slots.end(), [](const Slot& a, const Slot& b) { return a.ordinal < b.ordinal; });
  return slots;
}

void Index::note_damage(const Pack& pack) {
  if (pack.found_damaged.exchange(true) || pack.noted) return;
  damage_in([&] {
    if (disk_.status(pack.name.path())) write_damage_note(disk_, pack.name.id);
  });
}

void Index::add(const std::string& id, std::uint64_t size, std::span<const Slot> slots) {
  const std::unique_lock lock(mutex_);
  load_if_stale();
  if (std::shared_ptr<const Pack>& pack = packs_[id]; !pack || pack->in_doubt) {
    pack = make_pack({id, {}}, true, size, slots.size());
    add_loose(pack, slots);
  }
}

void Index::add_loose(const std::shared_ptr<const Pack>& pack, std::span<const Slot> slots) {
  for (const Slot& slot : slots) loose_.add({slot, static_cast<std::uint32_t>(loose_packs_.size())});
  loose_packs_.push_back(pack);
  if (lease_ != nullptr && loose_.size() >= kMostLoose) write_loose();
}

void Index::write_loose() {
  const TraceScope trace("write the index");
  disk_.sync_folder(kPacks);
  if (loose_packs_.empty()) return;
  std::vector<PackSummary> summaries;
  summaries.reserve(loose_packs_.size());
  for (const auto& pack : loose_packs_) summaries.push_back({pack->name.id, pack->size, pack->chunks});

  const std::string id = lease_->new_id();
  RunWriter writer(disk_.create(lease_->path(id)), std::move(summaries));
  loose_.for_each_in_order([&](const RunEntry& entry) { writer.add(entry); });
  written_bytes_ += disk_.stored_size(writer.finish());
  const std::string path = join_path(kIndex, id);
  disk_.rename(lease_->path(id), path);
  added_entries_ += loose_.size();

  std::shared_ptr<Run> run;
  std::uint64_t filter_bytes = 0;
  for (const ListedRun& listed : runs_) filter_bytes += listed.run->filter_size();
  // Somebody may have merged it away already; then the chunks stay loose.
  const auto opening = [&] {
    run = std::make_shared<Run>(disk_, path);
    if (filter_bytes + run->filter_size() <= kFilterBudget) run->load_filter();
  };
  if (!succeeds_unless(Errc::not_found, opening)) return;
  runs_.push_back({run, std::exchange(loose_packs_, {})});
  loose_ = {};
}

void Index::flush() {
  const std::unique_lock lock(mutex_);
  load_if_stale();
  write_loose();
  // Also for runs that we rely on but their writers have not synced yet.
  disk_.sync_folder(kIndex);
  // A bad run may still be all that says where the chunks of a pack with a bad table are.
  if (std::any_of(packs_.begin(), packs_.end(), [](const auto& pack) { return pack.second->size == 0; })) return;
  for (const auto& [path, certain] : bad_runs_) {
    if (certain) disk_.remove(path);
  }
}

std::vector<std::shared_ptr<Run>> Index::runs_by_size() const {
  std::vector<std::shared_ptr<Run>> runs;
  runs.reserve(runs_.size());
  for (const ListedRun& listed : runs_) runs.push_back(listed.run);
  std::sort(runs.begin(), runs.end(), [](const auto& a, const auto& b) { return a->entries() < b->entries(); });
  return runs;
}

void Index::merge(const std::vector<std::shared_ptr<Run>>& runs) {
  const auto present = [&](const std::string& id) { return packs_.contains(id) && packs_[id]->present; };
  const bool needed = std::any_of(runs.begin(), runs.end(), [&](const auto& run) {
    return std::any_of(run->packs().begin(), run->packs().end(),
                       [&](const PackSummary& pack) { return present(pack.id); });
  });
  if (needed) {
    const std::string id = lease_->new_id();
    try {
      merge_runs(runs, present, disk_.create(lease_->path(id)));
    } catch (const UnreadableRun& unreadable) {
      bad_runs_[unreadable.path] = unreadable.code != Errc::io;
      return load(list());
    }
    disk_.rename(lease_->path(id), join_path(kIndex, id));
    disk_.sync_folder(kIndex);
  }
  for (const std::shared_ptr<Run>& run : runs) disk_.remove(run->path());
  load(list());
}

void Index::merge_some(std::uint64_t added_by_others) {
  const std::unique_lock lock(mutex_);
  load_if_stale();
  std::vector<std::shared_ptr<Run>> runs = runs_by_size();
  if (runs.size() <= kFewRuns) return;
  // The smallest runs, up to the last that does not dwarf those before it. So an entry's run grows by half each time
  // that it is rewritten.
  const std::uint64_t budget =
      std::clamp<std::uint64_t>(16 * (added_entries_ + added_by_others), 2 * kMostLoose, kMostInRun);
  std::size_t count = 0;
  for (std::uint64_t i = 0, total = 0; i < runs.size() && total + runs[i]->entries() <= budget;
       total += runs[i++]->entries()) {
    if (runs[i]->entries() <= 2 * total) count = i + 1;
  }
  runs.resize(count);
  if (count > 1) merge(runs);
}

void Index::merge_all() {
  const std::unique_lock lock(mutex_);
  load(list());
  std::vector<std::vector<std::shared_ptr<Run>>> groups;
  std::uint64_t total = kMostInRun + 1;
  for (const std::shared_ptr<Run>& run : runs_by_size()) {
    if ((total += run->entries()) > kMostInRun) {
      groups.emplace_back();
      total = run->entries();
    }
    groups.back().push_back(run);
  }
  for (const auto& group : groups) {
    const auto gone = [&](const PackSummary& pack) { return !packs_.contains(pack.id) || !packs_[pack.id]->present; };
    if (group.size() > 1 || std::any_of(group[0]->packs().begin(), group[0]->packs().end(), gone)) merge(group);
  }
}

}  // namespace headrace::store
