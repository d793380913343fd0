#include "flow/lower/sorter.hpp"

#include <algorithm>

namespace headrace::flow {
namespace {

constexpr std::uint32_t kMostBlocks = 16;  // In one task.
// What a device moves for each key of a radix sort, for each of its bytes, and for each element that it picks out.
constexpr float kSortTraffic = 32;
constexpr float kTakeTraffic = 80;

const std::vector<SortWindow>& windows_of(const Item& item) { return *item.node->as<Sorted>()->windows; }

// Only the last block of a vector is short, and it is the last of any window that has it.
std::uint32_t length_of(const SortWindow& window, const Item& column) {
  return (window.blocks.size() - 1) * column.block + length_at(column, window.blocks.back());
}

}  // namespace

Stage Sorter::stage_of_windows(ItemId id, const char* name) const {
  Stage stage = builder_.stage_over(builder_.item(id).inputs[0], name);
  stage.counts[2] = windows_of(builder_.item(id)).size();
  return stage;
}

const Sorter::Values& Sorter::gather(ItemId id, ItemId column_id) {
  const std::vector<SortWindow>& windows = windows_of(builder_.item(id));
  Values& values = gathered_[{&windows, column_id}];
  if (!values.empty()) return values;
  const Item& column = builder_.item(column_id);
  const std::uint64_t size = size_of(column.node->type);
  const auto run = [&windows, &column, size](const Call& call) {
    const auto blocks = std::span(windows[call.at[2]].blocks).subspan(call.at[3]);
    for (std::size_t i = 0; i < std::min<std::size_t>(blocks.size(), kMostBlocks); ++i) {
      call.kernels.copy(Copying::of_run(call.inputs[i], call.outputs[0] + (call.at[3] + i) * column.block * size, size,
                                        length_at(column, blocks[i])));
    }
  };
  builder_.begin(stage_of_windows(id, "gather"), {run});
  for (const SortWindow& window : windows) {
    const std::uint32_t number = values.size();
    ValueId& so_far = values.emplace_back(kNone);
    for (std::uint32_t first = 0; first < window.blocks.size(); first += kMostBlocks) {
      std::vector<ValueId> inputs(
          window.blocks.begin() + first,
          window.blocks.begin() + std::min<std::size_t>(first + kMostBlocks, window.blocks.size()));
      for (ValueId& input : inputs) input += builder_.first(column_id);
      builder_.add_step({0, 0, number}, inputs, so_far, kNone, length_of(window, column) * size,
                        {.at = {0, 0, 0, first}, .traffic = 2.0F * inputs.size() * column.block * size});
    }
  }
  return values;
}

const Sorter::Values& Sorter::order(ItemId id, ItemId keys_id) {
  const std::vector<SortWindow>& windows = windows_of(builder_.item(id));
  Values& values = orders_[{&windows, keys_id}];
  if (!values.empty()) return values;
  const Values& gathered = gather(id, keys_id);
  const Item& keys = builder_.item(keys_id);
  const auto run = [&windows, &keys](const Call& call) {
    const SortWindow& window = windows[call.at[2]];
    call.kernels.order({{call.inputs[0], keys.node->type, length_of(window, keys)},
                        window.skip,
                        window.count,
                        reinterpret_cast<std::uint32_t*>(call.outputs[0]),
                        call.scratch});
  };
  builder_.begin(stage_of_windows(id, "sort"), {run});
  const std::uint32_t size = size_of(keys.node->type);
  for (const SortWindow& window : windows) {
    const std::uint32_t number = values.size();
    const std::uint32_t length = length_of(window, keys);
    values.push_back(builder_.graph().add_value({window.count * sizeof(std::uint32_t)}));
    builder_.add({0, 0, number}, std::array{gathered[number]}, values.back(),
                 {.scratch = Ordering::scratch_bytes(length, size), .traffic = kSortTraffic * length * size});
  }
  return values;
}

void Sorter::expand(ItemId id) {
  const Item& item = builder_.item(id);
  const Item& column = builder_.item(item.inputs[0]);
  const std::vector<SortWindow>& windows = windows_of(item);
  const Values& orders = order(id, item.inputs[1]);
  const Values& gathered = gather(id, item.inputs[0]);
  std::vector<std::uint64_t> starts{0};
  for (const SortWindow& window : windows) starts.push_back(starts.back() + window.count);

  const auto run = [&item, &column, &windows, starts](const Call& call) {
    const std::uint32_t size = size_of(item.node->type);
    const Box box = item.grid.box(call.tile());
    const std::uint32_t number = call.at[3];
    const std::uint64_t first = std::max(box.start[2], starts[number]);
    const std::uint32_t count = std::min(box.start[2] + box.size[2], starts[number + 1]) - first;
    call.kernels.take({call.inputs[0], length_of(windows[number], column), size,
                       call.inputs[1] + (first - starts[number]) * sizeof(std::uint32_t),
                       call.outputs[0] + (first - box.start[2]) * size, count});
  };
  Stage stage = builder_.stage_over(id, "take");
  stage.follows = true;
  builder_.begin(stage, {run});
  builder_.for_each_tile(id, [&](const Size& at) {
    const Box box = item.grid.box(at);
    const std::uint64_t end = box.start[2] + box.size[2];
    const ValueId whole = builder_.tile(id, at);
    ValueId so_far = kNone;
    for (std::uint32_t number = std::upper_bound(starts.begin(), starts.end(), box.start[2]) - starts.begin() - 1;
         starts[number] < end; ++number) {
      builder_.add_step(
          at, {gathered[number], orders[number]}, so_far, starts[number + 1] < end ? kNone : whole,
          builder_.graph().values[whole].bytes,
          {.at = {0, 0, 0, number}, .traffic = kTakeTraffic * std::min(box.size[2], windows[number].count)});
    }
  });
}

}  // namespace headrace::flow
