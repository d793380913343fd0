#include "store/chunks/pack_writer.hpp"

#include <utility>

namespace headrace::store {
namespace {

constexpr std::uint64_t kPackSize = 64 * kMiB;

}  // namespace

struct PackWriter::OpenPack {
  std::string id;
  std::unique_ptr<Disk::Output> output;
  std::uint32_t size = 0;
  PackTable table;
};

PackWriter::PackWriter(Index& index, Lease& lease, std::function<void(std::span<const Slot>)> indexed)
    : index_(index), lease_(lease), indexed_(std::move(indexed)) {}

PackWriter::~PackWriter() = default;

std::unique_ptr<PackWriter::OpenPack> PackWriter::take_pack() {
  std::unique_ptr<OpenPack> pack;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    pack = std::move(idle_.back());
    idle_.pop_back();
    return pack;
  }
  pack = std::make_unique<OpenPack>();
  pack->id = lease_.new_id();
  pack->output = index_.disk().create(lease_.path(pack->id));
  return pack;
}

void PackWriter::append(std::span<const Slot> slots, ByteView bytes) {
  if (slots.empty()) return;
  const std::vector<std::uint32_t> checks = stored_checks(slots, bytes.data());
  std::unique_ptr<OpenPack> pack = take_pack();
  pack->output->append(bytes);
  PackTable& table = pack->table;
  for (Slot slot : slots) {
    slot.offset += pack->size;
    slot.ordinal = static_cast<std::uint16_t>(table.slots.size());
    table.slots.push_back(slot);
  }
  table.stored_checks.insert(table.stored_checks.end(), checks.begin(), checks.end());
  pack->size += static_cast<std::uint32_t>(bytes.size());

  if (pack->size >= kPackSize || table.slots.size() + kMostChunksInAppend > kMostChunksInPack) {
    return finish(std::move(pack));
  }
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(pack));
}

void PackWriter::finish(std::shared_ptr<OpenPack> pack) {
  syncs_.run([this, pack = std::move(pack)] {
    const Bytes footer = encode_pack_footer(pack->id, pack->table);
    pack->output->append(footer);
    pack->output->finish();
    index_.disk().rename(lease_.path(pack->id), PackName{pack->id, {}}.path());
    written_bytes_ += index_.disk().stored_size(pack->size + footer.size());
    index_.add(pack->id, pack->size + footer.size(), pack->table.slots);
    if (indexed_) indexed_(pack->table.slots);
  });
}

void PackWriter::flush() {
  for (std::unique_ptr<OpenPack>& pack : std::exchange(idle_, {})) finish(std::move(pack));
  syncs_.wait();
}

}  // namespace headrace::store
