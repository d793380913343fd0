#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "transfer/port.hpp"

namespace headrace::transfer::opencl {

// A command on host memory and on no queue. It starts at once, and there is nothing to copy.
class HostPort final : public Port {
 public:
  struct Part {
    Operation operation;
    std::span<std::byte> bytes;
  };

  HostPort(std::vector<Part> parts, std::function<void(const Outcome&)> on_end)
      : Port(plans_for(parts), nullptr, nullptr), parts_(std::move(parts)), on_end_(std::move(on_end)) {}

  [[nodiscard]] Window window(std::size_t part) const override {
    return {parts_[part].bytes.data(), parts_[part].bytes.size()};
  }

 private:
  static std::vector<Plan> plans_for(const std::vector<Part>& parts) {
    std::vector<Plan> plans;
    plans.reserve(parts.size());
    for (const Part& part : parts) plans.push_back({part.operation, part.bytes.size()});
    return plans;
  }

  bool has_started() override { return true; }
  bool is_ready(std::size_t /*part*/) override { return true; }
  Ticket post_copy(const Copy& /*copy*/) override { return 0; }
  void start_copies(bool /*pause*/) override {}
  bool has_copied(Ticket /*ticket*/) override { return true; }
  bool release(Outcome& outcome) override {
    on_end_(outcome);
    return true;
  }

  const std::vector<Part> parts_;
  const std::function<void(const Outcome&)> on_end_;
};

}  // namespace headrace::transfer::opencl
