#include "flow/plan/space.hpp"

#include <algorithm>
#include <utility>

namespace headrace::flow {

Space::Space(const Limits& limits, std::size_t values, std::function<void(ValueId)> save)
    : limits_(limits), save_(std::move(save)), block_of_(values, kNone) {
  blocks_.push_back({.size = limits.capacity / kAlignment * kAlignment});
  add_hole(0);
}

void Space::adopt(ValueId value, std::uint64_t offset, std::uint64_t size) {
  // So far, blocks have been made in the order of their offsets.
  BlockId last = blocks_.size() - 1;
  detach(last);
  if (const std::uint64_t gap = offset - blocks_[last].slot.offset; gap != 0) {
    split(last, gap);
    add_hole(last);
    detach(last = blocks_[last].after);
  }
  split(last, size);
  assign(last, value);
}

bool Space::allocate(ValueId value, std::uint64_t size, std::int64_t now, bool for_kernel) {
  BlockId chosen = for_kernel ? just_used_by_kernel(size) : kNone;
  while (chosen == kNone) {
    if (const auto hole = holes_.lower_bound({size, 0, 0}); hole != holes_.end()) {
      chosen = std::get<BlockId>(*hole);
      break;
    }
    const BlockId dead = oldest(dead_);
    const BlockId evicted = oldest(evicted_);
    const BlockId rested =
        evicted == kNone || (dead != kNone && blocks_[dead].rest < blocks_[evicted].rest) ? dead : evicted;
    if (rested == kNone) {
      if (!evict_run(size, now)) return false;
    } else if (blocks_[rested].size == size) {
      chosen = rested;
    } else {
      vacate(rested);
    }
  }
  detach(chosen);
  forget_value(chosen);
  split(chosen, size);
  assign(chosen, value);
  return true;
}

void Space::lock(ValueId value) { detach(block_of_[value]); }

void Space::unlock(ValueId value, std::int64_t rank) {
  const BlockId id = block_of_[value];
  detach(id);
  blocks_[id].state = State::idle;
  blocks_[id].rank = rank;
  idle_.push_back(id);
  sift(idle_.size() - 1);
}

void Space::rename(ValueId from, ValueId to) {
  block_of_[to] = std::exchange(block_of_[from], kNone);
  blocks_[block_of_[to]].value = to;
}

void Space::discard(ValueId value, bool touched) {
  const BlockId id = std::exchange(block_of_[value], kNone);
  blocks_[id].value = kNone;
  if (!touched) {
    vacate(id);
    return;
  }
  rest(id, State::dead);
  while (dead_.bytes > limits_.most_dead) vacate(oldest(dead_));
}

void Space::replenish_reserve() {
  while (useful_holes_ + dead_.bytes + evicted_.bytes < limits_.reserve && !idle_.empty()) {
    const BlockId victim = idle_.front();
    save_(blocks_[victim].value);
    rest(victim, State::evicted);
  }
}

void Space::clear() {
  for (BlockId id = 0; id != kNone; id = blocks_[id].after) id = evict(id);
}

std::uint64_t Space::hole_size(BlockId block) const {
  return block != kNone && blocks_[block].state == State::hole ? blocks_[block].size : 0;
}

void Space::detach(BlockId id) {
  Block& block = blocks_[id];
  switch (std::exchange(block.state, State::locked)) {
    case State::hole:
      holes_.erase({block.size, block.slot.offset, id});
      if (block.size >= limits_.least_hole) useful_holes_ -= block.size;
      break;
    case State::idle:
      idle_[block.heap_index] = idle_.back();
      idle_.pop_back();
      if (block.heap_index < idle_.size()) sift(block.heap_index);
      break;
    case State::evicted:
      evicted_.bytes -= block.size;
      break;
    case State::dead:
      dead_.bytes -= block.size;
      break;
    case State::locked:
      break;
  }
  block.rest = 0;
}

void Space::rest(BlockId id, State state) {
  detach(id);
  Queue& queue = state == State::dead ? dead_ : evicted_;
  while (!queue.tickets.empty() && blocks_[queue.tickets.back().first].rest != queue.tickets.back().second) {
    queue.tickets.pop_back();
  }
  blocks_[id].state = state;
  blocks_[id].rest = ++tickets_;
  queue.tickets.emplace_back(id, tickets_);
  queue.bytes += blocks_[id].size;
}

void Space::add_hole(BlockId id) {
  Block& block = blocks_[id];
  block.state = State::hole;
  holes_.emplace(block.size, block.slot.offset, id);
  if (block.size >= limits_.least_hole) useful_holes_ += block.size;
}

void Space::absorb_next(BlockId id) {
  Block& block = blocks_[id];
  const BlockId next = block.after;
  block.size += blocks_[next].size;
  block.slot.busy_until = std::max(block.slot.busy_until, blocks_[next].slot.busy_until);
  block.after = blocks_[next].after;
  if (block.after != kNone) blocks_[block.after].before = id;
  spare_blocks_.push_back(next);
}

void Space::forget_value(BlockId id) {
  const ValueId value = std::exchange(blocks_[id].value, kNone);
  if (value != kNone) block_of_[value] = kNone;
}

Space::BlockId Space::vacate(BlockId id) {
  detach(id);
  forget_value(id);
  if (hole_size(blocks_[id].after) != 0) {
    detach(blocks_[id].after);
    absorb_next(id);
  }
  if (hole_size(blocks_[id].before) != 0) {
    detach(id = blocks_[id].before);
    absorb_next(id);
  }
  add_hole(id);
  return id;
}

Space::BlockId Space::evict(BlockId id) {
  if (blocks_[id].state == State::idle) save_(blocks_[id].value);
  return vacate(id);
}

void Space::split(BlockId id, std::uint64_t size) {
  if (blocks_[id].size == size) return;
  if (spare_blocks_.empty()) {
    spare_blocks_.push_back(blocks_.size());
    blocks_.emplace_back();
  }
  const BlockId rest = spare_blocks_.back();
  spare_blocks_.pop_back();
  Block& block = blocks_[id];
  blocks_[rest] = {.slot = {.offset = block.slot.offset + size, .busy_until = block.slot.busy_until},
                   .size = block.size - size,
                   .before = id,
                   .after = block.after};
  if (block.after != kNone) blocks_[block.after].before = rest;
  block.after = rest;
  block.size = size;
  add_hole(rest);
}

void Space::assign(BlockId id, ValueId value) {
  Block& block = blocks_[id];
  block.value = value;
  block.slot.downloaded = false;
  block_of_[value] = id;
  peak_ = std::max(peak_, block.slot.offset + block.size);
}

Space::BlockId Space::oldest(Queue& queue) {
  for (; !queue.tickets.empty(); queue.tickets.pop_front()) {
    const auto [id, ticket] = queue.tickets.front();
    if (blocks_[id].rest == ticket) return id;
  }
  return kNone;
}

Space::BlockId Space::just_used_by_kernel(std::uint64_t size) const {
  constexpr std::size_t kRecent = 8;
  const auto newest = dead_.tickets.rbegin();
  for (auto each = newest; each != newest + std::min(kRecent, dead_.tickets.size()); ++each) {
    const Block& block = blocks_[each->first];
    if (block.rest == each->second && block.size == size && !block.slot.downloaded) return each->first;
  }
  return kNone;
}

// Nothing is resting, and no hole is long enough.
bool Space::evict_run(std::uint64_t size, std::int64_t now) {
  if (idle_.empty()) return false;
  const BlockId victim = idle_.front();
  BlockId first = victim;
  if (hole_size(blocks_[victim].before) + blocks_[victim].size + hole_size(blocks_[victim].after) < size) {
    // Among many small values, looking everywhere each time would take too long.
    constexpr std::size_t kFewBlocks = 512;
    const std::uint64_t middle = blocks_[victim].slot.offset;
    while (blocks_[first].before != kNone && blocks_[first].slot.offset + size > middle) first = blocks_[first].before;
    first = idle_.size() > kFewBlocks ? least_urgent_run(first, middle + 2 * size, size, now) : kNone;
    if (first == kNone) first = least_urgent_run(0, UINT64_MAX, size, now);
    if (first == kNone) return false;
  }
  for (first = evict(first); blocks_[first].size < size;) first = evict(blocks_[first].after);
  return true;
}

Space::BlockId Space::least_urgent_run(BlockId first, std::uint64_t end, std::uint64_t size, std::int64_t now) const {
  const auto harm = [&](BlockId id) {
    const Block& block = blocks_[id];
    return block.state == State::hole ? 0 : block.size / (1.0 + std::max<std::int64_t>(block.rank - now, 0));
  };
  BlockId best = kNone;
  double least_harm = 0;
  double run_harm = 0;
  std::uint64_t run_size = 0;
  for (BlockId last = first; last != kNone && blocks_[last].slot.offset < end; last = blocks_[last].after) {
    if (blocks_[last].state == State::locked) {
      first = blocks_[last].after;
      run_harm = 0;
      run_size = 0;
      continue;
    }
    run_size += blocks_[last].size;
    run_harm += harm(last);
    for (; run_size - blocks_[first].size >= size; first = blocks_[first].after) {
      run_size -= blocks_[first].size;
      run_harm -= harm(first);
    }
    if (run_size >= size && (best == kNone || run_harm < least_harm)) {
      best = first;
      least_harm = run_harm;
    }
  }
  return best;
}

void Space::sift(std::uint32_t index) {
  const BlockId id = idle_[index];
  const std::int64_t rank = blocks_[id].rank;
  const auto put = [&](BlockId block) {
    idle_[index] = block;
    blocks_[block].heap_index = index;
  };
  for (; index > 0 && blocks_[idle_[(index - 1) / 2]].rank < rank; index = (index - 1) / 2) put(idle_[(index - 1) / 2]);
  for (std::uint32_t child = 2 * index + 1; child < idle_.size(); index = child, child = 2 * child + 1) {
    if (child + 1 < idle_.size() && blocks_[idle_[child + 1]].rank > blocks_[idle_[child]].rank) ++child;
    if (blocks_[idle_[child]].rank <= rank) break;
    put(idle_[child]);
  }
  put(id);
}

}  // namespace headrace::flow
