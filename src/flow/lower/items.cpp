#include "flow/lower/items.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace headrace::flow {
namespace {

bool is_elementwise(const Node& node) { return node.as<Apply>() != nullptr || node.as<Map>() != nullptr; }

struct Group {
  std::size_t members = 1;
  std::vector<ItemId> leaves;
};

// A step joins the group of its consumers if they are all in one. Each leaf is a tile that a task must hold, so there
// are no more than one functor may have.
void fuse(std::vector<Item>& items) {
  constexpr ItemId kSeveral = kNone - 1;
  std::vector<ItemId> consumers_host(items.size(), kNone);
  std::vector<Group> groups(items.size());
  const auto with_inputs = [&](std::vector<ItemId> leaves, ItemId id) {
    std::erase(leaves, id);
    for (const ItemId input : items[id].inputs) {
      if (items[input].node->as<Constant>() == nullptr &&
          std::find(leaves.begin(), leaves.end(), input) == leaves.end())
        leaves.push_back(input);
    }
    return leaves;
  };
  for (ItemId id = items.size(); id-- > 0;) {
    Item& item = items[id];
    const ItemId offered = item.wanted ? kSeveral : consumers_host[id];
    item.host = item.node->as<Constant>() != nullptr && offered == kNone ? kNone : id;
    if (is_elementwise(*item.node)) {
      if (offered != kSeveral && items[offered].node->extent == item.node->extent &&
          groups[offered].members < kMostFused && with_inputs(groups[offered].leaves, id).size() <= kMostMapped) {
        ++groups[item.host = offered].members;
      }
      groups[item.host].leaves = with_inputs(groups[item.host].leaves, id);
    }
    for (const ItemId input : item.inputs) {
      const bool constant = items[input].node->as<Constant>() != nullptr;
      if (constant && item.node->as<Apply>() != nullptr) continue;
      const bool agrees = consumers_host[input] == kNone || consumers_host[input] == item.host;
      consumers_host[input] = is_elementwise(*item.node) && agrees ? item.host : kSeveral;
    }
  }
}

// The blocks that a node's inputs and result must have.
struct Blocks {
  std::uint32_t of_inputs = 0;
  std::uint32_t of_result = 0;
  std::size_t first_input = 0;
};

Blocks blocks_of(const Node& node) {
  if (const auto* const each = node.as<Blockwise>()) return {each->block, each->shrinks() ? 0 : each->block};
  if (const auto* const sorted = node.as<Sorted>()) return {sorted->block, sorted->result_block};
  if (const auto* const product = node.as<SparseProduct>()) return {product->block, 0, 1};
  return {};
}

// Adds items, with the recuts that they need before and after them.
class Lister {
 public:
  Lister(std::vector<Item>& all, const Sizing& sizing, bool apart) : all_(all), sizing_(sizing), apart_(apart) {}

  // Gives the one that its consumers read.
  ItemId add(Item item) {
    const auto* const callback = item.node->as<Callback>();
    const bool set_apart = apart_ && callback != nullptr && callback->whole != std::array<bool, kRank>{};
    Blocks blocks = blocks_of(*item.node);
    if (const std::uint32_t strip = choose_strip(*item.node); strip != 0)
      item.inputs[0] = in_blocks(item.inputs[0], blocks.of_result = strip);
    for (ItemId& input : std::span(item.inputs).subspan(blocks.first_input)) {
      if (set_apart) input = recut(input);
      if (blocks.of_inputs != 0) input = in_blocks(input, blocks.of_inputs);
    }
    item.block = blocks.of_result;
    all_.push_back(std::move(item));
    if (!set_apart && blocks.of_result == 0) return all_.size() - 1;
    all_[recut(all_.size() - 1)].wished_block = blocks.of_result;
    return all_.size() - 1;
  }

 private:
  // A dense operand of a sparse product that is larger than a panel is taken in strips of whole columns. Each then
  // needs one pass, with no sums to carry on to the next.
  [[nodiscard]] std::uint32_t choose_strip(const Node& node) const {
    if (node.as<SparseProduct>() == nullptr || node.extent[2] == 1 || node.inputs[0]->bytes() <= sizing_.panel_bytes())
      return 0;
    const std::uint64_t column_bytes = node.inputs[0]->bytes() / node.extent[2];
    return std::bit_floor(std::clamp<std::uint64_t>(
        std::min(sizing_.panel_bytes() / column_bytes, sizing_.usual_tile() / 8), 1, Sizing::kLongestBlock));
  }

  ItemId recut(ItemId id) {
    const Node& node = *all_[id].node;
    all_.push_back(
        {std::make_shared<Node>(node.runtime, node.type, node.shape, std::vector<NodePtr>(), Recut{}), {id}});
    return all_.size() - 1;
  }

  ItemId in_blocks(ItemId id, std::uint32_t block) {
    const auto [known, fresh] = blocked_.try_emplace({id, block});
    if (fresh) all_[known->second = recut(id)].block = block;
    if (all_[id].wished_block == 0) all_[id].wished_block = block;
    return known->second;
  }

  std::vector<Item>& all_;
  const Sizing& sizing_;
  const bool apart_;
  std::map<std::pair<ItemId, std::uint32_t>, ItemId> blocked_;
};

}  // namespace

Items::Items(std::span<const Array> outputs, const Sizing& sizing, bool apart) {
  Lister lister(all, sizing, apart);
  std::unordered_map<const Node*, ItemId> ids;
  for (const NodePtr& node : list_nodes(outputs)) {
    Item item{node};
    for (const NodePtr& input : node->inputs) item.inputs.push_back(ids[input.get()]);
    ids.emplace(node.get(), lister.add(std::move(item)));
  }
  for (const Array& output : outputs) all[of_outputs.emplace_back(ids[output.node().get()])].wanted = true;
  fuse(all);
}

}  // namespace headrace::flow
