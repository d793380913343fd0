#include "flow/pairs/formula.hpp"

#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"
#include "headrace/flow_pairs.hpp"

namespace headrace::flow {
namespace {

[[noreturn]] void refuse(std::string_view action) {
  fail(Errc::invalid_argument,
       "{}: after a filter, sort, reduction or join, the function must go element by element, and compute nothing; ask "
       "the pairs for their columns to do more",
       action);
}

class StandIn final : public Endpoint {
 public:
  [[nodiscard]] Access access() const override { refuse("compute"); }
  void read(const Box& /*box*/, Span /*tile*/, const Stream& /*stream*/) const override { refuse("compute"); }
  void write(const Box& /*box*/, ConstSpan /*tile*/, const Stream& /*stream*/) const override { refuse("compute"); }
  void check_unchanged() const override { refuse("compute"); }
};

// If it hides a stand-in, that says so when it is computed.
bool is_really_kept(const Node& node) { return node.as<Keep>() != nullptr && node.extent[2] != kUnknownLength; }

bool is_elementwise(const Node& node) {
  const auto* const callback = node.as<Callback>();
  return node.shape == Shape{kUnknownLength} &&
         (node.as<Apply>() != nullptr || node.as<Map>() != nullptr || node.as<Keep>() != nullptr ||
          (callback != nullptr && !callback->whole[2]));
}

}  // namespace

Formula::Formula(const char* action, const std::shared_ptr<Runtime>& runtime, std::span<const DType> types,
                 const Function& function) {
  std::unordered_set<const Node*> unknown;
  for (const DType type : types) {
    arguments_.push_back(make_array(action, runtime, type, {kUnknownLength}, {}, Source{std::make_shared<StandIn>()}));
    unknown.insert(arguments_.back().node().get());
  }
  results_ = function(arguments_);
  for (const NodePtr& node : list_nodes(results_, is_really_kept)) {
    if (unknown.contains(node.get()) || is_really_kept(*node)) continue;
    const auto depends = [&](const NodePtr& input) { return unknown.contains(input.get()); };
    if (node->extent[2] != kUnknownLength && std::none_of(node->inputs.begin(), node->inputs.end(), depends)) continue;
    if (!is_elementwise(*node)) refuse(action);
    unknown.insert(steps_.emplace_back(node).get());
  }
}

std::vector<Array> Formula::apply(const std::vector<Array>& arguments) const {
  std::unordered_map<const Node*, NodePtr> real;
  for (std::size_t index = 0; index < arguments.size(); ++index)
    real[arguments_[index].node().get()] = arguments[index].node();
  const auto translate = [&](const NodePtr& node) {
    return Array(real.contains(node.get()) ? real[node.get()] : node);
  };
  for (const NodePtr& step : steps_) {
    std::vector<Array> inputs;
    std::transform(step->inputs.begin(), step->inputs.end(), std::back_inserter(inputs), translate);
    const Array made = step->as<Keep>() != nullptr
                           ? inputs.front().keep()
                           : make_array("map", step->type, arguments.front().shape(), inputs, step->what);
    real[step.get()] = made.node();
  }
  std::vector<Array> results = results_;
  for (Array& result : results) result = translate(result.node());
  return results;
}

}  // namespace headrace::flow
