#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "base/sizes.hpp"

namespace headrace::formats {

// Of all the texts of one graph together.
inline constexpr std::uint64_t kMostGraphText = 128 * kMiB;

// Inert stand-ins for the objects of a pickle. They refer to each other by number, so cycles and deep nesting cost
// nothing to build or destroy.
class ObjectGraph {
 public:
  using Id = std::uint32_t;

  enum class Kind : std::uint8_t {
    opaque,  // Floats, bytes, None and whatever else can neither name nor hold an array.
    // These have a text.
    string,
    integer,
    global,  // "module.name"
    // These have edges.
    container,   // A tuple, list, set or dict.
    object,      // What calling its first edge with its second would give.
    persistent,  // Something outside the pickle. Its one edge leads to the ID.
  };

  // Stands for every opaque object.
  static constexpr Id kOpaque = 0;
  // The keys of edges that are not a dict's. They are opaque nodes too.
  static constexpr Id kItem = 1;
  static constexpr Id kPart = 2;  // An object's callable, arguments or state, or a persistent ID.

  using EdgeId = std::uint32_t;
  static constexpr EdgeId kNoEdge = UINT32_MAX;

  struct Edge {
    Id key;
    Id value;
    EdgeId next;
  };

  // These throw Malformed: past kMostGraphText, and for a node of a kind without edges.
  Id add_text(Kind kind, std::string_view text);
  void link(Id from, Id key, Id value);
  Id add_holder(Kind kind);

  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] Kind kind(Id id) const { return nodes_[id].kind; }
  [[nodiscard]] bool has_edges(Id id) const { return kind(id) >= Kind::container; }
  [[nodiscard]] bool has_text(Id id) const { return kind(id) != Kind::opaque && !has_edges(id); }
  // Empty for a node without one. Valid until a text is added.
  [[nodiscard]] std::string_view text(Id id) const;
  [[nodiscard]] EdgeId first_edge(Id id) const { return has_edges(id) ? nodes_[id].first : kNoEdge; }
  [[nodiscard]] const Edge& edge(EdgeId id) const { return edges_[id]; }
  // Where its edge of that position leads, or kOpaque. It takes as many steps.
  [[nodiscard]] Id child(Id id, std::size_t position) const;

 private:
  struct Node {
    Kind kind = Kind::opaque;
    // Its first and last edge, or where its text begins and ends.
    std::uint32_t first = kNoEdge;
    std::uint32_t last = kNoEdge;
  };

  std::deque<Node> nodes_ = std::deque<Node>(kPart + 1);
  std::deque<Edge> edges_;
  std::string texts_;
};

}  // namespace headrace::formats
