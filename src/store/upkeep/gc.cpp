// docs/format.md argues why these steps, in this order, lose nothing.

#include "store/upkeep/gc.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/token.hpp"
#include "device/backend.hpp"
#include "headrace/store.hpp"
#include "store/chunks/damage_notes.hpp"
#include "store/disk/config.hpp"
#include "store/disk/layout.hpp"
#include "store/input/choose_device.hpp"
#include "store/snapshots/publish.hpp"
#include "store/upkeep/alone.hpp"
#include "store/upkeep/marks.hpp"
#include "store/upkeep/rebase.hpp"
#include "store/upkeep/rescue.hpp"
#include "store/upkeep/retirement.hpp"

namespace headrace {
namespace store {
namespace {

// Rescued at most this much at a time, so that gc needs little free space to make more.
constexpr std::uint64_t kRescueStep = 512 * kMiB;

struct Verdict {
  PackName name;
  std::uint64_t size = 0;       // On the disk.
  std::uint64_t live_size = 0;  // Roughly, with its share of the table.
  bool keep = false;
  bool noted = false;  // As damaged.
  std::vector<bool> live;

  [[nodiscard]] std::uint64_t dead_size() const { return size - live_size; }
};

Verdict judge(Disk& disk, const Pack& pack, PackMarks marks) {
  constexpr std::uint64_t kTableBytesForChunk = 43;
  const std::uint64_t size =
      pack.size != 0 ? disk.stored_size(pack.size) : disk.status(pack.name.path()).value_or(Disk::Status{}).size;
  const std::uint64_t live_bytes = marks.preferred_bytes + kTableBytesForChunk * marks.preferred_chunks;
  const std::uint64_t live_size = live_bytes == 0 ? 0 : std::min(size, disk.stored_size(live_bytes));
  // Rewriting a pack to gain a twentieth of it is not worth the traffic.
  const bool keep = !pack.noted && marks.preferred_chunks > 0 &&
                    (marks.preferred_chunks == pack.chunks || live_bytes >= pack.size - pack.size / 20);
  return {pack.name, size, live_size, keep, pack.noted, std::move(marks.live)};
}

// What one marking finds. The order of the members is the order in which the store must be looked at: a pack may be
// judged only by snapshots that were listed after its writer, and all who could have reused it, were seen to have
// ended.
struct Survey {
  Survey(Disk& disk, Lease* lease, const Device& device, ProgressMeter& meter)
      : candidates(list_packs(disk)),
        retirements(read_retirements(disk)),
        running(lease != nullptr ? lease->others_running() : peek_at_leases(disk)),
        snapshots(read_snapshots(disk)),
        index(disk, lease),
        reader(index, device) {
    std::map<std::string, std::shared_ptr<const Pack>> indexed;
    for (const std::shared_ptr<const Pack>& pack : index.packs()) indexed[pack->name.id] = pack;
    Marks marks = mark_live_chunks(snapshots, reader, device.backend().workers(), meter);
    families = std::move(marks.families);
    rebase_gain = keep_worth_rebasing(families);
    for (const PackName& name : candidates) {
      const std::shared_ptr<const Pack>& pack = indexed[name.id];
      if (!pack || pack->name != name || pack->in_doubt || is_running(running, name.id.substr(0, kTokenSize))) continue;
      verdicts.push_back(judge(disk, *pack, std::move(marks.packs[name.id])));
    }
    std::stable_sort(verdicts.begin(), verdicts.end(), [](const Verdict& a, const Verdict& b) {
      // One that holds only further copies of live chunks has no live size, but is not wholly dead.
      return std::pair(!a.live.empty(), a.live_size) < std::pair(!b.live.empty(), b.live_size);
    });
  }

  [[nodiscard]] bool is_noted(const PackName& name) const { return retirements.contains(name.retired_by); }
  [[nodiscard]] bool is_ripe(const PackName& name) const {
    const auto awaited = retirements.find(name.retired_by);
    return awaited != retirements.end() &&
           std::none_of(awaited->second.begin(), awaited->second.end(),
                        [&](const std::string& token) { return is_running(running, token); });
  }

