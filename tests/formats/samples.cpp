#include "formats/samples.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "base/sizes.hpp"

namespace headrace::formats {

std::ostream& operator<<(std::ostream& out, const TypedRange& range) {
  return out << range.name << ':' << range.width << '@' << range.offset << '+' << range.size;
}

}  // namespace headrace::formats

namespace headrace::test {
namespace {

std::string u16(std::uint64_t value) { return little_endian(value, 2); }
std::string u32(std::uint64_t value) { return little_endian(value, 4); }
std::string u64(std::uint64_t value) { return little_endian(value, 8); }

// From the version needed to the length of the name, which a member's two headers share.
std::string shared_fields(const Member& member, const ZipStyle& style, std::uint64_t size) {
  return u16(20) + u16(style.descriptors ? 8 : 0) + u16(member.method) + u64(0) + u32(size) + u32(size) +
         u16(member.name.size());
}

}  // namespace

formats::Source source_of(std::string_view file, std::size_t* reads) {
  return {file.size(), [=](std::uint64_t offset, std::span<std::byte> into) {
            if (offset > file.size() || into.size() > file.size() - offset)
              throw std::out_of_range("read past the end");
            if (reads != nullptr) ++*reads;
            std::memcpy(into.data(), file.data() + offset, into.size());
          }};
}

Ranges ranges_of(std::string_view file) { return formats::find_typed_ranges(source_of(file)); }

std::size_t reads_of(std::string_view file) {
  std::size_t reads = 0;
  formats::find_typed_ranges(source_of(file, &reads));
  return reads;
}

Found found_in(std::string_view file) {
  Found found;
  for (const formats::TypedRange& range : ranges_of(file)) {
    found.push_back(fmt::format("{}:{}:{}", range.name, range.width, file.substr(range.offset, range.size)));
  }
  return found;
}

std::string little_endian(std::uint64_t value, std::size_t size) { return {reinterpret_cast<char*>(&value), size}; }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string safetensors_file(std::string_view json, std::string_view data) {
  return fmt::format("{}{}{}", u64(json.size()), json, data);
}

std::string npy_dict(std::string_view descr, std::string_view shape) {
  return fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}  \n", descr, shape);
}

std::string npy_file(std::string_view dict, std::string_view data, int version) {
  return fmt::format("\x93NUMPY{}{}{}{}", u16(version), little_endian(dict.size(), version == 1 ? 2 : 4), dict, data);
}

std::string zip_file(const std::vector<Member>& members, const ZipStyle& style) {
  const auto narrow = [&](std::uint64_t value) { return style.zip64 ? UINT64_MAX : value; };
  std::string file;
  std::string directory;
  for (const Member& member : members) {
    const std::uint64_t offset = file.size();
    const std::uint64_t size = member.data.size();
    const std::uint64_t unpadded = offset + 30 + member.name.size() + 4;
    const std::uint64_t padding = round_up(unpadded, style.alignment) - unpadded;
    file += "PK\3\4" + shared_fields(member, style, style.descriptors ? 0 : narrow(size)) + u16(4 + padding) +
            member.name + "FB" + u16(padding) + std::string(padding, 'Z') + member.data;
    if (style.descriptors) file += "PK\7\10" + u32(0) + (style.zip64 ? u64(size) + u64(size) : u32(size) + u32(size));

    std::string extra = "UT" + u16(1) + "x";
    if (style.zip64) extra += u16(1) + u16(24) + u64(size) + u64(size) + u64(offset);
    directory += "PK\1\2" + u16(20) + shared_fields(member, style, narrow(size)) + u16(extra.size()) + u16(0) + u64(0) +
                 u32(narrow(offset)) + member.name + extra;
  }
  const std::uint64_t offset = file.size();
  const std::uint64_t count = members.size();
  file += directory;
  if (style.zip64) {
    file += "PK\6\6" + u64(44) + u32(0) + u64(0) + u64(count) + u64(count) + u64(directory.size()) + u64(offset) +
            "PK\6\7" + u32(0) + u64(offset + directory.size()) + u32(1);
  }
  return file + "PK\5\6" + u32(0) + u16(narrow(count)) + u16(narrow(count)) + u32(narrow(directory.size())) +
         u32(narrow(offset)) + u16(style.comment.size()) + style.comment;
}

namespace pickled {

std::string text(std::string_view value) { return fmt::format("X{}{}", u32(value.size()), value); }
std::string integer(std::int32_t value) { return "J" + u32(value); }
std::string global(std::string_view module, std::string_view name) { return fmt::format("c{}\n{}\n", module, name); }
std::string tuple(std::string_view items) { return fmt::format("({}t", items); }
std::string list(std::string_view items) { return fmt::format("]({}e", items); }
std::string dict(std::string_view keys_and_values) { return fmt::format("}}({}u", keys_and_values); }

std::string call(std::string_view module, std::string_view name, std::string_view arguments) {
  return global(module, name) + tuple(arguments) + "R";
}

std::string storage(std::string_view type, std::string_view key, std::int32_t count) {
  const std::string_view module = type == "UntypedStorage" ? "torch.storage" : "torch";
  return tuple(text("storage") + global(module, type) + text(key) + text("cpu") + integer(count)) + "Q";
}

std::string tensor_arguments(std::string_view storage) {
  return fmt::format("{}{}))\x89{}", storage, integer(0), call("collections", "OrderedDict", ""));
}

std::string tensor(std::string_view key, std::string_view type, std::int32_t count) {
  return call("torch._utils", "_rebuild_tensor_v2", tensor_arguments(storage(type, key, count)));
}

}  // namespace pickled

std::string torch_file(std::string_view object, const std::vector<std::string>& storages, const ZipStyle& style,
                       std::string_view prefix) {
  std::vector<Member> members = {{fmt::format("{}/data.pkl", prefix), fmt::format("\x80\2{}.", object)}};
  for (std::size_t i = 0; i < storages.size(); ++i)
    members.push_back({fmt::format("{}/data/{}", prefix, i), storages[i]});
  members.push_back({fmt::format("{}/version", prefix), "3\n"});
  return zip_file(members, style);
}

}  // namespace headrace::test
