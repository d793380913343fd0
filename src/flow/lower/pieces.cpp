#include "flow/lower/pieces.hpp"

#include <algorithm>

namespace headrace::flow {
namespace {

constexpr std::size_t kMostPieces = 32;

// In elements. The first `folded` of them meet some that are there.
struct Move {
  std::uint32_t from, to, count, folded;
};

void carry_out(const Move& move, const std::byte* input, std::byte* output, DType type, Fold fold, Kernels& kernels) {
  const std::size_t size = size_of(type);
  input += move.from * size;
  output += move.to * size;
  if (move.folded != 0) kernels.join({{output, input}, 2, output, type, type, fold, move.folded});
  if (move.count == move.folded) return;
  kernels.copy(
      Copying::of_run(input + move.folded * size, output + move.folded * size, size, move.count - move.folded));
}

}  // namespace

void assemble(Builder& builder, ItemId id, std::size_t axis, const std::vector<std::vector<Piece>>& lists, Fold fold) {
  const Item& item = builder.item(id);
  const auto steps = std::make_shared<std::vector<std::vector<Move>>>();
  const auto run = [steps, type = item.node->type, fold](const Call& call) {
    const std::vector<Move>& moves = (*steps)[call.at[3]];
    for (std::size_t i = 0; i < moves.size(); ++i)
      carry_out(moves[i], call.inputs[i], call.outputs[0], type, fold, call.kernels);
  };
  Stage stage = builder.stage_over(id, "assemble");
  stage.follows = !must_lead(item);
  if (must_lead(item)) stage = {.name = stage.name, .pattern = Stage::Pattern::tree, .barrier = true};
  builder.begin(stage, {run});

  builder.for_each_tile(id, [&](const Size& at) {
    const std::vector<Piece>& pieces = lists[axis == 1 ? at[2] : 0];
    const Box box = item.grid.box(at);
    const std::uint32_t width = axis == 1 ? box.size[2] : 1;
    const std::uint64_t start = box.start[axis];
    const std::uint64_t end = start + box.size[axis];
    const std::uint64_t bytes = volume(box.size) * size_of(item.node->type);
    auto piece = std::partition_point(pieces.begin(), pieces.end(),
                                      [&](const Piece& each) { return each.first + each.count <= start; });
    const auto more = [&] { return piece != pieces.end() && piece->first < end; };
    ValueId so_far = kNone;
    for (std::uint64_t filled = start; more();) {
      std::vector<Move>& moves = steps->emplace_back();
      std::vector<ValueId> inputs;
      std::uint64_t held = 0;
      for (; more() && inputs.size() < kMostPieces && held < footprint(bytes) + kMostPieces * kAlignment; ++piece) {
        const std::uint64_t first = std::max(piece->first, start);
        const std::uint64_t last = std::min(piece->first + piece->count, end);
        const auto elements = [&](std::uint64_t positions) { return static_cast<std::uint32_t>(positions * width); };
        moves.push_back({elements(first - piece->first), elements(first - start), elements(last - first),
                         elements(std::exchange(filled, last) - first)});
        held += builder.graph().size(inputs.emplace_back(piece->value));
      }
      builder.add_step(at, inputs, so_far, more() ? kNone : builder.tile(id, at), bytes,
                       {.at = {0, 0, 0, static_cast<std::uint32_t>(steps->size() - 1)}, .traffic = 2.0F * held});
    }
  });
}

}  // namespace headrace::flow
