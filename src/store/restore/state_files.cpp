#include "store/restore/state_files.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <set>

#include "base/error.hpp"
#include "formats/npy.hpp"
#include "formats/safetensors.hpp"
#include "store/restore/place.hpp"

namespace headrace::store {
namespace {

// Arrays pass through host memory this much at a time.
constexpr std::uint64_t kSlab = 64 * kMiB;
// With the longest suffix, a file's name stays within the 255 bytes that file systems allow.
constexpr std::size_t kLongestStem = 220;

using Arrays = std::vector<formats::NamedShape>;

Arrays select(const OpenCheckpoint& checkpoint, const std::vector<std::string>& only) {
  const auto covers = [](const std::string& wanted, const std::string& name) {
    return name == wanted || name.starts_with(wanted + '.');
  };
  for (const std::string& wanted : only) {
    const auto& entries = checkpoint.entries;
    if (std::any_of(entries.begin(), entries.end(), [&](const Entry& entry) { return covers(wanted, entry.name); })) {
      continue;
    }
    fail(Errc::not_found,
         "snapshot '{}' holds no array '{}'; give a name as 'headrace list STORE NAME' shows it, or its start up to a "
         "dot; the other values are all in __metadata__",
         checkpoint.snapshot.info.name, wanted);
  }
  Arrays arrays;
  for (const ArrayInfo& array : checkpoint.arrays) {
    if (only.empty() ||
        std::any_of(only.begin(), only.end(), [&](const auto& wanted) { return covers(wanted, array.name); })) {
      arrays.push_back({array.name, array.type, array.shape});
    }
  }
  // The widest first, so that every element is aligned in the file.
  std::stable_sort(arrays.begin(), arrays.end(),
                   [](const auto& a, const auto& b) { return size_of(a.type) > size_of(b.type); });
  return arrays;
}

std::string file_stem(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char byte) { return byte == '/' || byte < ' '; }, '_');
  std::size_t size = std::min(text.size(), kLongestStem);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  return text.substr(0, size);
}

// Calls visit with boxes of at most kSlab bytes that follow each other in row-major order.
void for_each_slab(Box box, std::size_t dimension, DType type, const std::function<void(const Box&)>& visit) {
  const std::uint64_t size = box.volume() * size_of(type);
  if (size <= kSlab) return size == 0 ? void() : visit(box);
  const std::uint64_t length = box.shape[dimension];
  const std::uint64_t step = std::max<std::uint64_t>(1, kSlab / (size / length));
  for (std::uint64_t start = 0; start < length; start += step) {
    box.offset[dimension] = start;
    box.shape[dimension] = std::min(step, length - start);
    for_each_slab(box, dimension + 1, type, visit);
  }
}

class Exporter {
 public:
  Exporter(OpenCheckpoint& checkpoint, const PosixFile& folder, bool overwrite, const Device& device,
           ProgressMeter& meter)
      : checkpoint_(checkpoint),
        folder_(folder),
        overwrite_(overwrite),
        meter_(meter),
        lanes_(device, checkpoint.snapshot.info.bytes) {}

  // Gives the arrays that are damaged. If there are any, no file is left.
  std::set<std::string> write(const std::string& name, ByteView header, const Arrays& arrays) {
    Draft draft(folder_);
    PosixFile file = folder_.open_child(draft.name(), O_WRONLY | O_CREAT | O_EXCL);
    file.set_path(folder_.child_path(name));
    file.write_at(0, header);
    std::uint64_t position = header.size();
    std::set<std::string> damaged;
    // One slab is written while the next is loaded.
    std::array<Bytes, 2> slabs;
    std::future<void> written;
    std::vector<Array> boxes;
    std::uint64_t used = 0;
    const auto flush = [&] {
      slabs[0].resize(used);
      std::byte* next = slabs[0].data();
      for (Array& box : boxes) box.data = {std::exchange(next, next + box.data.size()), box.data.size(), Memory::host};
      for (std::string& lost : checkpoint_.load(std::exchange(boxes, {}), lanes_, meter_)) {
        damaged.insert(std::move(lost));
      }
      if (written.valid()) written.get();
      std::swap(slabs[0], slabs[1]);
      if (damaged.empty()) {
        written = std::async(std::launch::async, [&, position] { file.write_at(position, slabs[1]); });
      }
      position += std::exchange(used, 0);
    };
    for (const formats::NamedShape& array : arrays) {
      for_each_slab({Shape(array.shape.size()), array.shape}, 0, array.type, [&](const Box& box) {
        const std::uint64_t size = box.volume() * size_of(array.type);
        if (used + size > kSlab) flush();
        boxes.push_back({array.name, array.type, box.shape, {nullptr, size, Memory::host}, {}, box.offset});
        used += size;
      });
    }
    flush();
    if (!damaged.empty()) return damaged;
    written.get();
    file.close();
    draft.commit(name, overwrite_);
    ++report.files;
    report.bytes += position;
    return {};
  }

