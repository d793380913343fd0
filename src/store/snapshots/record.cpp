#include "store/snapshots/record.hpp"

#include "base/error.hpp"

namespace headrace::store {
namespace {

constexpr std::string_view kMagic = "HRrecord";
constexpr std::uint64_t kIncomplete = 1;
constexpr std::uint64_t kState = 2;

}  // namespace

Bytes encode_record(const Record& record) {
  const SnapshotInfo& info = record.info;
  Encoder body;
  body.text(info.name);
  body.number((info.complete ? 0 : kIncomplete) | (info.kind == SnapshotKind::state ? kState : 0));
  body.number(info.sequence);
  body.time(info.time);
  // Of fixed width, so that the record's own size can be counted in.
  for (const std::uint64_t count : {info.files, info.arrays, info.bytes, info.new_bytes, info.stored_bytes}) {
    body.fixed(count);
  }
  encode(body, record.root);
  return seal(kMagic, body.bytes());
}

Record decode_record(ByteView sealed, std::string_view path) {
  const Bytes body = unseal(kMagic, sealed, path);
  Decoder decoder(body, path);
  Record record;
  SnapshotInfo& info = record.info;
  info.name = decoder.text();
  const std::uint64_t flags = decoder.number();
  if (flags > (kIncomplete | kState)) {
    fail(Errc::unsupported, "snapshot '{}' was written by a newer Headrace; upgrade to use it", info.name);
  }
  info.complete = (flags & kIncomplete) == 0;
  info.kind = (flags & kState) != 0 ? SnapshotKind::state : SnapshotKind::files;
  info.sequence = decoder.number();
  info.time = decoder.time();
  for (std::uint64_t* count : {&info.files, &info.arrays, &info.bytes, &info.new_bytes, &info.stored_bytes}) {
    *count = decoder.fixed<std::uint64_t>();
  }
  record.root = decode_ref(decoder);
  decoder.require(decoder.at_end());
  return record;
}

}  // namespace headrace::store
