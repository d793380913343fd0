#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "base/threads.hpp"
#include "shmem/job/job.hpp"
#include "shmem/network/proxy.hpp"
#include "shmem/network/requests.hpp"

namespace headrace::shmem {

// The path between nodes, for any thread. A thread that waits drives the wire itself. When none does, the network's own
// thread takes over, so that others' operations end while the program computes or sleeps.
class Network {
 public:
  // Collective. `statics` is the mapping of the variables that the wire is to use, if they are symmetric. `direct` is
  // as in Settings.
  Network(const Job& job, const Segments& segments, Mapping statics, std::optional<bool> direct);
  // Collective, once every PE's operations have ended.
  ~Network();

  // Readies the proxy for the device heap, and gives the heap's key. `accelerator` is null for one in host memory.
  std::string serve_device_heap(Accelerator* accelerator);
  void set_device_keys(std::vector<std::string> keys);
  // Whether the wire moves between the target and this device memory with no staging.
  [[nodiscard]] bool takes_directly(Local device_memory, const Target& target) const;

  // As in Requests.
  Ticket put(const Target& to, Local from, const Layout& layout, const Signal* signal);
  Ticket get(Local to, const Target& from, const Layout& layout);
  Ticket update(const Target& word, const Atomic& atomic, void* fetched);
  void notify(const Target& word, const Atomic& atomic);

  // Until the operation's local buffer is free, or filled.
  void wait(Ticket ticket);
  // Until all operations so far are complete at their targets.
  void quiet();
  // For a thread that waits for something else. False if nothing happened.
  bool help();

 private:
  class Turn;

  // Empty where the proxy is to do all.
  std::string make_key(Local memory, std::uint64_t size);
  template <class Begin>
  Ticket post(const Begin& begin);
  template <class Condition>
  void wait_until(const Condition& condition);
  // These two need a Turn.
  bool advance();
  bool stand_in();
  void run();

  const Job& job_;
  const Segments& segments_;
  const Mapping statics_;
  const std::optional<bool> direct_;
  const std::unique_ptr<Wire> wire_;
  Requests requests_;
  Proxy proxy_;
  SpinLock lock_;
  Accelerator* reached_gpu_ = nullptr;  // Set where the wire itself touches GPU memory.
  bool asleep_ = false;
  std::atomic<bool> helped_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace headrace::shmem
