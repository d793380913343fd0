#pragma once

#include <array>
#include <cstdint>

#include "base/sizes.hpp"
#include "shmem/memory/segments.hpp"

// What the library keeps in symmetric memory for itself, after the end of each heap. All of it starts as zeros.
namespace headrace::shmem {

inline constexpr int kMostRounds = 31;
inline constexpr int kMostTeams = 1024;

// What one member of a group needs for its collectives: a team's own, or the program's pSync array. Only the member
// 2^round before this one adds to `from_before[round]`, and only that far after it to `from_after[round]`; so signals
// are taken in the order in which they were sent, whichever collectives they belong to.
struct SyncWords {
  std::array<long, kMostRounds> from_before, from_after;
  long posted;  // A number for the other members to read.
  long spare;
};

struct HostControl {
  std::array<SyncWords, kMostTeams> teams;
  SyncWords farewell;                   // For the last barrier.
  long ended_by;                        // One more than the PE that called shmem_global_exit.
  long flushed;                         // On that PE: how many of the others have written out their files.
  std::array<std::uint64_t, 2> blocks;  // Where this PE's last two allocations lie.
  std::array<char, 4096> device_key;    // What the network needs to reach the device heap.
};

inline constexpr std::uint64_t kScratchBytes = 8 * kMiB;

struct DeviceControl {
  std::array<std::array<std::byte, kScratchBytes>, 2> scratch;  // For reductions.
  // The number of the last barrier on a stream that each round's partner has reached, and that this PE has passed.
  std::array<std::uint64_t, kMostRounds> reached;
  std::uint64_t passed;
};

// Keeps the heap's end a whole number of pages from its start.
inline constexpr std::uint64_t kDeviceControlBytes = round_up(sizeof(DeviceControl), 2 * kMiB);

inline HostControl& host_control(const Segments& segments) {
  const Segment& heap = *segments.find(Region::host_heap);
  return *reinterpret_cast<HostControl*>(heap.start + heap.size - sizeof(HostControl));
}

// For its addresses alone, since it may be on the GPU.
inline DeviceControl* device_control(const Segments& segments) {
  const Segment& heap = *segments.find(Region::device_heap);
  return reinterpret_cast<DeviceControl*>(heap.start + heap.size - kDeviceControlBytes);
}

}  // namespace headrace::shmem
