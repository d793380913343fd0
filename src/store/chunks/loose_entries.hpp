#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "store/chunks/run.hpp"

namespace headrace::store {

// Entries in memory, by hash. A save adds a million a second while look-ups wait, so there is no allocation for each.
class LooseEntries {
 public:
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  void add(const RunEntry& entry) {
    entries_.push_back(entry);
    if (2 * entries_.size() <= places_.size()) return place(entries_.size() - 1);
    places_.assign(4 * std::bit_ceil(entries_.size()), {});
    for (std::size_t index = 0; index < entries_.size(); ++index) place(index);
  }

  template <class Visit>
  void find(const Digest& hash, const Visit& visit) const {
    if (places_.empty()) return;
    for (std::size_t at = home_of(hash); places_[at].number != 0; at = (at + 1) & (places_.size() - 1)) {
      if (places_[at].tag == tag_of(hash) && entries_[places_[at].number - 1].slot.hash == hash)
        visit(entries_[places_[at].number - 1]);
    }
  }

  template <class Visit>
  void for_each_in_order(const Visit& visit) const {
    std::vector<Place> order;
    order.reserve(entries_.size());
    for (const RunEntry& entry : entries_)
      order.push_back({tag_of(entry.slot.hash), static_cast<std::uint32_t>(order.size())});
    std::sort(order.begin(), order.end(), [&](const Place& a, const Place& b) {
      return a.tag != b.tag ? a.tag < b.tag : entries_[a.number] < entries_[b.number];
    });
    for (const Place& each : order) visit(entries_[each.number]);
  }

 private:
  struct Place {
    std::uint32_t tag = 0;
    std::uint32_t number = 0;  // In the table, counted from 1.
  };

  // It orders as the hash does.
  static std::uint32_t tag_of(const Digest& hash) { return __builtin_bswap32(load<std::uint32_t>(hash.bytes.data())); }
  [[nodiscard]] std::size_t home_of(const Digest& hash) const {
    return load<std::size_t>(&hash.bytes[8]) & (places_.size() - 1);
  }

  void place(std::size_t index) {
    const Digest& hash = entries_[index].slot.hash;
    std::size_t at = home_of(hash);
    while (places_[at].number != 0) at = (at + 1) & (places_.size() - 1);
    places_[at] = {tag_of(hash), static_cast<std::uint32_t>(index + 1)};
  }

  std::deque<RunEntry> entries_;
  std::vector<Place> places_;  // A power of two of them, at most half used.
};

}  // namespace headrace::store
