#include "base/error.hpp"
#include "flow/run/local_runtime.hpp"
#include "headrace/flow.hpp"

namespace headrace::flow {

const detail::NamedKernel* Runtime::find_kernel(std::string_view name) const {
  const KernelList& all = traits_.kernels;
  const auto found =
      std::find_if(all.begin(), all.end(), [&](const detail::NamedKernel& each) { return each.name == name; });
  return found != all.end() ? &*found : nullptr;
}

void Runtime::check_caller() const {
  if (::getpid() != process_) fail(Errc::unsupported, "an engine does not survive fork; make another in the child");
  if (InsideRun::of(*this)) fail(Errc::invalid_argument, "a callback cannot use the engine that called it");
}

Engine::Engine(const EngineOptions& options) : Engine(make_engine(options, std::make_shared<Ranks>())) {}

Report Engine::run(const std::vector<Output>& outputs, const RunOptions& options) const {
  return runtime_->run(outputs, options);
}
Report Engine::plan(const std::vector<Output>& outputs, const RunOptions& options) const {
  return runtime_->plan(outputs, options);
}

const std::vector<std::string>& Engine::devices() const { return runtime_->traits().devices; }
const Budgets& Engine::budgets() const { return runtime_->traits().budgets; }
void Engine::trim() const { runtime_->trim(); }

}  // namespace headrace::flow
