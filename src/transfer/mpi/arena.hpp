#pragma once

#include <mpi.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "headrace/device.hpp"
#include "transfer/port.hpp"

namespace headrace::transfer {

// The device memory through which this rank sends to others of its node, and its views of theirs. A program's own
// buffers cannot serve, because not every allocator's memory can be exported.
class Arena {
 public:
  // One that reaches nobody.
  Arena() = default;
  // Collective. Whatever cannot be allocated or mapped is done without.
  Arena(MPI_Comm communicator, const Device& device, std::uint64_t size);
  // Collective, once no rank uses any arena.
  void close(MPI_Comm communicator);

  // Any thread may ask these two. `peer` may be MPI_ANY_SOURCE.
  [[nodiscard]] bool can_send_to(int peer) const { return readers_.contains(peer); }
  [[nodiscard]] bool can_receive_from(int peer) const;

  // A window for message `id`, if there is room now.
  std::optional<Window> reserve(std::uint64_t id, std::uint64_t message_size);
  void release(std::uint64_t id);
  [[nodiscard]] bool idle() const { return reserved_.empty(); }

  [[nodiscard]] std::uint64_t offset_of(const Window& window) const { return window.base - memory_.get(); }
  [[nodiscard]] Window window_of(int peer, std::uint64_t offset, std::uint64_t size) const {
    return {views_.at(peer).get() + offset, size};
  }

 private:
  struct Reservation {
    std::uint64_t id;
    std::uint64_t size;
  };

  bool collective_ = false;
  std::uint64_t size_ = 0;
  std::shared_ptr<std::byte> memory_;
  std::set<int> readers_;
  std::map<int, std::shared_ptr<std::byte>> views_;
  std::map<std::uint64_t, Reservation> reserved_;  // By offset.
};

}  // namespace headrace::transfer
