#include "store/save/typed_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "kernels/host/simd.hpp"
#include "kernels/xet.hpp"
#include "store/save/counterparts.hpp"
#include "store/save/opener.hpp"
#include "store/typed/typed_writer.hpp"

namespace headrace::store {
namespace {

// A smaller array would cost more in the index than it could save.
constexpr std::uint64_t kSmallestRange = 4 * kKiB;
// Files are taken together up to this much, which bounds the lists of their chunks.
constexpr std::uint64_t kMostInGroup = 64 * kGiB;

struct TypedFile {
  Node* node;
  std::shared_ptr<PosixFile> file;
  std::vector<formats::TypedRange> ranges = {};
  std::vector<TypedRun> runs = {};
};

std::string path_in_snapshot(const Node& node) {
  return node.folder == nullptr ? node.entry.name : join_path(path_in_snapshot(*node.folder), node.entry.name);
}

// The stored file says itself where its arrays are, so the snapshot need not.
std::map<std::string, formats::TypedRange> ranges_by_name(const Ref& content, const GetChunk& get) {
  std::map<Digest, Bytes> recent;
  const GetChunk cached = [&](const Digest& hash) {
    if (recent.size() > 64) recent.clear();
    return recent.contains(hash) ? recent[hash] : recent[hash] = get(hash);
  };
  std::map<std::string, formats::TypedRange> ranges;
  damage_in([&] {
    const auto read = [&](std::uint64_t offset, std::span<std::byte> into) {
      read_list(cached, content, offset, into);
    };
    for (const formats::TypedRange& range : formats::find_typed_ranges({content.size, read})) {
      ranges[range.name] = range;
    }
  });
  return ranges;
}

void plan_runs(TypedFile& typed, const Counterparts& counterparts, const GetChunk& get) {
  const std::uint64_t size = typed.node->entry.content.size;
  typed.ranges = typed_ranges_of(*typed.file, size);
  const Ref earlier = counterparts.find(path_in_snapshot(*typed.node), size);
  const std::map<std::string, formats::TypedRange> earlier_ranges = ranges_by_name(earlier, get);
  for (const formats::TypedRange& range : typed.ranges) {
    TypedRun& run = typed.runs.emplace_back(TypedRun{range.size, range.width});
    const auto same = earlier_ranges.find(range.name);
    if (same != earlier_ranges.end() && same->second.width == range.width) {
      run.counterpart = {earlier, same->second.offset, same->second.size};
    }
  }
}

class TypedFileSaver {
 public:
  explicit TypedFileSaver(const TypedWriter& typed) : typed_(typed), list_(typed.writer.putter()) {}

  void save(std::span<TypedFile> files) {
    std::vector<TypedRun> runs;
    std::vector<Stretch> stretches;
    for (const TypedFile& typed : files) {
      for (std::size_t i = 0; i < typed.runs.size(); ++i) {
        stretches.push_back({runs.size(), 0, typed.runs[i].size, FilePlace{typed.file.get(), typed.ranges[i].offset}});
        runs.push_back(typed.runs[i]);
      }
    }
    counts_.new_bytes += typed_.write(runs, stretches).new_bytes;
    std::span<const TypedRun> rest = runs;
    for (const TypedFile& typed : files) {
      finish(typed, rest.first(typed.runs.size()));
      rest = rest.subspan(typed.runs.size());
    }
  }

  [[nodiscard]] ContentCounts counts() const { return counts_; }

 private:
  void finish(const TypedFile& typed, std::span<const TypedRun> runs) {
    Node& node = *typed.node;
    list_.discard();
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (runs[i].failure) node.attempt([&] { throw Error(*runs[i].failure); });
      if (!node.unread || !add_plain_bytes(typed, typed.ranges[i].offset)) return;
      runs[i].add_to(list_);
    }
    if (!add_plain_bytes(typed, node.entry.content.size)) return;
    counts_.read_bytes += list_.size();
    node.entry.content = list_.finish();
    node.unread = false;
    confirm_unchanged(node, *typed.file);
  }

  // What lies between the arrays is cut by content. False if it cannot be read.
  bool add_plain_bytes(const TypedFile& typed, std::uint64_t end) {
    for (Bytes ahead; list_.size() < end;) {
      const std::size_t held = ahead.size();
      ahead.resize(std::min(xet::kMaxChunk, end - list_.size()));
      if (!typed.node->attempt([&] { typed.file->read_at(list_.size() + held, std::span(ahead).subspan(held)); })) {
        return false;
      }
      const std::size_t size =
          ahead.size() <= xet::kMinChunk
              ? ahead.size()
              : std::min(ahead.size(),
                         kernels::simd::first_gear_candidate(ahead.data(), xet::kMinChunk - 1, ahead.size()) + 1);
      const auto cut = ahead.begin() + static_cast<std::ptrdiff_t>(size);
      list_.add({typed_.writer.put({ahead.begin(), cut}, &counts_.new_bytes), size, Ref::kChunk});
      ahead.erase(ahead.begin(), cut);
      typed_.meter.advance(size);
    }
    return true;
  }

  const TypedWriter& typed_;
  ListBuilder list_;
  ContentCounts counts_;
};

}  // namespace

std::vector<formats::TypedRange> typed_ranges_of(const PosixFile& file, std::uint64_t size) {
  std::vector<formats::TypedRange> ranges;
  if (size < kSmallestTypedFile) return ranges;
  damage_in([&] {
    ranges = formats::find_typed_ranges(
        {size, [&](std::uint64_t offset, std::span<std::byte> into) { file.read_at(offset, into); }});
  });
  std::erase_if(ranges, [](const formats::TypedRange& range) { return range.size < kSmallestRange; });
  std::uint64_t typed = 0;
  for (const formats::TypedRange& range : ranges) typed += range.size;
  if (typed < size / 2) return {};
  const off_t hole = ::lseek(file.fd(), 0, SEEK_HOLE);
  if (hole >= 0 && static_cast<std::uint64_t>(hole) < size) return {};
  return ranges;
}

ContentCounts save_typed_files(std::span<Node* const> files, const Ref& parent, const Device& device,
                               ChunkReader& reader, ChunkWriter& writer, ProgressMeter& meter) {
  if (files.empty()) return {};
  const Counterparts counterparts(reader.getter(), parent);
  ThreadPool& workers = device.backend().workers();
  Lanes lanes(device, total_size(files));
  BaseCache no_cache(0);
  const TypedWriter typed{lanes, reader, writer, no_cache, meter};
  TypedFileSaver saver(typed);
  while (!files.empty()) {
    std::size_t count = 0;
    for (std::uint64_t size = 0; count < std::min(files.size(), files_in_batch()) && size < kMostInGroup; ++count) {
      size += files[count]->entry.content.size;
    }
    std::vector<TypedFile> group;
    for (Opener::OpenFile& open : Opener(files.first(count), {}, workers).open_all()) {
      group.push_back({files[open.id], std::move(open.file)});
    }
    workers.parallel_for(group.size(), [&](std::size_t i) { plan_runs(group[i], counterparts, reader.getter()); });
    saver.save(group);
    files = files.subspan(count);
  }
  return saver.counts();
}

}  // namespace headrace::store