  const std::vector<PackName> candidates;
  Retirements retirements;
  const std::vector<LeaseName> running;
  const std::vector<Snapshot> snapshots;
  Index index;
  ChunkReader reader;
  std::vector<Verdict> verdicts;  // The least alive first.
  std::vector<Family> families;
  std::uint64_t rebase_gain = 0;
};

class Collector {
 public:
  Collector(Disk& disk, Lease& lease, const Execution& execution)
      : disk_(disk), lease_(lease), device_(given_or_host(execution)), meter_(execution.progress) {}

  GcReport collect() {
    if (round(false)) round(true);
    // Only now, because it takes space before it gives any.
    if (rebase_families() && round(false)) round(true);
    report_.freed_bytes = deleted_bytes_ - std::min(deleted_bytes_, written_bytes_);
    return report_;
  }

  std::vector<std::string> replace_damaged() {
    only_damaged_ = true;
    if (round(false)) round(true);
    return deleted_;
  }

 private:
  // True if it may have written something. Without room for it, the rest of gc has still done its work.
  bool rebase_families() {
    if (families_.empty() || !report_.damaged.empty()) return false;
    Index index(disk_, &lease_);
    ChunkReader reader(index);
    std::uint64_t written = 0;
    const bool fitted = succeeds_unless(
        Errc::no_space, [&] { written = rebase(families_, reader, lease_, device_.backend().workers(), meter_); });
    written_bytes_ += written;
    return !fitted || written > 0;
  }

  // True if it retired packs that a fresh marking can delete at once.
  bool round(bool last) {
    Survey survey(disk_, &lease_, device_, meter_);
    if (!unawaited_.empty()) survey.retirements[unawaited_] = {};
    families_ = std::move(survey.families);
    // What the marking saw as forgotten or replaced must stay so after a power cut.
    tidy_snapshots(disk_);

    const std::string token = random_token();
    std::vector<Verdict*> doomed;
    std::vector<Verdict*> retired;
    std::set<std::string> notes_in_use = {token};
    report_.pending_bytes = 0;
    for (Verdict& pack : survey.verdicts) {
      if (only_damaged_ && !pack.noted) {
        notes_in_use.insert(pack.name.retired_by);
      } else if (pack.keep) {
        rename(pack, {});
      } else if (survey.is_ripe(pack.name)) {
        doomed.push_back(&pack);
      } else {
        report_.pending_bytes += pack.dead_size();
        if (!survey.is_noted(pack.name) && rename(pack, token)) retired.push_back(&pack);
        notes_in_use.insert(pack.name.retired_by);
      }
    }
    disk_.sync_folder(kPacks);
    const std::vector<LeaseName> awaited = retired.empty() ? std::vector<LeaseName>() : lease_.others_running();
    const bool again = !retired.empty() && awaited.empty() && !last;
    if (again) unawaited_ = token;

    survey.index.refresh();
    rescue(survey, doomed, true);
    if (!retired.empty() && !again) {
      write_retirement(disk_, lease_, token, awaited);
      // Until the packs go, saves must find their live chunks elsewhere, or they would store them again.
      rescue(survey, retired, false);
    }
    remove_retirements_except(disk_, notes_in_use);
    remove_stale_damage_notes();
    if (!again) {
      survey.index.merge_all();
      survey.index.flush();
    }
    return again;
  }

  void remove_stale_damage_notes() {
    std::set<std::string> ids = read_damage_notes(disk_);
    if (ids.empty()) return;
    for (const PackName& pack : list_packs(disk_)) ids.erase(pack.id);
    for (const std::string& id : ids) remove_damage_note(disk_, id);
  }

  bool rename(Verdict& pack, const std::string& retired_by) {
    const PackName name{pack.name.id, retired_by};
    if (name == pack.name) return true;
    if (!succeeds_unless(Errc::not_found, [&] { disk_.rename(pack.name.path(), name.path()); })) return false;
    pack.name = name;
    return true;
  }

