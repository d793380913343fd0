#pragma once

#include <mutex>
#include <optional>

#include "shmem/streams/courier.hpp"

namespace headrace::shmem {

// Operations in the order of the program's streams, as <shmemx.h> describes them. The stream itself does what lies in
// GPU memory that this process has mapped, and the courier does the rest. These need a GPU.
class Streams {
 public:
  explicit Streams(Access& access) : access_(access) {}

  // `bytes` is not 0.
  void put(Lane& stream, const Target& to, Local from, std::uint64_t bytes, std::optional<Signal> signal);
  void get(Lane& stream, Local to, const Target& from, std::uint64_t bytes);
  void signal(Lane& stream, const Signal& signal);
  // `comparison` is a SHMEM_CMP_ constant.
  void wait(Lane& stream, const Target& word, int comparison, std::uint64_t value);
  // Needs the device heap.
  void barrier(Lane& stream);

 private:
  // Reads words of the device heap for the courier.
  struct Probe {
    Mapping pinned;
    std::unique_ptr<Lane> lane;
  };

  Courier::Booking book(Lane& stream);

  [[nodiscard]] bool needs_staging(Local local, const Target& target) const;
  // For the courier, which must leave the GPU's copier alone.
  void complete_remote(const Target& target) const;
  Probe& probe();

  Access& access_;
  std::once_flag probe_started_;
  Probe probe_;
  std::once_flag courier_started_;
  std::optional<Courier> courier_;
  std::uint64_t barriers_ = 0;
};

}  // namespace headrace::shmem
