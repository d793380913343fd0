#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <set>
#include <tuple>
#include <vector>

#include "flow/plan/task_graph.hpp"

namespace headrace::flow {

// Lays values out in one memory, in advance, and decides which to evict.
//
// Memory that is reused at once makes the new owner wait for the old, so that lanes take turns. So what dies or is
// evicted first *rests* in a queue, and evictions are made ahead of need. An evicted value can be taken back for free
// until its memory is reused.
class Space {
 public:
  struct Limits {
    std::uint64_t capacity = 0;
    std::uint64_t reserve = 0;     // Evict until this much is resting or free.
    std::uint64_t least_hole = 0;  // Smaller gaps do not count towards that.
    std::uint64_t most_dead = 0;   // More than this is reused, even while there is memory that was never touched.
  };

  struct Slot {
    std::uint64_t offset = 0;
    double ready = 0;       // When the value is there.
    double busy_until = 0;  // When the last command that touches the memory ends.
    bool downloaded = false;
  };

  // `save` makes sure that the value, which is still here, can be had elsewhere.
  Space(const Limits& limits, std::size_t values, std::function<void(ValueId)> save);

  [[nodiscard]] bool holds(ValueId value) const { return block_of_[value] != kNone; }
  // And has not evicted it.
  [[nodiscard]] bool retains(ValueId value) const {
    return holds(value) && blocks_[block_of_[value]].state != State::evicted;
  }
  [[nodiscard]] Slot& slot(ValueId value) { return blocks_[block_of_[value]].slot; }
  [[nodiscard]] const Slot& slot(ValueId value) const { return blocks_[block_of_[value]].slot; }
  [[nodiscard]] std::uint64_t size(ValueId value) const { return blocks_[block_of_[value]].size; }
  [[nodiscard]] std::uint64_t peak() const { return peak_; }

  // These three leave the value locked, so that it is not evicted.
  // Before all else, in the order of their offsets.
  void adopt(ValueId value, std::uint64_t offset, std::uint64_t size);
  // False if what is locked leaves no room. `now` is the rank of a value that is needed at once. A kernel's output may
  // follow another kernel's operand without a rest.
  [[nodiscard]] bool allocate(ValueId value, std::uint64_t size, std::int64_t now, bool for_kernel = false);
  void lock(ValueId value);

  // The highest rank is evicted first.
  void unlock(ValueId value, std::int64_t rank);
  void rename(ValueId from, ValueId to);
  // Nothing needs it here any more. Unless a command has `touched` it, its memory is free at once.
  void discard(ValueId value, bool touched = true);
  void replenish_reserve();
  // Evicts everything. Nothing is locked.
  void clear();

 private:
  using BlockId = std::uint32_t;
  enum class State : std::uint8_t { hole, locked, idle, evicted, dead };

  struct Block {
    Slot slot;
    std::uint64_t size = 0;
    std::int64_t rank = 0;
    std::uint64_t rest = 0;  // Its ticket in a queue; 0 if it is in none.
    BlockId before = kNone;
    BlockId after = kNone;
    ValueId value = kNone;
    std::uint32_t heap_index = 0;
    State state = State::hole;
  };

  struct Queue {
    std::deque<std::pair<BlockId, std::uint64_t>> tickets;  // Some have lapsed.
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] std::uint64_t hole_size(BlockId block) const;
  // Takes a block out of whatever holds those of its state.
  void detach(BlockId id);
  void rest(BlockId id, State state);
  void add_hole(BlockId id);
  void absorb_next(BlockId id);
  void forget_value(BlockId id);
  // Each gives the hole, joined with its neighbours.
  BlockId vacate(BlockId id);
  BlockId evict(BlockId id);
  // Keeps the first `size` bytes of a detached block, and makes a hole of the rest.
  void split(BlockId id, std::uint64_t size);
  void assign(BlockId id, ValueId value);

  BlockId oldest(Queue& queue);
  BlockId just_used_by_kernel(std::uint64_t size) const;
  [[nodiscard]] bool evict_run(std::uint64_t size, std::int64_t now);
  // The first of some adjacent blocks from `first` up to offset `end` that are not locked and make up `size`.
  [[nodiscard]] BlockId least_urgent_run(BlockId first, std::uint64_t end, std::uint64_t size, std::int64_t now) const;

  void sift(std::uint32_t index);

  Limits limits_;
  std::function<void(ValueId)> save_;

  std::vector<Block> blocks_;  // The first starts at offset 0.
  std::vector<BlockId> spare_blocks_;
  std::vector<BlockId> block_of_;
  std::set<std::tuple<std::uint64_t, std::uint64_t, BlockId>> holes_;  // By size, then offset.
  std::uint64_t useful_holes_ = 0;
  std::vector<BlockId> idle_;  // A heap.
  Queue dead_;
  Queue evicted_;
  std::uint64_t tickets_ = 0;
  std::uint64_t peak_ = 0;
};

}  // namespace headrace::flow
