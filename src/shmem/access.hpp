#pragma once

#include <optional>

#include "shmem/gpu/gpu.hpp"
#include "shmem/host_memory.hpp"
#include "shmem/network/relay.hpp"

namespace headrace::shmem {

// One-sided operations, each by the path that its two ends call for: the processor, the GPU's copier or the network.
// The first is inline, because it takes a few nanoseconds. No layout is empty.
class Access {
 public:
  // `network` is null where all PEs are neighbours.
  Access(const Segments& segments, Gpu& gpu, Network* network);

  [[nodiscard]] const Segments& segments() const { return segments_; }
  [[nodiscard]] Gpu& gpu() const { return gpu_; }
  [[nodiscard]] Network* network() const { return network_; }

  void put(const Target& to, Local from, const Layout& layout, Completion completion, const Signal* signal = nullptr) {
    if (signal != nullptr || !on_host(to) || from.on_device())
      return put_elsewhere(to, from, layout, completion, signal);
    copy_on_host(to.here.address, from.address, layout);
  }
  void get(Local to, const Target& from, const Layout& layout, Completion completion) {
    if (!on_host(from) || to.on_device()) return get_elsewhere(to, from, layout, completion);
    copy_on_host(to.address, from.here.address, layout);
  }

  // Complete by the next quiet.
  void update(const Target& word, const Atomic& atomic) {
    if (!on_host(word)) return update_elsewhere(word, atomic);
    update_on_host(word.here.address, atomic);
  }
  std::uint64_t fetch(const Target& word, const Atomic& atomic) {
    return on_host(word) ? update_on_host(word.here.address, atomic) : fetch_elsewhere(word, atomic);
  }
  // `into` is filled by the next quiet.
  void fetch_later(Local into, const Target& word, const Atomic& atomic);
  // An update that the target waits for, so that no quiet needs to.
  void notify(const Target& word, const Atomic& atomic);

  // Completes what every thread has begun.
  void quiet() {
    gpu_.finish();
    if (network_ != nullptr) network_->quiet();
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  // For what other PEs bring about.
  template <class Condition>
  void wait_until(const Condition& condition) {
    for (Backoff backoff; !condition(); backoff.pause()) {
      if (!backoff.eager()) {
        help_launcher();  // Another PE may be waiting in MPI for this one.
      } else if (network_ != nullptr && network_->help()) {
        backoff.reset();
      }
    }
  }
  // For a program that polls by itself.
  void give_way();

 private:
  static bool on_host(const Target& target) { return target.mapped() && !target.here.on_device(); }
  [[nodiscard]] bool needs_relay(Local local, std::uint64_t pitch, const Layout& layout, const Target& target) const;

  void put_elsewhere(const Target& to, Local from, const Layout& layout, Completion completion, const Signal* signal);
  void get_elsewhere(Local to, const Target& from, const Layout& layout, Completion completion);
  void update_elsewhere(const Target& word, const Atomic& atomic);
  std::uint64_t fetch_elsewhere(const Target& word, const Atomic& atomic);

  const Segments& segments_;
  Gpu& gpu_;
  Network* const network_;
  std::optional<Relay> relay_;
};

}  // namespace headrace::shmem
