#pragma once

#include <functional>

#include "device/backend.hpp"

namespace headrace::device {

// The host's cores as a device. The strict device of the tests overrides the virtual functions.
class HostBackend : public Backend {
 public:
  explicit HostBackend(const DeviceOptions& options);
  ~HostBackend() override { drop_idle_pinned(); }

  [[nodiscard]] std::string model() const override;
  [[nodiscard]] bool shares_host_memory() const override { return true; }
  [[nodiscard]] bool may_hold(ConstSpan /*span*/) const override { return true; }
  std::shared_ptr<Queue> make_queue() override;
  std::shared_ptr<Queue> adopt_queue(void* native) override;
  std::unique_ptr<Arena> make_arena(std::uint64_t capacity, Memory memory) override;

  // The address by which a running command uses the span.
  [[nodiscard]] virtual std::byte* address(ConstSpan span) const { return const_cast<std::byte*>(span.data()); }
  virtual void before_command() {}

 private:
  std::byte* take_memory(std::uint64_t size) override { return take_pinned(size); }
  void give_memory(std::byte* memory, std::uint64_t /*size*/) noexcept override { give_pinned(memory); }
  [[nodiscard]] std::uint64_t free_memory() const override;
  std::byte* take_pinned(std::uint64_t size) final;
  void give_pinned(std::byte* memory) noexcept final;
};

// Queues `kernel` on a stream of a host device. It runs on the stream's own thread, and may spread over the workers.
void launch(const Stream& stream, std::function<void(HostBackend&)> kernel);

}  // namespace headrace::device
