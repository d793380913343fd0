#include "store/upkeep/rescue.hpp"

#include <atomic>

#include "store/upkeep/slices.hpp"

namespace headrace::store {

std::optional<std::string> Rescuer::rescue(const PackName& pack, const std::vector<bool>& live) {
  std::vector<Slot> slots;
  const std::string path = pack.path();
  const auto reading = [&] { slots = read_pack_table(*reader_.index().disk().open(path), pack.id, path).slots; };
  if (const std::optional<Error> damage = damage_in(reading)) {
    // An I/O error may pass, and proves nothing. Otherwise the runs, by which the chunks were marked, stand in.
    if (damage->code() == Errc::io) return damage->what();
    if (live.empty()) return std::nullopt;
    if (damage_in([&] { slots = reader_.index().slots_listed_for(pack.id); }) || slots.size() < live.size()) {
      return damage->what();
    }
  }
  std::erase_if(slots, [&](const Slot& slot) { return slot.ordinal >= live.size() || !live[slot.ordinal]; });

  std::atomic<bool> all = true;
  const std::vector<std::span<const Slot>> slices = slice_slots(slots);
  workers_.parallel_for(slices.size(), [&](std::size_t i) {
    if (!rescue(slices[i])) all = false;
  });
  return all ? std::nullopt : std::optional<std::string>("holds a live chunk that has no good copy");
}

bool Rescuer::rescue(std::span<const Slot> slots) {
  // For each chunk that is not safe yet, the copies still to try. Those in use come first.
  std::vector<std::vector<Copy>> wanted;
  for (const Slot& slot : slots) {
    meter_.advance(slot.stored_size);
    if (const std::lock_guard lock(mutex_); unflushed_.contains({slot.hash, slot.base})) continue;
    std::vector<Copy>& copies = wanted.emplace_back(reader_.index().find(slot.hash));
    // A whole copy may be somebody's base, and no other delta's base is sure to stay.
    std::erase_if(copies, [&](const Copy& copy) {
      return !copy.pack->present || (copy.slot.is_delta() && copy.slot.base != slot.base);
    });
  }

  bool all = true;
  while (true) {
    all = std::erase_if(wanted, [](const std::vector<Copy>& copies) { return copies.empty(); }) == 0 && all;
    if (wanted.empty()) return all;
    std::vector<Copy> firsts;
    firsts.reserve(wanted.size());
    for (const std::vector<Copy>& copies : wanted) firsts.push_back(copies.front());
    const CheckedCopies checked(reader_, firsts);

    std::vector<std::vector<Copy>> still_wanted;
    std::vector<Slot> moved;
    Bytes bytes;
    for (std::size_t i = 0; i < firsts.size(); ++i) {
      if (!checked.good[i]) {
        still_wanted.emplace_back(wanted[i].begin() + 1, wanted[i].end());
      } else if (firsts[i].pack->name.retired()) {
        const Slot& slot = checked.slots[i];
        moved.push_back(slot);
        moved.back().offset = static_cast<std::uint32_t>(bytes.size());
        bytes.insert(bytes.end(), checked.stored.data() + slot.offset,
                     checked.stored.data() + slot.offset + slot.stored_size);
      }
    }
    packs_.append(moved, bytes);
    wanted = std::move(still_wanted);
    const std::lock_guard lock(mutex_);
    for (const Slot& slot : moved) unflushed_.emplace(slot.hash, slot.base);
  }
}

void Rescuer::flush() {
  packs_.flush();
  reader_.index().flush();
  unflushed_.clear();
}

}  // namespace headrace::store
