// The wrappers around a store's files. Their blocks are too large to mutate, so an input says how to damage a sound
// file, and which part of it to read.

#include <set>

#include "fuzz/harness.hpp"
#include "store/protection/blocks.hpp"
#include "store/protection/encryption.hpp"
#include "support/memory_disk.hpp"

namespace headrace::fuzz {
namespace {

using namespace store;

struct Trial {
  std::uint16_t size;
  std::uint16_t read_offset;
  std::uint16_t read_size;
  std::int16_t growth;  // Of the stored file.
};

// XORs a word of the stored file.
struct Edit {
  std::uint32_t word;
  std::uint32_t forges;  // If odd, a block with parity gets the check that fits.
  std::uint64_t mask;
};

// Gives where.
std::size_t apply_edit(const Edit& edit, Bytes& file) {
  const std::size_t at = edit.word % (file.size() / 8) * 8;
  const std::uint64_t word = load<std::uint64_t>(&file[at]) ^ edit.mask;
  std::memcpy(&file[at], &word, sizeof word);
  return at;
}

Bytes write_through(Disk& disk, const std::unique_ptr<Disk::Output>& output, ByteView contents) {
  output->append(contents);
  output->finish();
  return read_file(disk, "file", UINT64_MAX);
}

std::unique_ptr<Disk::Input> reopen(test::MemoryDisk& disk, Bytes stored, const Trial& trial) {
  stored.resize(std::max<std::int64_t>(std::ssize(stored) + trial.growth, 0));
  disk.overwrite("file", stored);
  return disk.open("file");
}

bool reads_as(const Disk::Input& input, std::uint64_t offset, std::uint64_t size, ByteView contents) {
  Bytes read(size);
  input.read(offset, read);
  return size == 0 || (offset + size <= contents.size() && text_of(read) == text_of(contents.subspan(offset, size)));
}

// False if it gives wrong bytes, in part or whole. Throws where the whole cannot be read.
bool gives(const Disk::Input& input, const Trial& trial, ByteView contents) {
  bool right = true;
  damage_in([&] { right = reads_as(input, trial.read_offset, trial.read_size, contents); });
  return right && reads_as(input, 0, input.size(), contents);
}

bool read_encrypted(ByteView input) {
  Choices choices(input);
  const auto trial = choices.next<Trial>();
  const Bytes contents = skewed_bytes(trial.size);
  test::MemoryDisk disk;
  disk.make_folder("");
  Bytes stored = write_through(disk, encrypt_into(disk.create("file"), {}), contents);
  while (!choices.rest().empty()) apply_edit(choices.next<Edit>(), stored);
  const auto file = decrypt_from(reopen(disk, stored, trial), {}, "file");
  check(gives(*file, trial, contents) && file->size() == contents.size(), "what decrypts is what was written");
  return true;
}

bool read_striped(ByteView input) {
  Choices choices(input);
  const auto trial = choices.next<Trial>();
  const Parity parity{1 + choices.next<std::uint8_t>() % 6U, 1 + choices.next<std::uint8_t>() % 3U};
  const Bytes contents = skewed_bytes(trial.size);
  test::MemoryDisk disk;
  disk.make_folder("");
  const Bytes sound = write_through(disk, create_with_parity(disk, "file", parity), contents);

  Bytes stored = sound;
  std::set<std::uint64_t> damaged_stripes;
  bool forged = false;
  while (!choices.rest().empty()) {
    const auto edit = choices.next<Edit>();
    const std::size_t number = apply_edit(edit, stored) / kParityBlock;
    damaged_stripes.insert(number / count_rows(trial.size, parity));
    if (edit.forges % 2 == 0) continue;
    std::byte* const block = &stored[number * kParityBlock];
    BlockChecker("file").close(block, number, note_in(block));
    forged = true;
  }

  const StripedFile file(reopen(disk, stored, trial), "file", parity, std::make_shared<std::atomic<std::uint64_t>>());
  check(file.size() <= disk.status("file")->size, "the contents are no larger than the file");
  const auto mended = disk.create("mended");
  const StripedFile::Damage damage = file.examine(mended.get());
  mended->finish();
  bool right = true;
  const bool read = !damage_in([&] { right = gives(file, trial, contents); });
  // Parity does not stand up to forgery: the hashes above it do.
  if (forged) return read;
  check(right, "damage gives no wrong bytes");
  check(damage.lost > 0 || (read && text_of(read_file(disk, "mended", UINT64_MAX)) == text_of(sound)),
        "a file that has lost nothing is mended exactly");
  check(damage.lost == 0 || trial.growth < 0 || damaged_stripes.size() > parity.parity,
        "a file outlives damage to as many stripes as it has of parity");
  return read;
}

Seeds encryption_seeds() {
  Seeds seeds;
  for (const std::uint16_t size : {0, 100, 4096, 9000}) {
    append_choices(seeds.emplace_back(), Trial{size, 4000, 200, 0}, Edit{5, 0, 0});
  }
  return seeds;
}

Seeds parity_seeds() {
  Seeds seeds;
  for (const std::uint16_t size : {0, 4080, 20000}) {
    append_choices(seeds.emplace_back(), Trial{size, 4000, 200, 0}, std::uint8_t{2}, std::uint8_t{1}, Edit{5, 0, 1});
  }
  // Forges the note of the last block.
  append_choices(seeds.emplace_back(), Trial{100, 0, 1, 0}, std::uint8_t{0}, std::uint8_t{0}, Edit{1022, 1, 2});
  return seeds;
}

}  // namespace

Targets protection_targets() {
  return {{"encryption", read_encrypted, encryption_seeds, {Errc::damaged, Errc::truncated}},
          {"parity", read_striped, parity_seeds}};
}

}  // namespace headrace::fuzz
