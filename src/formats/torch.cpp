#include "formats/torch.hpp"

#include <map>
#include <optional>

#include "formats/pickle.hpp"
#include "formats/storages.hpp"
#include "formats/zip.hpp"

namespace headrace::formats {
namespace {

constexpr std::string_view kPickle = "data.pkl";
constexpr std::string_view kStorages = "data/";
constexpr std::uint64_t kAlignment = 64;

// With its slash.
std::string_view prefix_of(std::string_view name) { return name.substr(0, name.find('/') + 1); }

// PyTorch aligns each member's data, and puts only a descriptor of 16 or 24 bytes between it and the next record. So
// counting back from there finds the data without reading the local header.
std::optional<std::uint64_t> infer_offset(const ZipMember& member) {
  if (!member.described) return std::nullopt;
  for (const std::uint64_t descriptor : {16, 24}) {
    const std::uint64_t offset = member.record.offset + member.record.size - member.size - descriptor;
    if (offset % kAlignment == 0) return offset;
  }
  return std::nullopt;
}

// By their names below the prefix.
class Members {
 public:
  explicit Members(Reader& reader) : members_(read_zip_directory(reader)) {
    require(!members_.empty());
    const std::string_view prefix = prefix_of(members_.front().name);
    for (const ZipMember& member : members_) {
      const std::string_view name = member.name;
      if (name.starts_with(prefix)) require(by_name_.emplace(name.substr(prefix.size()), &member).second);
    }
  }

  const ZipMember& at(std::string_view name) const {
    const auto found = by_name_.find(name);
    require(found != by_name_.end());
    return *found->second;
  }

 private:
  std::vector<ZipMember> members_;
  std::map<std::string_view, const ZipMember*> by_name_;
};

}  // namespace

bool is_first_torch_member(std::string_view name) {
  const std::string_view prefix = prefix_of(name);
  name.remove_prefix(prefix.size());
  // Early releases begin with the version, and TorchScript with a storage.
  return !prefix.empty() && (name == kPickle || name == "version" || name == "data/0");
}

std::vector<TypedRange> torch_ranges(Reader& reader) {
  const Members members(reader);
  const ZipMember& pickle = members.at(kPickle);
  require(pickle.stored);
  const Region pickle_data = locate(reader, pickle);
  // Another tool may have packed the members again.
  const bool inferable = infer_offset(pickle) == pickle_data.offset;

  std::vector<TypedRange> ranges;
  for (Storage& storage : find_storages(scan_pickle(reader, pickle_data))) {
    const ZipMember& member = members.at(std::string(kStorages) + storage.key);
    if (!member.stored) continue;
    require(storage.size.value_or(member.size) == member.size);
    if (member.size == 0) continue;
    const std::optional<std::uint64_t> inferred = inferable ? infer_offset(member) : std::nullopt;
    const std::uint64_t offset = inferred ? *inferred : locate(reader, member).offset;
    ranges.push_back({std::move(storage.name), storage.width, offset, member.size});
  }
  return ranges;
}

}  // namespace headrace::formats