  void note_damage(const std::string& name) {
    report.damaged.push_back({name, "some of its chunks are missing or damaged"});
  }

  RestoreReport report;

 private:
  OpenCheckpoint& checkpoint_;
  const PosixFile& folder_;
  const bool overwrite_;
  ProgressMeter& meter_;
  Lanes lanes_;
};

void require_free(const PosixFile& folder, const std::string& name, bool overwrite) {
  const std::optional<struct stat> status = folder.child_status(name);
  if (status && S_ISDIR(status->st_mode)) {
    fail(Errc::already_exists, "{} is a folder; move it away, or restore elsewhere", folder.child_path(name));
  }
  if (status && !overwrite) {
    fail(Errc::already_exists, "{} would be overwritten; restore elsewhere, or pass --overwrite",
         folder.child_path(name));
  }
}

}  // namespace

RestoreReport restore_state(OpenCheckpoint& checkpoint, const std::function<PosixFile()>& open_destination,
                            const RestoreOptions& options, const Device& device, ProgressMeter& meter) {
  const std::string& snapshot = checkpoint.snapshot.info.name;
  const std::string label = file_stem(snapshot.substr(snapshot.rfind('/') + 1));
  Arrays tensors;
  std::map<std::string, formats::NamedShape> npy_files;
  std::uint64_t total = 0;
  for (const formats::NamedShape& array : select(checkpoint, options.only)) {
    total += Box{{}, array.shape}.volume() * size_of(array.type);
    if (formats::safetensors_has(array.type)) {
      tensors.push_back(array);
      continue;
    }
    const std::string stem = file_stem(label + '.' + array.name);
    for (int count = 1;
         !npy_files.emplace(count == 1 ? stem + ".npy" : fmt::format("{}.{}.npy", stem, count), array).second;)
      ++count;
  }
  const bool has_values =
      find_entry(checkpoint.entries, kValuesName) != nullptr &&
      (options.only.empty() || std::count(options.only.begin(), options.only.end(), kValuesName) > 0);

  const PosixFile folder = open_destination();
  require_free(folder, label + ".safetensors", options.overwrite);
  if (has_values) require_free(folder, label + ".json", options.overwrite);
  for (const auto& [name, array] : npy_files) require_free(folder, name, options.overwrite);

  meter.begin("restoring", total);
  Exporter exporter(checkpoint, folder, options.overwrite, device, meter);
  if (std::string values; has_values && damage_in([&] { values = checkpoint.read_values(); })) {
    exporter.note_damage(std::string(kValuesName));
  } else if (has_values) {
    exporter.write(label + ".json", bytes_of(values), {});
  }
  for (const auto& [name, array] : npy_files) {
    if (!exporter.write(name, formats::npy_header(array.type, array.shape), {array}).empty()) {
      exporter.note_damage(array.name);
    }
  }
  // What is left after damage gets a name that nobody takes for the whole.
  for (std::string name = label + ".safetensors";; name = label + ".partial.safetensors") {
    const std::set<std::string> damaged = exporter.write(name, formats::safetensors_header(tensors), tensors);
    for (const std::string& lost : damaged) exporter.note_damage(lost);
    std::erase_if(tensors, [&](const formats::NamedShape& array) { return damaged.contains(array.name); });
    if (damaged.empty() || tensors.empty()) return exporter.report;
    require_still_exists(*checkpoint.disk, checkpoint.snapshot);
  }
}

}  // namespace headrace::store
