#include "formats/zip.hpp"

#include <algorithm>

namespace headrace::formats {
namespace {

// The records of PKWARE's APPNOTE.TXT, section 4.3, and the sizes of their fixed parts.
constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kCentralHeader = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kLocator64 = "PK\6\7";
constexpr std::uint64_t kLocalHeaderSize = 30;
constexpr std::uint64_t kEndSize = 22;
constexpr std::uint64_t kEnd64Size = 56;
constexpr std::uint64_t kLocator64Size = 20;

constexpr std::uint16_t kEncrypted = 1;
constexpr std::uint16_t kDescribed = 8;
constexpr std::uint16_t kZip64Field = 1;

struct Directory {
  std::uint64_t count = 0;
  Region region;
};

// Only a comment, of up to 65,535 bytes, follows the end record.
std::uint64_t find_end(Reader& reader) {
  const std::uint64_t size = std::min(reader.size(), kEnd64Size + kLocator64Size + kEndSize + UINT16_MAX);
  const std::string_view tail = reader.view(reader.size() - size, size);
  for (std::uint64_t comment = 0;; ++comment) {
    require(kEndSize + comment <= size);
    const std::string_view end = tail.substr(size - comment - kEndSize);
    if (end.starts_with(kEnd) && load<std::uint16_t>(&end[20]) == comment) return reader.size() - end.size();
  }
}

Directory find_directory(Reader& reader) {
  const std::uint64_t end = find_end(reader);
  if (end >= kLocator64Size && reader.view(end - kLocator64Size, kLocator64Size).starts_with(kLocator64)) {
    const auto end64 = load<std::uint64_t>(&reader.view(end - kLocator64Size, kLocator64Size)[8]);
    const std::string_view record = reader.view(end64, kEnd64Size);
    require(record.starts_with(kEnd64));
    return {load<std::uint64_t>(&record[32]), {load<std::uint64_t>(&record[48]), load<std::uint64_t>(&record[40])}};
  }
  const std::string_view record = reader.view(end, kEndSize);
  return {load<std::uint16_t>(&record[10]), {load<std::uint32_t>(&record[16]), load<std::uint32_t>(&record[12])}};
}

// The zip64 field holds, in this order, those of the values that did not fit in 32 bits.
void widen(Cursor extra, std::initializer_list<std::uint64_t*> values) {
  while (extra.rest().size >= 4) {
    const auto id = extra.fixed<std::uint16_t>();
    Cursor field = extra.split(extra.fixed<std::uint16_t>());
    if (id != kZip64Field) continue;
    for (std::uint64_t* value : values) {
      if (*value == UINT32_MAX) *value = field.fixed<std::uint64_t>();
    }
    return;
  }
}

ZipMember read_member(Cursor& directory) {
  ZipMember member;
  require(directory.take(kCentralHeader.size()) == kCentralHeader);
  directory.skip(4);  // Versions.
  const auto flags = directory.fixed<std::uint16_t>();
  const auto method = directory.fixed<std::uint16_t>();
  directory.skip(8);  // Time and CRC.
  member.size = directory.fixed<std::uint32_t>();
  std::uint64_t inflated_size = directory.fixed<std::uint32_t>();
  const auto name_size = directory.fixed<std::uint16_t>();
  const auto extra_size = directory.fixed<std::uint16_t>();
  const auto comment_size = directory.fixed<std::uint16_t>();
  directory.skip(8);  // Disk and attributes.
  member.record.offset = directory.fixed<std::uint32_t>();
  member.name = directory.take(name_size);
  widen(directory.split(extra_size), {&inflated_size, &member.size, &member.record.offset});
  directory.skip(comment_size);

  member.stored = method == 0 && (flags & kEncrypted) == 0;
  member.described = (flags & kDescribed) != 0;
  require(!member.stored || member.size == inflated_size);
  return member;
}

}  // namespace

std::string_view first_zip_member(std::string_view head) {
  if (head.size() < kLocalHeaderSize || !head.starts_with(kLocalHeader)) return {};
  return head.substr(kLocalHeaderSize, load<std::uint16_t>(&head[26]));
}

std::vector<ZipMember> read_zip_directory(Reader& reader) {
  const Directory directory = find_directory(reader);
  require(directory.count <= kMostArrays && directory.region.size <= kLargestZipDirectory);
  Cursor cursor(reader, directory.region, kLargeRead);
  std::vector<ZipMember> members;
  while (members.size() < directory.count) members.push_back(read_member(cursor));
  require(cursor.rest().size == 0);

  std::sort(members.begin(), members.end(),
            [](const ZipMember& a, const ZipMember& b) { return a.record.offset < b.record.offset; });
  for (std::size_t i = 0; i < members.size(); ++i) {
    ZipMember& member = members[i];
    const std::uint64_t end = i + 1 < members.size() ? members[i + 1].record.offset : directory.region.offset;
    require(member.record.offset <= end);
    member.record.size = end - member.record.offset;
    require(member.size <= member.record.size);
    require(kLocalHeaderSize + member.name.size() <= member.record.size - member.size);
  }
  return members;
}

Region locate(Reader& reader, const ZipMember& member) {
  Cursor record(reader, member.record, kSmallRead);
  require(record.take(kLocalHeader.size()) == kLocalHeader);
  record.skip(22);  // What the directory also has, and has even where the writer could not seek back.
  const auto name_size = record.fixed<std::uint16_t>();
  const auto extra_size = record.fixed<std::uint16_t>();
  require(record.take(name_size) == member.name);
  record.skip(extra_size);
  return record.split(member.size).rest();
}

}  // namespace headrace::formats
