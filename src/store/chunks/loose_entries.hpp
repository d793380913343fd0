#pragma once

#include <algorithm>
#include <deque>
#include <numeric>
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
    constexpr std::size_t kAhead = 8;
    const std::vector<Place> order = sorted();
    for (std::size_t i = 0; i < order.size(); ++i) {
      const RunEntry& later = entries_[order[std::min(i + kAhead, order.size() - 1)].number];
      __builtin_prefetch(&later);
      __builtin_prefetch(&later.pack);
      visit(entries_[order[i].number]);
    }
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

  // Every save ends with this. Hashes spread evenly, so dealing them into piles leaves little to sort.
  [[nodiscard]] std::vector<Place> sorted() const {
    std::vector<std::uint32_t> starts(size() / 4 + 2);
    const auto pile_of = [&](std::uint32_t tag) { return tag * std::uint64_t{starts.size() - 1} >> 32; };
    for (const RunEntry& entry : entries_) ++starts[pile_of(tag_of(entry.slot.hash))];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<Place> order(size());
    for (std::uint32_t number = 0; const RunEntry& entry : entries_) {
      const std::uint32_t tag = tag_of(entry.slot.hash);
      order[--starts[pile_of(tag)]] = {tag, number++};
    }
    for (std::size_t pile = 0; pile + 1 < starts.size(); ++pile) {
      std::sort(order.begin() + starts[pile], order.begin() + starts[pile + 1], [&](const Place& a, const Place& b) {
        return a.tag != b.tag ? a.tag < b.tag : entries_[a.number] < entries_[b.number];
      });
    }
    return order;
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
