#include <algorithm>
#include <cmath>

#include "flow/lower/builder.hpp"

namespace headrace::flow {
namespace {

// Copies what two boxes of one array have in common.
Copying overlap(const Box& from, const std::byte* input, const Box& to, std::byte* output, std::uint32_t element_size) {
  Copying job{
      .element_size = element_size, .input_strides = strides_of(from.size), .output_strides = strides_of(to.size)};
  for (std::size_t axis = 0; axis < kRank; ++axis) {
    const std::uint64_t start = std::max(from.start[axis], to.start[axis]);
    job.size[axis] = std::min(from.start[axis] + from.size[axis], to.start[axis] + to.size[axis]) - start;
    input += (start - from.start[axis]) * job.input_strides[axis] * element_size;
    output += (start - to.start[axis]) * job.output_strides[axis] * element_size;
  }
  job.input = input;
  job.output = output;
  return job;
}

// Each new tile takes in the old ones that it overlaps one by one, so that a task needs only two tiles.
ValueId add_stage(Builder& builder, const Stage& stage, const Grid& from, ValueId first, const Grid& to,
                  const Extent& start, std::uint32_t element_size) {
  const auto box_at = [=](const Size& at) {
    Box box = to.box(at);
    for (std::size_t axis = 0; axis < kRank; ++axis) box.start[axis] += start[axis];
    return box;
  };
  const ValueId result = builder.add_tiles(to, element_size);
  const auto run = [=](const Call& call) {
    call.kernels.copy(overlap(from.box(from.position(call.at[3])), call.inputs.front(), box_at(call.tile()),
                              call.outputs.front(), element_size));
  };
  builder.begin(stage, {run});
  for (std::uint32_t tile = 0; tile < to.count(); ++tile) {
    const Box box = box_at(to.position(tile));
    Size low{};
    Extent counts{};
    for (std::size_t axis = 0; axis < kRank; ++axis) {
      low[axis] = box.start[axis] / from.tile()[axis];
      counts[axis] = divide_up(box.start[axis] + box.size[axis], from.tile()[axis]) - low[axis];
    }
    const Grid pieces(counts, {1, 1, 1});
    ValueId so_far = kNone;
    for (std::uint32_t piece = 0; piece < pieces.count(); ++piece) {
      const Size step = pieces.position(piece);
      const std::uint32_t number = from.number({low[0] + step[0], low[1] + step[1], low[2] + step[2]});
      builder.add_step(to.position(tile), {first + number}, so_far, piece + 1 == pieces.count() ? result + tile : kNone,
                       volume(box.size) * element_size, {.at = {0, 0, 0, number}});
    }
  }
  return result;
}

}  // namespace

// Rows become columns by way of squares, in two passes. At once, each column would need every row.
ValueId add_recut(Builder& builder, ItemId id, const Grid& from, ValueId first) {
  constexpr double kMostOverlapped = 16;
  const Grid& to = builder.item(id).grid;
  const std::uint32_t element_size = size_of(builder.item(id).node->type);
  if (from.tile() == to.tile() && from.extent() == to.extent()) return first;
  const auto* const slice = builder.item(id).node->as<Recut>();
  const Extent start = slice != nullptr ? slice->start : Extent{};
  Extent halfway{};
  double gathered = 1;
  double scattered = 1;
  for (std::size_t axis = 0; axis < kRank; ++axis) {
    const double own = std::min(from.tile()[axis], to.extent()[axis]);
    const double ratio = to.tile()[axis] / own;
    halfway[axis] = std::bit_floor(static_cast<std::uint64_t>(std::sqrt(to.tile()[axis] * own)));
    (ratio > 1 ? gathered : scattered) *= std::max(ratio, 1 / ratio);
  }
  const Stage last = builder.stage_over(id, "recut");
  if (std::min(gathered, scattered) <= kMostOverlapped)
    return add_stage(builder, last, from, first, to, start, element_size);

  const Grid squares(to.extent(), halfway);
  Stage stage{.name = "recut", .barrier = true, .eager = true};
  std::copy(squares.counts().begin(), squares.counts().end(), stage.counts.begin());
  // It follows the order in which the old tiles are cut.
  for (std::size_t axis = 0; axis < kRank; ++axis)
    stage.axes[axis] = from.counts()[axis] > to.counts()[axis] ? axis : kRank + axis;
  return add_stage(builder, last, squares, add_stage(builder, stage, from, first, squares, start, element_size), to, {},
                   element_size);
}

}  // namespace headrace::flow
