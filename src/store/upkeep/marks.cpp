#include "store/upkeep/marks.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "base/error.hpp"
#include "base/shares.hpp"
#include "base/trace.hpp"
#include "store/tree/entry.hpp"
#include "store/upkeep/copy_set.hpp"
#include "store/upkeep/slices.hpp"

namespace headrace::store {
namespace {

// These bound memory, at 72 bytes each.
constexpr std::size_t kMostDeltas = 1 << 21;
constexpr std::size_t kCopiesInTask = 32;

struct Delta {
  Digest base;
  Digest hash;
  std::uint32_t stored_size;
  std::uint32_t order;
};

class Marker {
 public:
  Marker(ChunkReader& reader, ProgressMeter& meter)
      : reader_(reader), index_(reader.index()), get_(reader.getter()), meter_(meter) {}

  // A subtree is remembered only once it is wholly marked, because a failure may turn out not to matter.
  void mark_folder(const Ref& folder, std::size_t depth) {
    if (folders_.contains(folder)) return;
    meter_.advance(0);
    mark_list(folder);
    for (const Entry& entry : read_folder(get_, folder)) {
      entry.kind == EntryKind::folder ? mark_folder(entry.content, descend(depth)) : mark_list(entry.content);
    }
    folders_.insert(folder);
  }

  Marks finish(ThreadPool& workers) {
    settle_contests(workers);
    marks_.families = find_families();
    for (auto& [id, bits] : live_.take()) marks_.packs[id].live = std::move(bits);
    return std::move(marks_);
  }

 private:
  void mark_list(const Ref& ref) {
    if (ref.level == Ref::kHole || nodes_.contains(ref)) return;
    mark_chunk(ref.hash);
    if (!ref.is_node()) return;
    meter_.advance(0);
    for (const Ref& member : read_node(get_, ref)) mark_list(member);
    nodes_.insert(ref);
  }

  void mark_chunk(const Digest& hash) {
    std::vector<Copy> copies;
    const bool found =
        retry_while_store_changes(index_, [&] { return !(copies = index_.find_decodable(hash)).empty(); });
    if (!found) fail(Errc::damaged, "chunk {} is missing", to_xet_hex(hash));
    bool fresh = false;
    for (const Copy& copy : copies) fresh = named_.insert(copy) || fresh;
    if (!fresh) return;
    const Digest& base = copies[0].slot.base;
    if (std::all_of(copies.begin(), copies.end(), [&](const Copy& copy) { return copy.slot.base == base; })) {
      keep(copies);
    } else {
      contested_.push_back(std::move(copies));
    }
  }

  // They are of one chunk, and all rest on the same base or on none.
  void keep(const std::vector<Copy>& copies) {
    const Copy& first = copies.front();
    const bool fresh = !live_.contains(first);
    for (const Copy& copy : copies) live_.insert(copy);
    if (fresh) {
      auto& pack = marks_.packs[first.pack->name.id];
      ++pack.preferred_chunks;
      pack.preferred_bytes += first.slot.stored_size;
    }
    if (!first.slot.is_delta()) return;
    const std::vector<Copy> bases = index_.find_whole(first.slot.base);
    if (bases.empty()) fail(Errc::damaged, "chunk {} is missing", to_xet_hex(first.slot.base));
    keep(bases);
    if (fresh) note({first.slot.base, first.slot.hash, first.slot.stored_size, deltas_met_++});
  }

  // Where there are too many, whole families are dropped.
  void note(const Delta& delta) {
    const auto dropped = [&](const Delta& each) { return ((DigestHasher()(each.base) ^ salt_) & sieve_) != 0; };
    if (!dropped(delta)) deltas_.push_back(delta);
    if (deltas_.size() < kMostDeltas) return;
    sieve_ = 2 * sieve_ + 1;
    std::erase_if(deltas_, dropped);
  }

