#include "store/chunks/merge.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/trace.hpp"

namespace headrace::store {
namespace {

// Gives a run's entries in order, renumbered to the merged run's packs.
struct Cursor {
  // False at the end.
  bool advance() {
    while (true) {
      if (next == entries.size()) {
        if (const std::optional<Error> damage = damage_in([&] { entries = run->read_on(bucket); })) {
          throw UnreadableRun{run->path(), damage->code()};
        }
        if (entries.empty()) return false;
        next = 0;
      }
      current = entries[next++];
      if (!numbers[current.pack]) continue;
      current.pack = *numbers[current.pack];
      return true;
    }
  }

  const Run* run = nullptr;
  std::vector<std::optional<std::uint32_t>> numbers;
  std::uint64_t bucket = 0;
  std::vector<RunEntry> entries;
  std::size_t next = 0;
  RunEntry current;
};

}  // namespace

void merge_runs(std::span<const std::shared_ptr<Run>> runs, const std::function<bool(const std::string&)>& wanted,
                std::unique_ptr<Disk::Output> output) {
  const TraceScope trace("merge the index");
  std::vector<PackSummary> packs;
  std::unordered_set<std::string> taken;
  std::vector<Cursor> cursors(runs.size());
  std::vector<Cursor*> heap;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    cursors[i].run = runs[i].get();
    // A run lists all of a pack or none of it, so a pack that several list is taken from the first.
    for (const PackSummary& pack : runs[i]->packs()) {
      std::optional<std::uint32_t>& number = cursors[i].numbers.emplace_back();
      if (!wanted(pack.id) || !taken.insert(pack.id).second) continue;
      number = static_cast<std::uint32_t>(packs.size());
      packs.push_back(pack);
    }
    if (cursors[i].advance()) heap.push_back(&cursors[i]);
  }

  RunWriter writer(std::move(output), std::move(packs));
  const auto later = [](const Cursor* a, const Cursor* b) { return b->current < a->current; };
  std::make_heap(heap.begin(), heap.end(), later);
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), later);
    writer.add(heap.back()->current);
    if (heap.back()->advance()) {
      std::push_heap(heap.begin(), heap.end(), later);
    } else {
      heap.pop_back();
    }
  }
  writer.finish();
}

}  // namespace headrace::store
