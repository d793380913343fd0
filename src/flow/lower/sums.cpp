// The tasks of reductions, prefix sums and products. What is added to what follows from the tiles' numbers alone.

#include <algorithm>

#include "flow/lower/builder.hpp"

namespace headrace::flow {
namespace {

Lines lines_along(const Size& size, std::size_t first, std::size_t last) {
  Lines lines{1, 1, 1};
  for (std::size_t axis = 0; axis < kRank; ++axis)
    (axis < first ? lines.outer : axis > last ? lines.inner : lines.length) *= size[axis];
  return lines;
}

std::uint64_t tile_bytes(const Item& item) { return volume(item.grid.tile()) * size_of(item.node->type); }

bool is_outermost(const Stage& stage, std::size_t first, std::size_t last) {
  const std::size_t outermost = std::min_element(stage.axes.begin(), stage.axes.end()) - stage.axes.begin();
  return stage.axes[outermost] != kNone && outermost >= first && outermost <= last;
}

struct Partials {
  DType type;
  Fold fold;
  bool barrier;
  std::uint64_t room;  // For the inputs of one task.
  std::vector<std::vector<ValueId>> of_tile;
};

void add_tree(Builder& builder, ItemId id, Partials partials) {
  const Item& item = builder.item(id);
  const auto run = [&item, type = partials.type, fold = partials.fold](const Call& call) {
    Joining job{.input_count = static_cast<std::uint32_t>(call.inputs.size()),
                .output = call.outputs.front(),
                .input_type = type,
                .output_type = call.at[3] != 0 ? item.node->type : type,
                .fold = fold,
                .count = static_cast<std::uint32_t>(volume(item.grid.box(call.tile()).size))};
    std::copy(call.inputs.begin(), call.inputs.end(), job.inputs.begin());
    call.kernels.join(job);
  };
  builder.begin({.name = "join", .pattern = Stage::Pattern::tree, .barrier = partials.barrier}, {run});
  const std::size_t fan = std::clamp<std::size_t>(
      partials.room / footprint(volume(item.grid.tile()) * size_of(partials.type)), 2, Joining::kMostInputs);
  builder.for_each_tile(id, [&](const Size& at) {
    std::vector<ValueId> level = std::move(partials.of_tile[item.grid.number(at)]);
    while (level.size() > fan) {
      std::vector<ValueId> above;
      for (std::size_t first = 0; first < level.size(); first += fan) {
        const auto group = std::span(level).subspan(first, std::min(fan, level.size() - first));
        above.push_back(group.size() == 1 ? group.front()
                                          : builder.graph().add_value({builder.graph().values[group.front()].bytes}));
        if (group.size() != 1) builder.add(at, group, above.back());
      }
      level = std::move(above);
    }
    builder.add(at, level, builder.tile(id, at), {.at = {0, 0, 0, 1}});
  });
}

ValueId add_partial(Builder& builder, const Item& item, const Size& at, Partials& partials) {
  const ValueId partial = builder.graph().add_value({volume(item.grid.box(at).size) * size_of(partials.type)});
  return partials.of_tile[item.grid.number(at)].emplace_back(partial);
}

}  // namespace

void reduce_tile(const Call& call, const TileReduction& job) {
  const auto [type, result, fold, lines] = job;
  const std::uint32_t chunks = Reduction::count_chunks(lines);
  if (chunks == 1) return call.kernels.reduce({call.inputs[0], call.outputs[0], type, result, fold, lines, 1});
  const DType wide = wide_type(type);
  call.kernels.reduce({call.inputs[0], call.scratch, type, wide, fold, lines, chunks});
  call.kernels.reduce({call.scratch, call.outputs[0], wide, result, fold, {lines.outer, chunks, lines.inner}, 1});
}

void expand_reduce(Builder& builder, ItemId id) {
  const Item& item = builder.item(id);
  const ItemId input_id = item.inputs.front();
  const Item& input = builder.item(input_id);
  const Reduce reduce = *item.node->as<Reduce>();
  const bool in_parts = input.grid.count() != item.grid.count();
  const DType wide = wide_type(input.node->type);
  const auto lines_at = [&input, reduce](const Size& at) {
    return lines_along(input.grid.box(at).size, reduce.first, reduce.last);
  };
  const auto run = [=, type = input.node->type, result = in_parts ? wide : item.node->type](const Call& call) {
    reduce_tile(call, {type, result, reduce.fold, lines_at(call.tile())});
  };

  Stage stage = builder.stage_over(input_id, "reduce");
  stage.eager = true;
  builder.begin(stage, {run});
  Partials partials{wide, reduce.fold, is_outermost(stage, reduce.first, reduce.last), 2 * tile_bytes(input)};
  partials.of_tile.resize(item.grid.count());
  builder.for_each_tile(input_id, [&](const Size& at) {
    builder.add(at, std::array{builder.tile(input_id, at)},
                in_parts ? add_partial(builder, item, at, partials) : builder.tile(id, at),
                {.scratch = Reduction::scratch_bytes(lines_at(at))});
  });
  if (in_parts) add_tree(builder, id, std::move(partials));
}

void expand_scan(Builder& builder, ItemId id) {
  const Item& item = builder.item(id);
  const std::size_t axis = item.node->as<Scan>()->axis;
  const auto lines_at = [&item, axis](const Size& at) { return lines_along(item.grid.box(at).size, axis, axis); };
  const auto run = [lines_at, type = builder.item(item.inputs.front()).node->type](const Call& call) {
    call.kernels.scan({call.inputs[0], call.outputs[0], call.inputs.size() > 1 ? call.inputs[1] : nullptr,
                       call.outputs.size() > 1 ? call.outputs[1] : nullptr, call.scratch, type, lines_at(call.tile())});
  };

  Stage stage = builder.stage_over(id, "prefix sum");
  if (item.axes[axis] != kNone) stage.pattern = Stage::Pattern::chain;
  builder.begin(stage, {run});
  std::vector<ValueId> carries(item.grid.count(), kNone);
  builder.for_each_tile(id, [&](const Size& at) {
    const std::uint32_t number = item.grid.number(at);
    const Lines lines = lines_at(at);
    if (at[axis] + 1 < item.grid.counts()[axis])
      carries[number] = builder.graph().add_value({std::uint64_t{lines.count()} * 8});
    const std::array inputs{builder.tile(item.inputs.front(), at),
                            at[axis] == 0 ? kNone : carries[number - strides_of(item.grid.counts())[axis]]};
    const std::array outputs{builder.tile(id, at), carries[number]};
    builder.add(Task{.at = {at[0], at[1], at[2]}, .scratch = Scanning::scratch_bytes(lines)},
                std::span(inputs).first(inputs[1] == kNone ? 1 : 2),
                std::span(outputs).first(outputs[1] == kNone ? 1 : 2));
  });
}

// A result's tile takes in its terms in order, in place. But if it is small they meet in a tree, which lets a pass over
// the large operand go either way.
void expand_product(Builder& builder, ItemId id) {
  const Item& item = builder.item(id);
  const Item& left = builder.item(item.inputs[0]);
  const Item& right = builder.item(item.inputs[1]);
  const Product product = *item.node->as<Product>();
  const std::size_t depth_axis = product.left_transposed ? 1 : 2;
  const auto left_at = [=](const Position& at) {
    return product.left_transposed ? Size{at[0], at[3], at[1]} : Size{at[0], at[1], at[3]};
  };
  const auto right_at = [=](const Position& at) {
    return product.right_transposed ? Size{at[0], at[2], at[3]} : Size{at[0], at[3], at[2]};
  };
  const auto describe = [=, &item, &left, &right](const Position& at) {
    const Size size = item.grid.box({at[0], at[1], at[2]}).size;
    const Size a = left.grid.box(left_at(at)).size;
    const Size b = right.grid.box(right_at(at)).size;
    return Multiplication{.left = {nullptr, product.left_transposed, a[0] == 1 ? 0 : a[1] * a[2]},
                          .right = {nullptr, product.right_transposed, b[0] == 1 ? 0 : b[1] * b[2]},
                          .type = left.node->type,
                          .batches = size[0],
                          .rows = size[1],
                          .columns = size[2],
                          .depth = a[depth_axis]};
  };
  const auto run = [describe](const Call& call) {
    Multiplication job = describe(call.at);
    job.left.data = call.inputs[0];
    job.right.data = call.inputs[1];
    job.output = call.outputs.front();
    job.accumulate = call.inputs.size() > 2;
    call.kernels.multiply(job);
  };

  Stage stage = builder.stage_over(id, "product");
  stage.axes[3] = left.axes[depth_axis];
  const std::uint32_t depth = stage.counts[3] = left.grid.counts()[depth_axis];
  const std::uint64_t operand_bytes = std::max(tile_bytes(left), tile_bytes(right));
  const bool in_tree = depth > 1 && 8 * tile_bytes(item) <= operand_bytes;
  const auto cut =
      std::count_if(stage.axes.begin() + 1, stage.axes.end(), [](std::uint32_t axis) { return axis != kNone; });
  if (!in_tree && (cut > 1 || depth > 1)) stage.pattern = cut > 1 ? Stage::Pattern::product : Stage::Pattern::chain;
  stage.barrier = stage.pattern == Stage::Pattern::chain && is_outermost(stage, 3, 3);
  stage.eager = stage.pattern != Stage::Pattern::local || tile_bytes(item) <= operand_bytes;
  stage.precision = size_of(left.node->type) == 2   ? Precision::half
                    : size_of(left.node->type) == 4 ? Precision::single
                                                    : Precision::twice;
  builder.begin(stage, {run});

  Partials partials{item.node->type, Fold::sum, is_outermost(stage, 3, 3), 2 * operand_bytes};
  partials.of_tile.resize(item.grid.count());
  builder.for_each_tile(id, [&](const Size& tile) {
    const ValueId whole = builder.tile(id, tile);
    ValueId so_far = kNone;
    for (std::uint32_t k = 0; k < depth; ++k) {
      const Position at{tile[0], tile[1], tile[2], k};
      const Multiplication job = describe(at);
      std::vector inputs{builder.tile(item.inputs[0], left_at(at)), builder.tile(item.inputs[1], right_at(at))};
      const Task task{.at = at, .flops = 2.0F * job.batches * job.rows * job.columns * job.depth};
      if (in_tree) {
        builder.add(tile, inputs, add_partial(builder, item, tile, partials), task);
      } else {
        builder.add_step(tile, std::move(inputs), so_far, k + 1 == depth ? whole : kNone,
                         builder.graph().values[whole].bytes, task);
      }
    }
  });
  if (in_tree) add_tree(builder, id, std::move(partials));
}

}  // namespace headrace::flow