  // A chunk whose copies rest on different things keeps one kind, so that the other bases can go: whole if it can, or
  // else on a base that stays anyway. Nothing is given up until a copy of that kind has been read and found good.
  void settle_contests(ThreadPool& workers) {
    const auto rank = [&](const Copy& copy) {
      if (!copy.slot.is_delta()) return 0;
      const std::vector<Copy> bases = index_.find_whole(copy.slot.base);
      return !bases.empty() && (named_.contains(bases[0]) || live_.contains(bases[0])) ? 1 : 2;
    };
    std::vector<std::optional<Digest>> winners(contested_.size());
    in_shares(workers, contested_.size(), kCopiesInTask, [&](std::size_t first, std::size_t end) {
      meter_.advance(0);
      for (std::size_t i = first; i < end; ++i) {
        std::vector<Copy> ranked = contested_[i];
        std::stable_sort(ranked.begin(), ranked.end(), [&](const Copy& a, const Copy& b) { return rank(a) < rank(b); });
        const auto good = std::find_if(ranked.begin(), ranked.end(), [&](const Copy& copy) {
          return CheckedCopies(reader_, {&copy, 1}).all_good();
        });
        if (good != ranked.end()) winners[i] = good->slot.base;
      }
    });
    for (std::size_t i = 0; i < contested_.size(); ++i) {
      std::map<Digest, std::vector<Copy>> kinds;
      for (const Copy& copy : contested_[i]) kinds[copy.slot.base].push_back(copy);
      for (const auto& [base, copies] : kinds) {
        if (winners[i].value_or(base) == base) keep(copies);
      }
    }
  }

  std::vector<Family> find_families() {
    std::stable_sort(deltas_.begin(), deltas_.end(), [](const Delta& a, const Delta& b) { return a.base < b.base; });
    std::vector<Family> families;
    for (auto next = deltas_.begin(); next != deltas_.end();) {
      const Digest base = next->base;
      Family family;
      for (; next != deltas_.end() && next->base == base; ++next) {
        family.members.push_back(next->hash);
        family.order = next->order;
        family.delta_size += family.newest_size = next->stored_size;
      }
      const std::vector<Copy> copies = index_.find_whole(base);
      if (copies.empty() || named_.contains(copies[0])) continue;
      family.base_size = copies[0].slot.stored_size;
      families.push_back(std::move(family));
    }
    std::sort(families.begin(), families.end(), [](const Family& a, const Family& b) { return a.order < b.order; });
    return families;
  }

  ChunkReader& reader_;
  Index& index_;
  const GetChunk get_;
  ProgressMeter& meter_;
  // Apart, because the same bytes may be a folder in one place and a file in another.
  std::set<Ref> folders_;
  std::set<Ref> nodes_;
  CopySet named_;  // Those of the chunks that snapshots name, as opposed to need.
  CopySet live_;
  std::vector<std::vector<Copy>> contested_;
  std::vector<Delta> deltas_;
  std::uint32_t deltas_met_ = 0;
  const std::size_t salt_ = std::random_device()();
  std::size_t sieve_ = 0;
  Marks marks_;
};

}  // namespace

Marks mark_live_chunks(const std::vector<Snapshot>& snapshots, ChunkReader& reader, ThreadPool& workers,
                       ProgressMeter& meter) {
  const TraceScope trace("mark");
  meter.begin("marking");
  Marker marker(reader, meter);
  for (const Snapshot& snapshot : snapshots) {
    const std::optional<Error> damage = snapshot.info.readable
                                            ? damage_in([&] { marker.mark_folder(snapshot.root, 0); })
                                            : Error(Errc::damaged, "its record is lost");
    if (!damage || !still_exists(reader.index().disk(), snapshot)) continue;
    fail(Errc::damaged,
         "snapshot '{}' is damaged ({}), so gc deletes nothing; restore what you can of it, then forget it",
         snapshot.info.name, damage->what());
  }
  return marker.finish(workers);
}

}  // namespace headrace::store
