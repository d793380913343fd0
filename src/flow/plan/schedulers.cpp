#include "flow/plan/schedulers.hpp"

namespace headrace::flow {

void Contest::enter(std::uint64_t reserve, const Foresight* foresight, const std::function<void(Placer&)>& schedule,
                    const std::function<std::string()>& describe) {
  ++entries_;
  Placer placer(graph_, machine_, reserve, foresight);
  schedule(placer);
  if (lost(placer)) return;
  cost_ = placer.cost();
  bytes_ = placer.bytes_moved();
  winner_ = placer.finish();
  description_ = describe();
}

bool Contest::lost(const Placer& placer) const {
  const double excess = thrifty_ && bytes_ != 0 ? static_cast<double>(placer.bytes_moved()) / bytes_ - 1 : 0;
  return placer.cost() * (1 + 0.035 * std::clamp(excess, 0.0, 2.0)) >= cost_;
}

bool Contest::exhausted() const {
  // Counted rather than timed, so that a plan depends on nothing but the graph and the machine.
  constexpr std::size_t kMostOperands = 4'000'000;
  return entries_ >= 2 && (entries_ + 1) * graph_.operands.size() > kMostOperands;
}

}  // namespace headrace::flow
