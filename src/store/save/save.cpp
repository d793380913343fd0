#include <map>

#include "base/error.hpp"
#include "device/backend.hpp"
#include "headrace/store.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/disk/config.hpp"
#include "store/input/choose_device.hpp"
#include "store/save/contents.hpp"
#include "store/save/scan.hpp"
#include "store/save/typed_files.hpp"
#include "store/snapshots/publish.hpp"

namespace headrace {
namespace store {
namespace {

// That the parent names a chunk proves nothing: the parent may be forgotten at any moment, and gc may have retired the
// chunk's pack before our lease began.
bool is_reusable(Index& index, const GetChunk& get, const Ref& content) {
  bool reusable = true;
  const auto check = [&](const Ref& ref) {
    return reusable = reusable && (ref.level == Ref::kHole || index.can_reuse(ref.hash));
  };
  return !damage_in([&] { walk_list(get, content, check); }) && reusable;
}

// The files to read, in order. Further names of one inode are not read again.
struct ReadPlan {
  void add(std::vector<Node>& nodes) {
    for (Node& node : nodes) {
      add(node.children);
      if (!node.unread) continue;
      if (node.entry.linked) {
        const auto [first, is_first] = first_names.emplace(node.entry.inode, &node);
        if (!is_first) {
          other_names.emplace_back(&node, first->second);
          continue;
        }
      }
      files.push_back(&node);
    }
  }

  // Gives those whose first name turned out to be unreadable or to lead elsewhere; they must be read after all.
  std::vector<Node*> fill_in_other_names() {
    std::vector<Node*> left;
    for (const auto& [other, first] : other_names) {
      if (first->entry.kind != EntryKind::file || first->entry.inode != other->entry.inode) {
        left.push_back(other);
        continue;
      }
      other->describe_as(first->entry);
      other->unread = false;
    }
    return left;
  }

  std::vector<Node*> files;
  std::map<Inode, const Node*> first_names;
  std::vector<std::pair<Node*, const Node*>> other_names;
};

Ref store_folder(std::vector<Node>& nodes, const PutChunk& put, SaveReport& report) {
  FolderBuilder builder(put);
  for (Node& node : nodes) {
    Entry& entry = node.entry;
    if (entry.kind == EntryKind::folder) entry.content = store_folder(node.children, put, report);
    if (entry.kind == EntryKind::unsaved) report.unsaved.push_back({node.path(), entry.target});
    if (entry.kind == EntryKind::file) {
      ++report.snapshot.files;
      report.snapshot.bytes += entry.content.size;
    }
    builder.add(entry);
  }
  return builder.finish();
}

// Makes all that the snapshot needs durable, and gives its root.
Ref store_tree(Disk& disk, Lease& lease, std::vector<Node>& roots, ScanOptions scanning, const Ref& parent,
               const Execution& execution, SaveReport& report) {
  ProgressMeter meter(execution.progress);
  meter.begin("scanning");
  const Device host = given_or_host(execution);
  Index index(disk, &lease);
  ChunkReader reader(index);
  scanning.get = reader.getter();
  scanning.reusable = [&](const Ref& content) { return is_reusable(index, scanning.get, content); };
  scan(roots, scanning, host.backend().workers(), meter);
  const auto examined = std::chrono::steady_clock::now();

  ReadPlan plan;
  plan.add(roots);
  const Device device = choose_device(execution, host, {Work::gear, total_size(plan.files)});
  report.device = device.name();
  ChunkWriter writer(index, lease, device.backend().workers());
  const auto count = [&](const ContentCounts& counts) {
    report.read_bytes += counts.read_bytes;
    report.snapshot.new_bytes += counts.new_bytes;
  };
  const auto read = [&](std::vector<Node*> files) {
    count(save_contents(files, examined, device, writer, meter));
    std::erase_if(files, [](const Node* file) { return !file->unread; });
    count(save_typed_files(files, parent, device, reader, writer, meter));
  };
  read(plan.files);
  read(plan.fill_in_other_names());

  const Ref root = store_folder(roots, writer.putter(), report);
  writer.finish();
  report.snapshot.stored_bytes = writer.written_bytes();
  return root;
}

}  // namespace
}  // namespace store

SaveReport Store::save(const std::vector<std::filesystem::path>& paths, const SaveOptions& options) const {
  using namespace store;
  ProtectedDisk& disk = *disk_;
  // Whatever can be refused is refused before anything is created.
  const Name name = name_for_saving(options.name);
  std::vector<Node> roots = name_paths(paths, disk.location());
  const Ref parent = admit_save(disk, name, options.replace, options.parent);
  const ScanOptions scanning{options.exclude, disk.location(), options.reread ? Ref{} : parent, {}, {}};

  prepare_for_writing(disk);
  Lease lease(disk, Lease::Purpose::save);
  return lease.guard([&] {
    SaveReport report;
    report.snapshot.time = now();
    const Ref root = store_tree(disk, lease, roots, scanning, parent, execution_, report);
    report.snapshot.complete = report.unsaved.empty();
    Record record{report.snapshot, root};
    publish(disk, lease, name, options.replace, record);
    report.snapshot = record.info;
    return report;
  });
}

}  // namespace headrace
