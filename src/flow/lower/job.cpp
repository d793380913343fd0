#include "flow/lower/job.hpp"

#include <algorithm>
#include <map>

#include "base/trace.hpp"
#include "flow/lower/bound.hpp"
#include "flow/lower/builder.hpp"
#include "flow/lower/sorter.hpp"
#include "flow/lower/tiling.hpp"

namespace headrace::flow {
namespace {

class Lowering {
 public:
  Lowering(Job& job, const Machine& machine, const Sizing& sizing)
      : job_(job), machine_(machine), sizing_(sizing), builder_(job), members_(job.items.all.size()) {}

  void add_item(ItemId id) {
    const Item& item = builder_.item(id);
    const Node& node = *item.node;
    if (item.host == kNone || node.bytes() == 0) return;
    members_[item.host].push_back(id);
    if (item.host != id) return;
    if (node.is_alias()) {
      builder_.set_first(id, builder_.first(item.inputs.front()));
      if (node.as<Keep>() != nullptr) keep_new(id);
    } else if (item.kept() != nullptr) {
      use_kept(id, node.as<Keep>()->kept);
    } else if (node.as<Recut>() != nullptr) {
      builder_.set_first(
          id, add_recut(builder_, id, builder_.item(item.inputs.front()).grid, builder_.first(item.inputs.front())));
    } else if (const auto* const source = node.as<Source>()) {
      builder_.set_first(id, add_outside(item.grid, size_of(node.type), source->endpoint));
    } else {
      builder_.set_first(id, builder_.add_tiles(item.grid, size_of(node.type)));
      expand(id);
    }
  }

  void add_output(std::size_t index, Access sink) {
    const ItemId id = job_.items.of_outputs[index];
    if (builder_.item(id).node->bytes() == 0) return;
    const bool computed = hasten(builder_.first(id));
    if (sink == Access::none && computed) return;
    // With nowhere to go, a task that does nothing still brings the tiles in.
    Stage stage = builder_.stage_over(id, sink == Access::none ? "keep" : "deliver");
    stage.pattern = sink == Access::none ? Stage::Pattern::local : Stage::Pattern::delivery;
    stage.eager = !computed;
    stage.sink = sink;
    builder_.begin(stage, {[](const Call& /*call*/) {}, index, builder_.item(id).grid});
    // The ranks share a file, but each has memory of its own to fill.
    const bool to_each = sink == Access::direct || sink == Access::memory;
    builder_.for_each_tile(id, [&](const Size& at) {
      for (std::uint32_t rank = 0; rank < (to_each ? machine_.ranks() : 1); ++rank) {
        builder_.add(at, std::array{builder_.tile(id, at)}, kNone, {.at = {0, 0, 0, to_each ? rank + 1 : 0}});
      }
    });
  }

  // Gives its first value.
  ValueId add_kept(const std::shared_ptr<Kept>& kept) {
    const auto [known, fresh] = first_of_kept_.emplace(kept.get(), kNone);
    if (!fresh) return known->second;
    const ValueId first = known->second = add_outside(kept->grid, kept->element_size, kept->origin);
    for (std::uint32_t tile = 0; tile < kept->copies.size(); ++tile) {
      for (const Place& place : kept->copies[tile])
        job_.graph.residents.push_back({first + tile, place, machine_.rank});
    }
    keep({first, {kept->number, kept->grid, kept->element_size, kept->origin}, kept});
    return first;
  }

