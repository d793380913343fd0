#include "flow/run/runtime.hpp"
#include "headrace/flow.hpp"

namespace headrace::flow {

Engine::Engine(const EngineOptions& options) : runtime_(std::make_shared<Runtime>(options)) {}

Report Engine::run(const std::vector<Output>& outputs, const RunOptions& options) const {
  return runtime_->run(outputs, options);
}
Report Engine::plan(const std::vector<Output>& outputs, const RunOptions& options) const {
  return runtime_->plan(outputs, options);
}

const std::vector<Device>& Engine::devices() const { return runtime_->tiers().devices(); }
const Budgets& Engine::budgets() const { return runtime_->tiers().budgets(); }
void Engine::trim() const { runtime_->trim(); }

}  // namespace headrace::flow
