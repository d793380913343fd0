#include "store/upkeep/marks.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "store/tree/entry.hpp"

namespace headrace::store {
namespace {

class Marker {
 public:
  Marker(ChunkReader& reader, ProgressMeter& meter) : index_(reader.index()), get_(reader.getter()), meter_(meter) {}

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

  std::map<std::string, PackMarks> take() { return std::move(marks_); }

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
    const bool found = retry_while_store_changes(index_, [&] {
      copies = index_.find(hash);
      std::erase_if(copies, [](const Copy& copy) { return !copy.pack->present; });
      return !copies.empty();
    });
    if (!found) fail(Errc::damaged, "chunk {} is missing", to_xet_hex(hash));
    for (const Copy& copy : copies) {
      PackMarks& marks = marks_[copy.pack->name.id];
      if (marks.live.size() <= copy.slot.ordinal) {
        marks.live.resize(std::max<std::size_t>(copy.pack->chunks, copy.slot.ordinal + 1));
      }
      if (!marks.live[copy.slot.ordinal] && &copy == &copies.front()) {
        ++marks.preferred_chunks;
        marks.preferred_bytes += copy.slot.stored_size;
      }
      marks.live[copy.slot.ordinal] = true;
    }
  }

  Index& index_;
  const GetChunk get_;
  ProgressMeter& meter_;
  // Apart, because the same bytes may be a folder in one place and a file in another.
  std::set<Ref> folders_;
  std::set<Ref> nodes_;
  std::map<std::string, PackMarks> marks_;
};

}  // namespace

std::map<std::string, PackMarks> mark_live_chunks(const std::vector<Snapshot>& snapshots, ChunkReader& reader,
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
  return marker.take();
}

}  // namespace headrace::store