 private:
  void expand(ItemId id) {
    const Node& node = *builder_.item(id).node;
    if (node.as<Rearrange>() != nullptr) return expand_rearrange(builder_, id);
    if (node.as<Stencil>() != nullptr) return expand_stencil(builder_, id);
    if (node.as<Callback>() != nullptr) return expand_callback(builder_, id);
    if (node.as<Reduce>() != nullptr) return expand_reduce(builder_, id);
    if (node.as<Scan>() != nullptr) return expand_scan(builder_, id);
    if (node.as<Blockwise>() != nullptr) return expand_blockwise(builder_, id);
    if (node.as<Sorted>() != nullptr) return sorter_.expand(id);
    if (node.as<SparseProduct>() != nullptr) return expand_sparse_product(builder_, id, sizing_.panel_bytes());
    if (node.as<Product>() == nullptr) return expand_elementwise(builder_, id, members_[id]);
    job_.multiplies = job_.multiplies || is_float(node.type);
    expand_product(builder_, id);
  }

  ValueId add_outside(const Grid& grid, std::uint32_t element_size, const std::shared_ptr<Endpoint>& endpoint) {
    const ValueId first = builder_.add_tiles(grid, element_size, endpoint ? endpoint->access() : Access::none);
    if (endpoint) job_.origins.push_back({first, grid, endpoint});
    return first;
  }

  // False if no task makes it.
  bool hasten(ValueId value) {
    const TaskId producer = job_.graph.values[value].producer;
    if (producer != kNone) job_.graph.stages[job_.graph.tasks[producer].stage].eager = true;
    return producer != kNone;
  }

  void keep(Keeping keeping) {
    for (std::uint32_t tile = 0; tile < keeping.after.grid.count(); ++tile)
      job_.graph.values[keeping.first + tile].kept = true;
    job_.keepings.push_back(std::move(keeping));
  }

  void keep_new(ItemId id) {
    const Item& item = builder_.item(id);
    const auto* const source = builder_.item(item.inputs.front()).node->as<Source>();
    keep({builder_.first(id),
          {0, item.grid, size_of(item.node->type), source != nullptr ? source->endpoint : nullptr},
          nullptr,
          item.node});
  }

  void use_kept(ItemId id, const std::shared_ptr<Kept>& kept) {
    const Grid& grid = builder_.item(id).grid;
    if (grid.tile() == kept->grid.tile()) return builder_.set_first(id, add_kept(kept));
    if (kept->origin) {
      builder_.set_first(id, first_of_kept_[kept.get()] = add_outside(grid, kept->element_size, kept->origin));
      return keep({builder_.first(id), {kept->number, grid, kept->element_size, kept->origin}, kept});
    }
    builder_.set_first(id, add_recut(builder_, id, kept->grid, add_kept(kept)));
  }

  Job& job_;
  const Machine& machine_;
  const Sizing& sizing_;
  Builder builder_;
  Sorter sorter_{builder_};
  std::vector<std::vector<ItemId>> members_;
  std::map<const Kept*, ValueId> first_of_kept_;
};

}  // namespace

void Job::settle(std::vector<Resident> residents, const Machine& machine) {
  std::stable_sort(residents.begin(), residents.end(),
                   [](const Resident& a, const Resident& b) { return a.place.offset < b.place.offset; });
  graph.residents = std::move(residents);
  graph.least_bytes = least_traffic(*this, machine);
}

const Origin& Job::origin_of(ValueId value) const {
  return *std::prev(std::partition_point(origins.begin(), origins.end(),
                                         [&](const Origin& origin) { return origin.first <= value; }));
}

Job lower(std::span<const Array> outputs, std::span<const Sink> sinks, const std::vector<std::shared_ptr<Kept>>& kept,
          const Machine& machine, const Sizing& sizing) {
  const TraceScope trace("cut into tasks");
  Job job(cut_into_tiles(outputs, sizing));
  job.graph.most_tasks = machine.most_tasks;
  Lowering lowering(job, machine, sizing);
  for (ItemId id = 0; id < job.items.all.size(); ++id) lowering.add_item(id);
  for (std::size_t index = 0; index < outputs.size(); ++index) lowering.add_output(index, sinks[index].access);
  for (const std::shared_ptr<Kept>& each : kept) lowering.add_kept(each);
  job.graph.link();

  return job;
}

}  // namespace headrace::flow
