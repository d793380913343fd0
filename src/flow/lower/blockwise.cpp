// The tasks of operators on blocks. Their vectors have a tile for each block, whose number is the third position.

#include "flow/lower/pieces.hpp"

namespace headrace::flow {
namespace {

using Kind = Blockwise::Kind;

Keys keys_at(const Item& item, std::uint32_t block, const void* data) {
  return {data, item.node->type, length_at(item, block)};
}

void expand_summary(Builder& builder, ItemId id, const Blockwise& what) {
  const Item& input = builder.item(builder.item(id).inputs[0]);
  const DType type = builder.item(id).node->type;
  const auto run = [&input, &what, type](const Call& call) {
    const Lines lines{1, length_at(input, call.at[2]), 1};
    if (what.kind == Kind::reduce) return reduce_tile(call, {input.node->type, type, what.fold, lines});
    const std::size_t at = what.kind == Kind::first ? 0 : lines.length - 1;
    call.kernels.copy(Copying::of_run(call.inputs[0] + at * size_of(type), call.outputs[0], size_of(type), 1));
  };
  Stage stage = builder.stage_over(builder.item(id).inputs[0], "summarise");
  stage.eager = true;
  builder.begin(stage, {run});
  std::vector<Piece> pieces;
  for (std::uint32_t block = 0; block < input.grid.count(); ++block) {
    pieces.push_back({builder.graph().add_value({size_of(type)}), block, 1});
    const Task task = what.kind == Kind::reduce
                          ? Task{.scratch = Reduction::scratch_bytes({1, length_at(input, block), 1})}
                          : Task{.traffic = 1};
    builder.add({0, 0, block}, std::array{builder.first(builder.item(id).inputs[0]) + block}, pieces.back().value,
                task);
  }
  assemble(builder, id, 2, {pieces}, Fold::sum);
}

void expand_heads_or_positions(Builder& builder, ItemId id, const Blockwise& what) {
  const Item& item = builder.item(id);
  const Item* const keys = what.kind == Kind::heads ? &builder.item(item.inputs[0]) : nullptr;
  const auto run = [&item, &what, keys](const Call& call) {
    void* const output = call.outputs[0];
    const std::uint32_t block = call.at[2];
    if (keys != nullptr)
      return call.kernels.mark({keys_at(*keys, block, call.inputs[0]), static_cast<std::uint8_t*>(output)});
    call.kernels.count(
        {std::uint64_t{block} * what.block, length_at(item, block), static_cast<std::uint64_t*>(output)});
  };
  builder.begin(builder.stage_over(id, keys != nullptr ? "find groups" : "count"), {run});
  builder.for_each_tile(id, [&](const Size& at) {
    std::vector<ValueId> inputs;
    if (keys != nullptr) inputs.push_back(builder.tile(item.inputs[0], at));
    builder.add(at, inputs, builder.tile(id, at));
  });
}

// The scratch memory has the positions that the mask selects, and after them what each kernel needs in its turn.
void expand_select_or_fold(Builder& builder, ItemId id, const Blockwise& what) {
  const Item& item = builder.item(id);
  const Item& mask = builder.item(item.inputs[1]);
  const DType type = item.node->type;
  const bool folds = what.kind == Kind::fold;
  const auto run = [&mask, &what, type, folds](const Call& call) {
    const std::uint32_t length = length_at(mask, call.at[2]);
    const Stretch note = (*what.notes)[call.at[2]];
    auto* const found = reinterpret_cast<std::uint32_t*>(call.scratch);
    std::byte* const rest = call.scratch + Finding::output_bytes(length);
    call.kernels.find({reinterpret_cast<const std::uint8_t*>(call.inputs[1]), length, found, rest});
    if (folds)
      return call.kernels.fold({call.inputs[0], length, type, what.fold, found, note.end, call.outputs[0], rest});
    call.kernels.take(
        {call.inputs[0], length, size_of(type), found + note.first, call.outputs[0], note.end - note.first});
  };
  Stage stage = builder.stage_over(item.inputs[1], folds ? "reduce by key" : "select");
  stage.eager = must_lead(item);
  builder.begin(stage, {run});
  std::vector<Piece> pieces;
  std::uint64_t before = 0;
  for (std::uint32_t block = 0; block < mask.grid.count(); ++block) {
    const Stretch note = (*what.notes)[block];
    const std::uint32_t joined = folds ? note.first : 0;
    const std::uint32_t count = note.end - note.first + joined;
    if (count == 0) continue;
    pieces.push_back({builder.graph().add_value({std::uint64_t{count} * size_of(type)}), before - joined, count});
    before += count - joined;
    const std::uint32_t length = length_at(mask, block);
    builder.add(
        {0, 0, block}, std::array{builder.first(item.inputs[0]) + block, builder.first(item.inputs[1]) + block},
        pieces.back().value,
        {.scratch = Finding::output_bytes(length) + std::max(counter_bytes(length), Pyramid::bytes(length, 1))});
  }
  assemble(builder, id, 2, {pieces}, what.fold);
}

// Each block of the result goes through the blocks of the source that can matter to it, whose number is the last
// position.
void expand_look_up(Builder& builder, ItemId id, const Blockwise& what) {
  const Item& item = builder.item(id);
  const Item& source = builder.item(item.inputs[0]);
  const Item& sought = builder.item(item.inputs[1]);
  const auto run = [&source, &sought, &what](const Call& call) {
    const Stretch reach = (*what.notes)[call.at[2]];
    const std::uint32_t length = reach.first == reach.end ? 0 : length_at(source, call.at[3]);
    const void* const data = length != 0 ? call.inputs[1] : nullptr;
    const std::uint64_t before = std::min(std::uint64_t{call.at[3]} * what.block, source.node->extent[2]);
    const bool begins = call.at[3] == reach.first;
    if (what.kind == Kind::take) {
      return call.kernels.take({data, length, size_of(source.node->type), call.inputs[0], call.outputs[0],
                                length_at(sought, call.at[2]), true, begins, before});
    }
    call.kernels.search({{data, source.node->type, length},
                         keys_at(sought, call.at[2], call.inputs[0]),
                         what.kind == Kind::count_up_to,
                         !begins,
                         before,
                         reinterpret_cast<std::uint64_t*>(call.outputs[0])});
  };
  builder.begin(builder.stage_over(id, what.kind == Kind::take ? "take" : "search"), {run});
  builder.for_each_tile(id, [&](const Size& at) {
    const Stretch reach = (*what.notes)[at[2]];
    const std::uint64_t bytes = builder.graph().values[builder.tile(id, at)].bytes;
    ValueId so_far = kNone;
    for (std::uint32_t block = reach.first; block == reach.first || block < reach.end; ++block) {
      std::vector<ValueId> inputs{builder.tile(item.inputs[1], at)};
      if (block < reach.end) inputs.push_back(builder.first(item.inputs[0]) + block);
      builder.add_step(at, inputs, so_far, block + 1 < reach.end ? kNone : builder.tile(id, at), bytes,
                       {.at = {0, 0, 0, block}});
    }
  });
}

}  // namespace

void expand_blockwise(Builder& builder, ItemId id) {
  const Blockwise& what = *builder.item(id).node->as<Blockwise>();
  if (what.summarises()) return expand_summary(builder, id, what);
  if (what.shrinks()) return expand_select_or_fold(builder, id, what);
  if (what.kind == Kind::heads || what.kind == Kind::positions) return expand_heads_or_positions(builder, id, what);
  expand_look_up(builder, id, what);
}

}  // namespace headrace::flow
