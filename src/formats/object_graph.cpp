#include "formats/object_graph.hpp"

#include "formats/reader.hpp"

namespace headrace::formats {

ObjectGraph::Id ObjectGraph::add_text(Kind kind, std::string_view text) {
  require(text.size() <= kMostGraphText - texts_.size());
  const auto begin = static_cast<std::uint32_t>(texts_.size());
  texts_ += text;
  nodes_.push_back({kind, begin, static_cast<std::uint32_t>(texts_.size())});
  return static_cast<Id>(nodes_.size() - 1);
}

void ObjectGraph::link(Id from, Id key, Id value) {
  require(has_edges(from));
  Node& node = nodes_[from];
  const auto added = static_cast<EdgeId>(edges_.size());
  edges_.push_back({key, value, kNoEdge});
  (node.first == kNoEdge ? node.first : edges_[node.last].next) = added;
  node.last = added;
}

ObjectGraph::Id ObjectGraph::add_holder(Kind kind) {
  nodes_.push_back({kind});
  return static_cast<Id>(nodes_.size() - 1);
}

std::string_view ObjectGraph::text(Id id) const {
  if (!has_text(id)) return {};
  return std::string_view(texts_).substr(nodes_[id].first, nodes_[id].last - nodes_[id].first);
}

ObjectGraph::Id ObjectGraph::child(Id id, std::size_t position) const {
  EdgeId at = first_edge(id);
  for (; at != kNoEdge && position > 0; --position) at = edges_[at].next;
  return at == kNoEdge ? kOpaque : edges_[at].value;
}

}  // namespace headrace::formats
