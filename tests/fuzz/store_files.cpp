// The sealed files of a store. An input is what lies under the seal, and the target makes every checksum right.

#include "fuzz/harness.hpp"
#include "kernels/host/blake3.hpp"
#include "store/chunks/run.hpp"
#include "store/disk/wire.hpp"
#include "store/protection/features.hpp"
#include "store/protection/parity.hpp"
#include "store/snapshots/record.hpp"
#include "store/upkeep/retirement.hpp"
#include "support/memory_disk.hpp"

namespace headrace::fuzz {
namespace {

using namespace store;

constexpr std::string_view kId = "0123456789abcdef0123456700000001";

struct OneFile {
  explicit OneFile(ByteView bytes) {
    disk.make_folder("");
    write_file(disk, "file", bytes);
  }

  test::MemoryDisk disk;
};

Slot slot_number(std::uint16_t number) {
  const auto hash = [](std::uint64_t of) { return blake3::hash(std::as_bytes(std::span(&of, 1))); };
  Slot slot{hash(number), 5U * number, 5, 300, number, static_cast<Codec>(number % 4)};
  if (slot.is_delta()) slot.base = hash(0);
  return slot;
}

// With parity, the file is copies of one block.
ByteView first_copy(ByteView config) { return config.first(std::min<std::size_t>(config.size(), kParityBlock)); }

bool parse_config(ByteView body) {
  const Features features = decode_config(seal("HRconfig", body), "config", "store");
  check(decode_config(first_copy(encode_config(features)), "config", "store") == features, "a config re-encodes");
  return true;
}

Seeds config_seeds() {
  Seeds seeds;
  for (const Features& features : {Features{}, Features{WrappedKey{15}}, Features{WrappedKey{10}, {4, 2}}}) {
    Bytes body = unseal("HRconfig", first_copy(encode_config(features)), "config");
    body.resize(std::min<std::size_t>(body.size(), 128));
    seeds.push_back(body);
  }
  return seeds;
}

bool parse_record(ByteView body) {
  const Bytes sealed = encode_record(decode_record(seal("HRrecord", body), "record"));
  check(encode_record(decode_record(sealed, "record")) == sealed, "a record re-encodes");
  return true;
}

Seeds record_seeds() {
  Record record{{}, {slot_number(0).hash, 1000, Ref::kChunk}};
  record.info.name = "run/step-1";
  return {unseal("HRrecord", encode_record(record), "record")};
}

bool parse_retirement(ByteView body) {
  test::MemoryDisk disk;
  disk.make_folder("");
  disk.make_folder("retired");
  write_file(disk, "retired/token", seal("HRretire", body));
  return !read_retirements(disk).empty();
}

Seeds retirement_seeds() {
  Encoder body;
  for (const char* token : {"token", "one lease", "another"}) body.text(token);
  return {body.take()};
}

// The input is the size of the chunks, and the table.
bool parse_pack(ByteView input) {
  // As a whole file too, for the footer's own length and seal.
  damage_in([&] { read_pack_table(*OneFile(input).disk.open("file"), kId, "pack"); });
  Choices choices(input);
  const Bytes chunks(choices.next<std::uint16_t>());
  const auto read_with = [&](ByteView footer) {
    Bytes file = chunks;
    append(file, footer);
    return read_pack_table(*OneFile(file).disk.open("file"), kId, "pack");
  };
  const PackTable table = read_with(make_footer("HRchunks", choices.rest()));
  std::uint64_t end = 0;
  for (const Slot& slot : table.slots) {
    check(slot.offset == end && slot.size <= kLargestChunk, "chunks lie end to end, and none is too large");
    end += slot.stored_size;
  }
  check(end == chunks.size(), "the chunks fill the pack");
  const Bytes footer = encode_pack_footer(kId, table);
  check(encode_pack_footer(kId, read_with(footer)) == footer, "a table re-encodes");
  return true;
}

Seeds pack_seeds() {
  const PackTable table{{slot_number(0), slot_number(1), slot_number(2), slot_number(3)}, {0, 1, 2, 3}};
  Bytes input;
  append_choices(input, std::uint16_t{20});
  append(input, read_footer(*OneFile(encode_pack_footer(kId, table)).disk.open("file"), "HRchunks", "pack").body);
  return {input};
}

// As docs/format.md defines it.
std::uint64_t bucket_check(std::uint64_t number, ByteView entries) {
  std::uint64_t sum = ~number;
  for (std::size_t at = 0; at < entries.size(); at += 4) {
    sum = std::rotl((sum ^ load<std::uint32_t>(&entries[at])) * 0x9e3779b97f4a7c15, 29);
  }
  return sum;
}

// The input is the footer's body as a part, and all that precedes the footer.
Bytes sealed_run(ByteView input) {
  Choices choices(input);
  const ByteView body = choices.part();
  Bytes file(choices.rest().begin(), choices.rest().end());
  Decoder decoder(body, "the footer");
  const std::array<std::uint64_t, 3> counts = {decoder.number32(), decoder.number32(), decoder.number32()};
  const std::uint64_t buckets = std::min(counts[0] * sizeof(RunEntry), file.size());
  const std::uint64_t filter = std::min(buckets + counts[1] * sizeof(Bucket), file.size());
  for (std::uint64_t at = buckets, number = 0; at + sizeof(Bucket) <= filter; at += sizeof(Bucket), ++number) {
    auto bucket = load<Bucket>(&file[at]);
    if ((std::uint64_t{bucket.first} + bucket.count) * sizeof(RunEntry) > buckets) continue;
    bucket.check =
        bucket_check(number, ByteView(file).subspan(bucket.first * sizeof(RunEntry), bucket.count * sizeof(RunEntry)));
    std::memcpy(&file[at], &bucket, sizeof bucket);
  }
  const auto hash_at = decoder.raw(sizeof(Digest)).data() - body.data();
  const Digest hash = blake3::hash(ByteView(file).subspan(filter));
  Bytes mended(body.begin(), body.end());
  std::memcpy(&mended[hash_at], &hash, sizeof hash);
  append(file, make_footer("HRlookup", mended));
  return file;
}

bool parse_run(ByteView input) {
  OneFile file(sealed_run(input));
  Run run(file.disk, "file");
  std::vector<RunEntry> entries;
  std::uint64_t bucket = 0;
  for (auto some = run.read_on(bucket); !some.empty(); some = run.read_on(bucket)) {
    entries.insert(entries.end(), some.begin(), some.end());
  }
  // Merging rests on these.
  check(entries.size() == run.entries(), "a run gives as many entries as it says");
  const auto by_hash = [](const RunEntry& a, const RunEntry& b) { return a.slot.hash < b.slot.hash; };
  check(std::is_sorted(entries.begin(), entries.end(), by_hash), "entries come in order");
  for (const RunEntry& entry : entries) {
    check(entry.pack < run.packs().size(), "an entry's pack is listed");
    check(!run.find(entry.slot.hash).empty(), "a look-up finds each entry");
  }
  run.load_filter();
  for (const RunEntry& entry : entries) (void)run.find(entry.slot.hash);
  return true;
}

Bytes run_seed(std::uint16_t chunks_in_each_pack) {
  std::vector<RunEntry> entries;
  for (std::uint16_t number = 0; number < chunks_in_each_pack; ++number) {
    for (const std::uint32_t pack : {0, 1}) entries.push_back({slot_number(number), pack});
  }
  std::sort(entries.begin(), entries.end());
  test::MemoryDisk disk;
  disk.make_folder("");
  RunWriter writer(disk.create("file"), {{std::string(kId), 999, chunks_in_each_pack},
                                         {std::string(kIdSize, 'f'), 999, chunks_in_each_pack}});
  for (const RunEntry& entry : entries) writer.add(entry);
  const Bytes file = read_file(disk, "file", writer.finish());
  const Footer footer = read_footer(*disk.open("file"), "HRlookup", "run");
  Bytes input;
  append_part(input, footer.body);
  append(input, ByteView(file).first(footer.offset));
  return input;
}

Seeds run_seeds() { return {run_seed(0), run_seed(1), run_seed(9)}; }

}  // namespace

Targets store_file_targets() {
  return {{"config", parse_config, config_seeds, {Errc::damaged, Errc::unsupported}},
          {"record", parse_record, record_seeds, {Errc::damaged, Errc::unsupported}},
          {"retirement", parse_retirement, retirement_seeds},
          {"pack", parse_pack, pack_seeds, {Errc::damaged}},
          {"run", parse_run, run_seeds, {Errc::damaged}}};
}

}  // namespace headrace::fuzz
