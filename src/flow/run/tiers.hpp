#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/arena.hpp"
#include "flow/ends/spill_file.hpp"
#include "flow/kernels/kernels.hpp"
#include "flow/plan/plan.hpp"
#include "flow/ranks.hpp"

namespace headrace::flow {

// The memories that plans address, and the streams that run their lanes.
class Tiers {
 public:
  // The defaults leave as much to each of the other ranks on the node.
  Tiers(const EngineOptions& options, Ranks::Seat on_node);

  [[nodiscard]] const std::vector<Device>& devices() const { return devices_; }
  [[nodiscard]] const Budgets& budgets() const { return budgets_; }
  [[nodiscard]] bool on_gpus() const;
  [[nodiscard]] const Stream& stream(Lane lane) const { return streams_[lane]; }
  [[nodiscard]] Kernels& kernels(std::size_t device) const { return *kernels_[device]; }
  [[nodiscard]] SpillFile& spill() { return spill_; }
  // In the host tier, or a device's.
  [[nodiscard]] Span span(const Place& place, std::uint64_t size) const {
    return arenas_[place.tier]->span().subspan(place.offset, size);
  }

  // The sizes are by tier.
  void grow_to(std::span<const std::uint64_t> sizes);
  void shrink_to(std::span<const std::uint64_t> sizes);

  // With rates that are measured where that takes a few milliseconds, and estimated otherwise. Nothing is kept yet.
  [[nodiscard]] Machine survey();

 private:
  void time_link(std::size_t device, Processor& processor);

  std::vector<Device> devices_;
  SpillFile spill_;
  Budgets budgets_;
  std::vector<Stream> streams_;
  std::vector<std::unique_ptr<Kernels>> kernels_;
  std::vector<std::unique_ptr<device::Arena>> arenas_;  // By tier.
  bool linked_ = true;
};

}  // namespace headrace::flow