  void rescue(Survey& survey, const std::vector<Verdict*>& packs, bool then_delete) {
    std::uint64_t total = 0;
    for (const Verdict* pack : packs) total += pack->live_size;
    meter_.begin("repacking", total);
    Rescuer rescuer(survey.reader, lease_, device_.backend().workers(), meter_);
    for (auto next = packs.begin(); next != packs.end();) {
      std::vector<const Verdict*> needless;
      // Wholly dead packs go first and alone, since that takes no writing.
      const bool dead = (*next)->live.empty();
      // On a full disk there is only the room that has been made so far, so the first steps are a pack each.
      const std::uint64_t spent = written_bytes_ + rescuer.written_bytes();
      const std::uint64_t room = then_delete ? deleted_bytes_ - std::min(deleted_bytes_, spent) : kRescueStep;
      const std::uint64_t step = std::clamp<std::uint64_t>(room / 2, 1, kRescueStep);
      for (std::uint64_t size = 0;
           next != packs.end() && (size == 0 || size + (*next)->live_size <= step) && (*next)->live.empty() == dead;
           ++next) {
        size += (*next)->live_size;
        if (const std::optional<std::string> reason = rescuer.rescue((*next)->name, (*next)->live)) {
          report_.damaged.push_back({(*next)->name.path(), *reason});
        } else {
          needless.push_back(*next);
        }
      }
      if (!dead) rescuer.flush();
      if (!then_delete) continue;
      for (const Verdict* pack : needless) {
        survey.reader.close(pack->name.id);
        remove(*pack);
      }
    }
    written_bytes_ += rescuer.written_bytes();
    if (then_delete && !packs.empty()) disk_.sync_folder(kPacks);
  }

  // By way of the lease, so that a gc that has lost it deletes nothing.
  void remove(const Verdict& pack) {
    const std::string bin = lease_.path(pack.name.id);
    if (!succeeds_unless(Errc::not_found, [&] { disk_.rename(pack.name.path(), bin); })) return lease_.require_held();
    disk_.remove(bin);
    deleted_bytes_ += pack.size;
    if (pack.noted) deleted_.push_back(PackName{pack.name.id, {}}.path());
  }

  Disk& disk_;
  Lease& lease_;
  const Device device_;
  ProgressMeter meter_;
  std::string unawaited_;  // The token of a retirement that found nothing running, and so needs no note.
  bool only_damaged_ = false;
  std::vector<std::string> deleted_;  // Of the packs that were noted as damaged.
  std::uint64_t deleted_bytes_ = 0;
  std::uint64_t written_bytes_ = 0;
  std::vector<Family> families_;  // As the last round found them.
  GcReport report_;
};

GcReport estimate(Disk& disk, const Execution& execution) {
  ProgressMeter meter(execution.progress);
  const Survey survey(disk, nullptr, given_or_host(execution), meter);
  GcReport report;
  (survey.running.empty() ? report.freed_bytes : report.pending_bytes) = survey.rebase_gain;
  for (const Verdict& pack : survey.verdicts) {
    if (!pack.keep) {
      (survey.running.empty() || survey.is_ripe(pack.name) ? report.freed_bytes : report.pending_bytes) +=
          pack.dead_size();
    }
  }
  return report;
}

}  // namespace

std::vector<std::string> replace_damaged_packs(Disk& disk, Lease& lease, const Execution& execution) {
  return Collector(disk, lease, execution).replace_damaged();
}

}  // namespace store

GcReport Store::gc(const GcOptions& options) const {
  using namespace store;
  require_store(*disk_);
  if (options.dry_run) return estimate(*disk_, execution_);
  prepare_for_writing(*disk_);
  GcReport report{.busy = true};
  try {
    run_alone(*disk_, [&](Lease& lease) { report = Collector(*disk_, lease, execution_).collect(); });
  } catch (const Error& error) {
    if (error.code() != Errc::no_space) throw;
    fail(Errc::no_space,
         "{} has no room to rewrite packs that are partly live; free up to 100 MiB there, or forget more snapshots",
         disk_->location());
  }
  return report;
}

}  // namespace headrace
