#pragma once

#include <array>
#include <mutex>

#include "shmem/gpu/gpu.hpp"
#include "shmem/network/network.hpp"

namespace headrace::shmem {

// Takes local memory that the network cannot, being strided or on a GPU, through a few buffers: one is filled or
// emptied while the others travel. The caller's thread does that, since only it may wait for the program's context. So
// the local memory is free, or filled, when a call returns.
class Relay {
 public:
  Relay(Network& network, Gpu& gpu);

  void put(const Target& to, Local from, const Layout& layout, const Signal* signal);
  void get(Local to, const Target& from, const Layout& layout);

 private:
  static constexpr std::uint64_t kSlots = 4;

  [[nodiscard]] Local slot(std::uint64_t turn) const {
    return {buffers_.get() + turn % kSlots * kPieceBytes, Locality::pinned};
  }
  void copy(Local to, Local from, const Layout& layout);

  Network& network_;
  Gpu& gpu_;
  std::mutex mutex_;
  const Mapping buffers_;
  Mapping pinned_;
  std::array<Ticket, kSlots> tickets_{};
  std::uint64_t turn_ = 0;
};

}  // namespace headrace::shmem
