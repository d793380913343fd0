#include "formats/storages.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>

#include <fmt/core.h>

#include "formats/dtype.hpp"

namespace headrace::formats {
namespace {

using Id = ObjectGraph::Id;
using Kind = ObjectGraph::Kind;

struct StorageType {
  std::string_view name;
  std::uint32_t size;
  std::uint32_t width;
};

constexpr std::array<StorageType, 18> kStorageTypes = {{
    {"UntypedStorage", 1, 1},
    {"BoolStorage", 1, 1},
    {"ByteStorage", 1, 1},
    {"CharStorage", 1, 1},
    {"ShortStorage", 2, 2},
    {"IntStorage", 4, 4},
    {"LongStorage", 8, 8},
    {"HalfStorage", 2, 2},
    {"BFloat16Storage", 2, 2},
    {"FloatStorage", 4, 4},
    {"DoubleStorage", 8, 8},
    {"ComplexFloatStorage", 8, 4},
    {"ComplexDoubleStorage", 16, 8},
    {"QInt8Storage", 1, 1},
    {"QUInt8Storage", 1, 1},
    {"QInt32Storage", 4, 4},
    {"QUInt4x2Storage", 1, 1},
    {"QUInt2x4Storage", 1, 1},
}};

// The last part of a global of PyTorch's, or else empty.
std::string_view torch_name(const ObjectGraph& graph, Id id) {
  const std::string_view text = graph.text(id);
  return graph.kind(id) == Kind::global && text.starts_with("torch.") ? text.substr(text.rfind('.') + 1) : "";
}

std::uint32_t dtype_width(std::string_view name) {
  if (name == "complex32" || name == "bits16") return 2;
  const std::optional<DType> type = parse_dtype(name);
  return type ? number_width(*type) : 1;
}

// The persistent ID is ("storage", type, key, device, elements). `holder` has the storage as one of its items.
Storage describe(const ObjectGraph& graph, Id id, Id holder) {
  Storage storage{.key = std::string(graph.text(graph.child(id, 2)))};
  const std::string_view name = torch_name(graph, graph.child(id, 1));
  const auto* type = std::find_if(kStorageTypes.begin(), kStorageTypes.end(),
                                  [&](const StorageType& each) { return each.name == name; });
  if (type == kStorageTypes.end()) return storage;

  const std::string_view digits = graph.text(graph.child(id, 4));
  std::uint64_t count = 0;
  require(std::from_chars(digits.data(), digits.data() + digits.size(), count).ec == std::errc());
  storage.size = byte_size(type->size, {count});
  require(storage.size.has_value());
  storage.width = type->width;
  if (name == "UntypedStorage") {
    // The dtype is the seventh argument of _rebuild_tensor_v3, which a subclass calls by way of another function.
    const std::uint32_t width = dtype_width(torch_name(graph, graph.child(holder, 6)));
    // The tensor may be a view of only part of the bytes.
    if (count % width == 0) storage.width = width;
  }
  return storage;
}

// Goes depth first, and to each node only once.
class Walk {
 public:
  explicit Walk(const ObjectGraph& graph) : graph_(graph), seen_(graph.size()) {}

  std::vector<Storage> from(Id root) && {
    visit(root, {});
    while (!path_.empty()) step();
    return std::move(storages_);
  }

 private:
  // A key's text if it has one, or else a position, or else nothing.
  struct Label {
    Id key = ObjectGraph::kOpaque;
    std::optional<std::uint32_t> position;
  };

  struct Level {
    Id node;
    Label label;
    ObjectGraph::EdgeId next;
    // Among the arguments that rebuild a tensor, a Parameter or a subclass, positions are no part of a name.
    bool rebuilding;
    std::uint32_t items = 0;
  };

  void step() {
    Level& level = path_.back();
    if (level.next == ObjectGraph::kNoEdge) return path_.pop_back();
    const ObjectGraph::Edge& edge = graph_.edge(level.next);
    // A key may be a tensor too, as in the state of an optimizer that was pickled whole. Its value comes next time.
    if (graph_.has_edges(edge.key) && !seen_[edge.key]) return visit(edge.key, {.position = level.items});

    level.next = edge.next;
    if (edge.key == ObjectGraph::kPart) return visit(edge.value, {}, level.rebuilding);
    const std::uint32_t position = level.items++;
    if (edge.key == ObjectGraph::kItem && level.rebuilding) return visit(edge.value, {}, true);
    visit(edge.value, {edge.key, position});
  }

  void visit(Id node, Label label, bool rebuilding = false) {
    if (!graph_.has_edges(node) || seen_[node]) return;
    seen_[node] = true;
    require(path_.size() < kDeepestObject);
    const Id holder = path_.empty() ? ObjectGraph::kOpaque : path_.back().node;
    if (graph_.kind(node) == Kind::object)
      rebuilding = torch_name(graph_, graph_.child(node, 0)).starts_with("_rebuild");
    path_.push_back({node, label, graph_.first_edge(node), rebuilding});
    if (graph_.kind(node) == Kind::persistent) add_storage(graph_.child(node, 0), holder);
  }

  void add_storage(Id id, Id holder) {
    const std::string_view key = graph_.text(graph_.child(id, 2));
    require(graph_.text(graph_.child(id, 0)) == "storage" && !key.empty() && key.size() <= kLongestStorageKey);
    if (!keys_.insert(key).second) return;
    require(storages_.size() < kMostArrays);
    storages_.push_back(describe(graph_, id, holder));
    storages_.back().name = unique(name_here());
  }

  std::string name_here() {
    std::string name;
    for (const Level& level : path_) {
      const Label& label = level.label;
      if (!label.position) continue;
      name += graph_.has_text(label.key) ? std::string(graph_.text(label.key)) : std::to_string(*label.position);
      name += '.';
    }
    name_bytes_ += name.size() + path_.size();
    require(name_bytes_ <= kMostNameBytes);
    if (!name.empty()) name.pop_back();
    return name;
  }

  std::string unique(const std::string& wanted) {
    std::uint32_t& uses = uses_[wanted];
    if (++uses == 1) return wanted;
    for (;; ++uses) {
      std::string name = fmt::format("{}#{}", wanted, uses);
      if (uses_.emplace(name, 1).second) return name;
    }
  }

  const ObjectGraph& graph_;
  std::vector<bool> seen_;
  std::vector<Level> path_;
  std::set<std::string_view> keys_;
  std::map<std::string, std::uint32_t> uses_;
  std::uint64_t name_bytes_ = 0;
  std::vector<Storage> storages_;
};

}  // namespace

std::vector<Storage> find_storages(const Pickle& pickle) { return Walk(pickle.graph).from(pickle.root); }

}  // namespace headrace::formats
