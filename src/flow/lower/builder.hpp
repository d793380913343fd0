#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "flow/lower/job.hpp"

namespace headrace::flow {

// Of a vector's tile.
inline std::uint32_t length_at(const Item& item, std::uint32_t block) { return item.grid.box({0, 0, block}).size[2]; }

// Adds the values, stages and tasks of each item in turn.
class Builder {
 public:
  explicit Builder(Job& job) : job_(job), firsts_(job.items.all.size(), kNone) {}

  [[nodiscard]] const Items& items() const { return job_.items; }
  [[nodiscard]] const Item& item(ItemId id) const { return job_.items.all[id]; }
  [[nodiscard]] TaskGraph& graph() { return job_.graph; }

  // A value for each tile. Gives the first.
  ValueId add_tiles(const Grid& grid, std::uint32_t element_size, Access origin = Access::none);
  void set_first(ItemId id, ValueId first) { firsts_[id] = first; }
  [[nodiscard]] ValueId first(ItemId id) const { return firsts_[id]; }
  [[nodiscard]] ValueId tile(ItemId id, const Size& at) const { return firsts_[id] + item(id).grid.number(at); }

  // With the item's axes.
  [[nodiscard]] Stage stage_over(ItemId id, const char* name) const;
  // A stage that gets no tasks is left out.
  void begin(const Stage& stage, Operation operation);
  void add(const Size& at, std::span<const ValueId> inputs, ValueId output, Task task = {});
  void add(const Task& task, std::span<const ValueId> inputs, std::span<const ValueId> outputs);
  // A step of a chain that fills one value in place. `so_far` is kNone before the first step, and becomes `output`, or
  // a new value of `bytes` if that is kNone.
  void add_step(const Size& at, std::vector<ValueId> inputs, ValueId& so_far, ValueId output, std::uint64_t bytes,
                Task task = {});

  template <class Each>
  void for_each_tile(ItemId id, const Each& each) const {
    const Grid& grid = item(id).grid;
    for (std::uint32_t number = 0; number < grid.count(); ++number) each(grid.position(number));
  }

 private:
  Job& job_;
  std::vector<ValueId> firsts_;
  std::optional<std::pair<Stage, Operation>> begun_;
};

// Each adds the tasks that make an item's tiles, whose values are there.
// `members` are the steps that are fused into it, itself last.
void expand_elementwise(Builder& builder, ItemId id, const std::vector<ItemId>& members);
void expand_rearrange(Builder& builder, ItemId id);

void expand_stencil(Builder& builder, ItemId id);
void expand_callback(Builder& builder, ItemId id);
void expand_reduce(Builder& builder, ItemId id);
void expand_scan(Builder& builder, ItemId id);
void expand_product(Builder& builder, ItemId id);
void expand_blockwise(Builder& builder, ItemId id);
void expand_sparse_product(Builder& builder, ItemId id, std::uint64_t panel_bytes);

struct TileReduction {
  DType input_type;
  DType output_type;
  Fold fold;
  Lines lines;
};
// From the call's input to its output, with Reduction::scratch_bytes.
void reduce_tile(const Call& call, const TileReduction& job);

// Makes an item's tiles from other tiles of the array that it is a box of, which begin at `first`. Gives the first.
ValueId add_recut(Builder& builder, ItemId id, const Grid& from, ValueId first);

}  // namespace headrace::flow
