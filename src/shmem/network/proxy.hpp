#pragma once

#include <deque>

#include "shmem/gpu/accelerator.hpp"
#include "shmem/memory/segments.hpp"
#include "shmem/network/wire.hpp"

namespace headrace::shmem {

// Does on this PE what other nodes ask for and the wire cannot do by itself: atomics, strides, signals and the device
// heap. Atomics are the processor's or the GPU's, as they are for neighbours, because an adapter's would not be atomic
// with those. Nothing here waits: a piece goes to the GPU while the next ones arrive.
class Proxy {
 public:
  // A lane in the proxy's own context, and its buffers pinned.
  struct DeviceSide {
    Mapping pinned;
    std::unique_ptr<Lane> lane;
  };

  Proxy(Wire& wire, const Segments& segments);

  // Slow, and needs no lock.
  [[nodiscard]] DeviceSide prepare(Accelerator& accelerator) const;
  void install(DeviceSide side) { device_ = std::move(side); }

  void accept(Message message);
  // False if nothing happened.
  bool advance();
  // Whether `advance` has more to do though no message comes.
  [[nodiscard]] bool busy() const { return !ready_.empty() || !running_.empty(); }

 private:
  struct Task {
    Header header;
    std::byte* slot;
  };

  [[nodiscard]] Local own(Place place) const { return segments_.at(place, segments_.pe()).here; }
  [[nodiscard]] bool data_on_device(const Header& header) const;
  [[nodiscard]] bool word_on_device(const Header& header) const;
  // For a run of host memory, which needs no slot. False for anything else.
  bool serve_in_place(const Message& message);
  void admit(const Message& message, std::byte* slot);
  void dispatch(const Task& task);
  void start_on_device(const Task& task);
  void conclude(const Task& task);
  void answer(const Header& request, std::uint64_t fetched, std::span<const std::byte> data, Wire::Done done);

  Wire& wire_;
  const Segments& segments_;
  const Mapping buffers_;
  DeviceSide device_;
  std::vector<std::byte*> free_slots_;
  std::deque<Message> waiting_;  // For a slot.
  // The lane takes all that are ready whenever it is idle.
  std::vector<Task> ready_;
  std::vector<Task> running_;
};

}  // namespace headrace::shmem
