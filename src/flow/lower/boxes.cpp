// The tasks of transposes, stencils and tile callbacks.

#include <algorithm>
#include <cstring>

#include "flow/lower/builder.hpp"

namespace headrace::flow {
namespace {

std::array<std::uint64_t, 2> bits_of(double constant, DType type) {
  std::array<std::uint64_t, 2> bits{};
  // Of a complex number, the real part comes first.
  if (type == DType::complex64) type = DType::float32;
  visit_type(type, [&](auto stored) {
    stored = narrow<decltype(stored)>(constant);
    std::memcpy(bits.data(), &stored, sizeof stored);
  });
  return bits;
}

Tile describe_tile(const Item& item, const Size& at, void* data) {
  const Box box = item.grid.box(at);
  const std::size_t rank = item.node->shape.size();
  return {data, item.node->type, {box.size.end() - rank, box.size.end()}, {box.start.end() - rank, box.start.end()}};
}

}  // namespace

void expand_rearrange(Builder& builder, ItemId id) {
  const Item& item = builder.item(id);
  const Item& input = builder.item(item.inputs.front());
  const auto source_of = [from = item.node->as<Rearrange>()->from](const Size& at) {
    Size source{};
    for (std::size_t axis = 0; axis < kRank; ++axis) source[from[axis]] = at[axis];
    return source;
  };
  const auto run = [&item, &input, source_of](const Call& call) {
    const Size size = item.grid.box(call.tile()).size;
    const Size strides = strides_of(input.grid.box(source_of(call.tile())).size);
    const auto& from = item.node->as<Rearrange>()->from;
    // The axes of length 1 come first. Of the other two that are not last, the one nearer in the input is the middle.
    std::array<std::size_t, kRank> axes{0, 1, 2};
    std::stable_partition(axes.begin(), axes.end(), [&](std::size_t axis) { return size[axis] == 1; });
    if (size[axes[0]] != 1 && strides[from[axes[0]]] < strides[from[axes[1]]]) std::swap(axes[0], axes[1]);
    Copying job{call.inputs.front(), call.outputs.front(), size_of(item.node->type)};
    for (std::size_t axis = 0; axis < kRank; ++axis) {
      job.size[axis] = size[axes[axis]];
      job.input_strides[axis] = strides[from[axes[axis]]];
      job.output_strides[axis] = strides_of(size)[axes[axis]];
    }
    call.kernels.copy(job);
  };
  builder.begin(builder.stage_over(id, "transpose"), {run});
  builder.for_each_tile(id, [&](const Size& at) {
    builder.add(at, std::array{builder.tile(item.inputs.front(), source_of(at))}, builder.tile(id, at));
  });
}

void expand_stencil(Builder& builder, ItemId id) {
  const Item& item = builder.item(id);
  const Stencil& stencil = *item.node->as<Stencil>();
  const DType input_type = builder.item(item.inputs.front()).node->type;
  const std::size_t weights = stencil.weights.size();
  const std::uint64_t weight_bytes = weights > Correlation::kFewWeights ? footprint(weights * sizeof(double)) : 0;
  const auto around = [&item, &stencil, input_type](const Size& at) {
    return Neighbourhood(item.grid, at, stencil.halo, stencil.border.edge, size_of(input_type));
  };
  const auto run = [=, &item, &stencil](const Call& call) {
    const Neighbourhood neighbourhood = around(call.tile());
    Gathering gathering = neighbourhood.gathering(call.inputs, call.scratch + weight_bytes);
    gathering.constant = bits_of(stencil.border.constant, input_type);
    call.kernels.gather(gathering);
    const detail::Patches patches = neighbourhood.patches(gathering, call.outputs.front(), size_of(item.node->type));
    if (weights == 0) return call.kernels.stencil(stencil.functor, patches);
    call.kernels.correlate({input_type, stencil.halo, stencil.weights, call.scratch}, patches);
  };

  Stage stage = builder.stage_over(id, "stencil");
  for (std::size_t axis = 0; axis < kRank; ++axis) {
    if (stencil.halo[axis] != 0 && item.axes[axis] != kNone) stage.pattern = Stage::Pattern::stencil;
  }
  stage.precision = Precision::twice;
  builder.begin(stage, {run});
  const float flops = 4.0F * weights;
  builder.for_each_tile(id, [&](const Size& at) {
    const Neighbourhood neighbourhood = around(at);
    std::vector<ValueId> inputs = neighbourhood.tiles();
    for (ValueId& input : inputs) input += builder.first(item.inputs.front());
    const std::uint64_t elements = volume(item.grid.box(at).size);
    // Of its neighbours it reads only the faces.
    builder.add(at, inputs, builder.tile(id, at),
                {.scratch = weight_bytes + neighbourhood.scratch_bytes(),
                 .flops = flops * elements,
                 .traffic = 2.0F * elements * size_of(item.node->type)});
  });
}

void expand_callback(Builder& builder, ItemId id) {
  const Item& item = builder.item(id);
  const auto run = [&item, items = builder.items().all.data()](const Call& call) {
    TileCall tiles{.output = describe_tile(item, call.tile(), call.outputs.front())};
    for (const ItemId input : item.inputs)
      tiles.inputs.push_back(describe_tile(items[input], call.tile(), call.inputs[tiles.inputs.size()]));
    call.kernels.call(item.node->as<Callback>()->function, std::move(tiles));
  };
  builder.begin(builder.stage_over(id, "callback"), {run});
  std::vector<ValueId> inputs(item.inputs.size());
  builder.for_each_tile(id, [&](const Size& at) {
    std::transform(item.inputs.begin(), item.inputs.end(), inputs.begin(),
                   [&](ItemId input) { return builder.tile(input, at); });
    builder.add(at, inputs, builder.tile(id, at));
  });
}

}  // namespace headrace::flow
