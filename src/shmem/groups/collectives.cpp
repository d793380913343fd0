#include "shmem/groups/collectives.hpp"

#include <bit>
#include <numeric>

#include "base/error.hpp"

namespace headrace::shmem {

using Side = Group::Side;

// A member's parent lies its lowest set bit before it, counting from the root, and its children the lower bits after.
void pass_down(const Group& group, Place dest, Local data, std::uint64_t bytes, int root, bool await_children) {
  Access& access = group.access();
  const Segments& segments = access.segments();
  const auto position = static_cast<unsigned>((group.rank() - root + group.size()) % group.size());
  const int level = position == 0 ? kMostRounds : std::countr_zero(position);
  if (position != 0) {
    if (await_children) group.tell(Side::before, level);
    group.hear(Side::before, level);
    data = segments.at(dest, segments.pe()).here;
  }
  for (int round = level - 1; round >= 0; --round) {
    if (position + (1U << round) >= static_cast<unsigned>(group.size())) continue;
    if (await_children) group.hear(Side::after, round);
    const Signal signal = group.signal(Side::after, round);
    access.put(segments.at(dest, signal.word.pe), data, Layout::contiguous(bytes), Completion::deferred, &signal);
  }
  // Else a signal of the next call could overtake one that waits for its data.
  access.quiet();
}

void broadcast(const Group& group, void* dest, const void* source, std::uint64_t bytes, int root, bool to_root) {
  if (root < 0 || root >= group.size()) {
    fail(Errc::invalid_argument, "there is no root {}; the {} PEs of the call count from 0", root, group.size());
  }
  if (bytes == 0) return;
  Access& access = group.access();
  const Segments& segments = access.segments();
  const Target own = segments.locate(dest, bytes, segments.pe());
  const Local data = segments.locate_source(source, bytes, segments.pe()).here;
  if (to_root && group.rank() == root && dest != source)
    access.put(own, data, Layout::contiguous(bytes), Completion::deferred);
  pass_down(group, own.place, data, bytes, root, true);
}

void collect(const Group& group, void* dest, const void* source, std::uint64_t bytes, bool same_size) {
  Access& access = group.access();
  const Segments& segments = access.segments();
  std::uint64_t start = group.rank() * bytes;
  std::uint64_t total = size_of_array(group.size(), bytes);
  const Local data =
      bytes == 0 ? Local(source, Locality::pageable) : segments.locate_source(source, bytes, segments.pe()).here;
  if (same_size) {
    group.sync();
  } else {
    const std::vector<long> sizes = group.share(static_cast<long>(bytes));
    start = std::accumulate(sizes.begin(), sizes.begin() + group.rank(), 0L);
    total = std::accumulate(sizes.begin(), sizes.end(), 0L);
  }
  for (int step = 1; step <= group.size() && bytes > 0; ++step) {
    const Target to = segments.locate(dest, total, group.pe((group.rank() + step) % group.size())).after(start);
    if (to.here.address != data.address) access.put(to, data, Layout::contiguous(bytes), Completion::deferred);
  }
  access.quiet();
  group.sync();
}

void all_to_all(const Group& group, void* dest, const void* source, const Layout& whole, const Layout& block) {
  Access& access = group.access();
  const Segments& segments = access.segments();
  const Place to = segments.locate(dest, whole.to_extent(), segments.pe()).place;
  const Local data = segments.locate_source(source, whole.from_extent(), segments.pe()).here;
  const std::uint64_t to_step = whole.count * whole.to_pitch / group.size();
  const std::uint64_t from_step = whole.count * whole.from_pitch / group.size();
  group.sync();
  for (int step = 1; step <= group.size(); ++step) {
    const int rank = (group.rank() + step) % group.size();
    access.put(segments.at(to, group.pe(rank)).after(group.rank() * to_step), data.after(rank * from_step), block,
               Completion::deferred);
  }
  access.quiet();
  group.sync();
}

}  // namespace headrace::shmem
