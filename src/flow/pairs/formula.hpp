#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "flow/graph/node.hpp"

namespace headrace::flow {

// What a function does to vectors whose length is not known yet. It is called once, with stand-ins.
class Formula {
 public:
  using Function = std::function<std::vector<Array>(const std::vector<Array>&)>;

  // Throws unless the function goes element by element. `action` is for errors.
  Formula(const char* action, const std::shared_ptr<Runtime>& runtime, std::span<const DType> types,
          const Function& function);

  // On the stand-ins.
  [[nodiscard]] const std::vector<Array>& arguments() const { return arguments_; }
  [[nodiscard]] const std::vector<Array>& results() const { return results_; }

  [[nodiscard]] std::vector<Array> apply(const std::vector<Array>& arguments) const;

 private:
  std::vector<Array> arguments_;
  std::vector<Array> results_;
  std::vector<NodePtr> steps_;  // All that depends on the length, each after its inputs.
};

}  // namespace headrace::flow
