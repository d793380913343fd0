// The files in which a save looks for arrays. None of these parsers may throw.

#include <set>

#include "formats/dtype.hpp"
#include "formats/npy.hpp"
#include "formats/safetensors.hpp"
#include "formats/samples.hpp"
#include "formats/zip.hpp"
#include "fuzz/harness.hpp"

namespace headrace::fuzz {
namespace {

using namespace test;

bool lies_within(formats::Region part, formats::Region whole) {
  return part.offset >= whole.offset && part.size <= whole.size && part.offset - whole.offset <= whole.size - part.size;
}

bool has_ranges(std::string_view file) {
  std::set<std::string> names;
  std::uint64_t end = 0;
  for (const formats::TypedRange& range : ranges_of(file)) {
    check(lies_within({range.offset, range.size}, {end, file.size() - end}), "ranges lie apart, in order, in the file");
    check(std::has_single_bit(range.width) && range.width <= 8 && range.size > 0 && range.size % range.width == 0,
          "a range holds whole numbers");
    check(names.insert(range.name).second, "names differ");
    end = range.offset + range.size;
  }
  return !names.empty();
}

// The input is the header, a NUL and the data, so that the header may change its length.
bool parse_safetensors(ByteView input) {
  const std::string_view text = text_of(input);
  has_ranges(text);
  const std::size_t end = std::min(text.find('\0'), text.size());
  const std::string file = safetensors_file(text.substr(0, end), text.substr(std::min(end + 1, text.size())));
  for (const auto& tensor :
       formats::parse_safetensors(source_of(file)).value_or(std::vector<formats::StoredTensor>())) {
    check(lies_within(tensor.data, {0, file.size()}), "a tensor lies in the file");
    check(!tensor.type || formats::byte_size(size_of(*tensor.type), tensor.shape) == tensor.data.size,
          "a tensor has the bytes of its shape");
  }
  return has_ranges(file);
}

Seeds safetensors_seeds() {
  const std::string data = '\0' + std::string(20, 'd');
  return {copy_of(R"({"a":{"dtype":"F32","shape":[2,2],"data_offsets":[0,16]},)"
                  R"("b\u00e9":{"dtype":"BF16","shape":[2],"data_offsets":[16,20]}})" +
                  data),
          copy_of(R"({"__metadata__":{"k":"v"},"none":{"dtype":"I64","shape":[0,9],"data_offsets":[0,0]},)"
                  R"("a":{"x":[{"y":null},true,-1.5e3],"dtype":"U8","shape":[20],"data_offsets":[0,20]}}  )" +
                  data)};
}

bool parse_npy(ByteView input) {
  const formats::Source source = source_of(text_of(input));
  const std::optional<formats::NpyLayout> layout = formats::parse_npy(source, formats::Data::may_be_short);
  if (layout && layout->type) {
    check(formats::byte_size(size_of(*layout->type), layout->shape) == layout->data_size,
          "an array has the bytes of its shape");
    const Bytes header = formats::npy_header(*layout->type, layout->shape);
    const auto again = formats::parse_npy(source_of(text_of(header)), formats::Data::may_be_short);
    check(again && again->type == layout->type && again->shape == layout->shape, "a header can be written again");
  }
  if (const auto whole = formats::parse_npy(source)) {
    check(lies_within({whole->data_offset, whole->data_size}, {0, input.size()}), "an array lies in the file");
  }
  has_ranges(text_of(input));
  return layout.has_value();
}

Seeds npy_seeds() {
  const std::string data(48, 'd');
  return {copy_of(npy_file(npy_dict("'<f4'", "(3, 4)"), data)), copy_of(npy_file(npy_dict("'>c16'", "(3,)"), data, 2)),
          copy_of(npy_file(npy_dict("'<M8[ns]'", "()"), data, 3)),
          copy_of(npy_file(npy_dict("[('a', '<i4', (2,)), ('b', '|S4')]", "(4,)"), data))};
}

bool parse_zip(ByteView input) {
  const formats::Source source = source_of(text_of(input));
  try {
    formats::Reader reader(source);
    std::uint64_t end = 0;
    for (const formats::ZipMember& member : formats::read_zip_directory(reader)) {
      check(lies_within(member.record, {end, input.size() - end}), "records lie apart, in order, in the file");
      end = member.record.offset + member.record.size;
      check(lies_within(formats::locate(reader, member), member.record), "a member lies in its record");
    }
  } catch (const formats::Malformed&) {
    // Finding the arrays may not need the part that is malformed.
  }
  return has_ranges(text_of(input));
}

Seeds zip_seeds() {
  const std::string array = npy_file(npy_dict("'<i2'", "(2,)"), "data");
  Seeds seeds;
  for (const ZipStyle& style : {ZipStyle{.comment = "note"}, ZipStyle{.zip64 = true},
                                ZipStyle{.descriptors = true, .alignment = 64}, ZipStyle{true, true, 64}}) {
    seeds.push_back(copy_of(zip_file({{"a.npy", array}, {"b.npy", "deflated", 8}, {"c.npy", array}}, style)));
    seeds.push_back(copy_of(torch_file(pickled::list(pickled::tensor("0")), {"data"}, style)));
  }
  return seeds;
}

bool parse_pickle(ByteView input) { return has_ranges(torch_file(text_of(input), {"data", "eight by", ""})); }

Seeds pickle_seeds() {
  using namespace pickled;
  const std::string state = dict(text("weight") + tensor("0") + integer(7) + list(tensor("1", "DoubleStorage")));
  const std::string untyped = call("torch._utils", "_rebuild_tensor_v3",
                                   tensor_arguments(storage("UntypedStorage", "1", 8)) + global("torch", "uint16"));
  // An object with state; the memo; and protocol 4's frames, short strings and globals from the stack.
  return {copy_of(state), copy_of(untyped), copy_of(call("module", "Model", "") + state + "b"),
          copy_of(tuple(tensor("0") + "q\1h\1" + "NG12345678C\2ab\x8a\1\5")),
          copy_of("\x95" + little_endian(0, 8) + "\x8c\1m\x94\x8c\1C\x93)\x81}" + text("a") + tensor("0") + "sb")};
}

}  // namespace

Targets array_targets() {
  return {{"safetensors", parse_safetensors, safetensors_seeds},
          {"npy", parse_npy, npy_seeds},
          {"zip", parse_zip, zip_seeds},
          {"pickle", parse_pickle, pickle_seeds}};
}

}  // namespace headrace::fuzz
