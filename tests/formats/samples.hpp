#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "formats/formats.hpp"

namespace headrace::formats {

std::ostream& operator<<(std::ostream& out, const TypedRange& range);

}  // namespace headrace::formats

// Builds files of each format, as strings of bytes.
namespace headrace::test {

using Ranges = std::vector<formats::TypedRange>;

// The file must outlive it. A read outside the file throws.
formats::Source source_of(std::string_view file, std::size_t* reads = nullptr);
Ranges ranges_of(std::string_view file);
std::size_t reads_of(std::string_view file);

// "NAME:WIDTH:DATA" for each range.
using Found = std::vector<std::string>;
Found found_in(std::string_view file);

std::string little_endian(std::uint64_t value, std::size_t size);
std::string replaced(std::string text, std::string_view from, std::string_view to);

std::string safetensors_file(std::string_view json, std::string_view data);
std::string npy_dict(std::string_view descr, std::string_view shape);
std::string npy_file(std::string_view dict, std::string_view data, int version = 1);

struct Member {
  std::string name;
  std::string data;
  std::uint16_t method = 0;
};

struct ZipStyle {
  bool zip64 = false;
  bool descriptors = false;
  std::size_t alignment = 1;
  std::string comment;
};

std::string zip_file(const std::vector<Member>& members, const ZipStyle& style = {});

// Each of these leaves one object on a pickle's stack.
namespace pickled {

std::string text(std::string_view value);
std::string integer(std::int32_t value);
std::string global(std::string_view module, std::string_view name);
std::string tuple(std::string_view items);
std::string list(std::string_view items);
std::string dict(std::string_view keys_and_values);
std::string call(std::string_view module, std::string_view name, std::string_view arguments);
std::string storage(std::string_view type, std::string_view key, std::int32_t count);
// The arguments of _rebuild_tensor_v2.
std::string tensor_arguments(std::string_view storage);
std::string tensor(std::string_view key, std::string_view type = "FloatStorage", std::int32_t count = 1);

}  // namespace pickled

// The storages get the keys "0", "1" and so on.
std::string torch_file(std::string_view object, const std::vector<std::string>& storages,
                       const ZipStyle& style = {.descriptors = true, .alignment = 64},
                       std::string_view prefix = "last");

}  // namespace headrace::test
