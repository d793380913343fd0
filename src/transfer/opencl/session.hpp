#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "device/pinned_pool.hpp"
#include "transfer/opencl/handle.hpp"
#include "transfer/tuning/planner.hpp"

namespace headrace::transfer::opencl {

// What commands need on one device of one context: queues of our own, since the program's is held up, and pinned
// memory.
class Session final : public device::PinnedPool {
 public:
  // Sessions are kept for the next command, and with them the context. Idle ones go when another is opened.
  static std::shared_ptr<Session> of(cl_context context, cl_device_id device);

  Session(cl_context context, cl_device_id device);
  ~Session() override { drop_idle_pinned(); }

  [[nodiscard]] cl_context context() const { return context_.get(); }
  // One for each direction, so that both can be busy at once.
  [[nodiscard]] cl_command_queue queue(bool inward) const { return (inward ? inward_ : outward_).get(); }
  [[nodiscard]] Reach reach() const { return reach_; }
  [[nodiscard]] const std::shared_ptr<Tuner>& tuner() const { return tuner_; }

  // Pinned while the pool lasts, and pageable after that: slower is better than failing, or waiting for a command that
  // may be waiting for this one.
  std::shared_ptr<std::byte> allocate_staging(std::uint64_t size);

 private:
  std::byte* take_pinned(std::uint64_t size) override;
  void give_pinned(std::byte* memory) noexcept override;

  const Handle<cl_context> context_;
  const Handle<cl_command_queue> inward_;
  const Handle<cl_command_queue> outward_;
  const Reach reach_;
  const std::shared_ptr<Tuner> tuner_;
  std::mutex mutex_;
  std::map<std::byte*, Handle<cl_mem>> pinned_buffers_;
};

}  // namespace headrace::transfer::opencl
