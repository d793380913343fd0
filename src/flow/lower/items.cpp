#include "flow/lower/items.hpp"

#include <algorithm>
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

}  // namespace

Items::Items(std::span<const Output> outputs, bool apart) {
  const auto recut = [&](ItemId id) -> ItemId {
    const Node& node = *all[id].node;
    all.push_back({std::make_shared<Node>(node.runtime, node.type, node.shape, std::vector<NodePtr>(), Recut{}), {id}});
    return all.size() - 1;
  };
  std::unordered_map<const Node*, ItemId> ids;
  std::vector<Item> open;
  for (const Output& output : outputs) {
    if (!ids.contains(output.array.node().get())) open.push_back({output.array.node()});
    while (!open.empty()) {
      Item& item = open.back();
      if (item.inputs.size() == item.node->inputs.size()) {
        const Node* const node = item.node.get();
        const bool between_recuts =
            apart && node->as<Callback>() != nullptr && node->as<Callback>()->whole != std::array<bool, kRank>{};
        if (between_recuts) std::transform(item.inputs.begin(), item.inputs.end(), item.inputs.begin(), recut);
        all.push_back(std::move(item));
        ids.emplace(node, between_recuts ? recut(all.size() - 1) : all.size() - 1);
        open.pop_back();
      } else if (const NodePtr& input = item.node->inputs[item.inputs.size()]; ids.contains(input.get())) {
        item.inputs.push_back(ids[input.get()]);
      } else {
        open.push_back({input});
      }
    }
    all[of_outputs.emplace_back(ids[output.array.node().get()])].wanted = true;
  }
  fuse(all);
}

}  // namespace headrace::flow
