#include "shmem/access.hpp"

namespace headrace::shmem {

Access::Access(const Segments& segments, Gpu& gpu, Network* network)
    : segments_(segments), gpu_(gpu), network_(network) {
  if (network != nullptr) relay_.emplace(*network, gpu);
}

bool Access::needs_relay(Local local, std::uint64_t pitch, const Layout& layout, const Target& target) const {
  if (layout.strided()) return local.on_device() || pitch != layout.element;
  return local.on_device() && !network_->takes_directly(local, target);
}

void Access::put_elsewhere(const Target& to, Local from, const Layout& layout, Completion completion,
                           const Signal* signal) {
  if (!to.mapped()) {
    if (needs_relay(from, layout.from_pitch, layout, to)) return relay_->put(to, from, layout, signal);
    const Ticket ticket = network_->put(to, from, layout, signal);
    if (completion == Completion::blocking) network_->wait(ticket);
    return;
  }
  const bool by_gpu = to.here.on_device() || from.on_device();
  const bool still_reading = by_gpu && gpu_.copier().copy(to.here, from, layout);
  if (!by_gpu) copy_on_host(to.here.address, from.address, layout);
  if (signal != nullptr) {
    // A signal on the device follows the data in the copier's own order.
    if (by_gpu && on_host(signal->word)) gpu_.finish();
    update(signal->word, signal->update);
  }
  if (still_reading && completion == Completion::blocking) gpu_.finish();
}

void Access::get_elsewhere(Local to, const Target& from, const Layout& layout, Completion completion) {
  if (from.mapped()) {
    gpu_.copier().copy(to, from.here, layout);
    if (completion == Completion::blocking) gpu_.finish();
  } else if (needs_relay(to, layout.to_pitch, layout, from)) {
    relay_->get(to, from, layout);
  } else {
    const Ticket ticket = network_->get(to, from, layout);
    if (completion == Completion::blocking) network_->wait(ticket);
  }
}

void Access::update_elsewhere(const Target& word, const Atomic& atomic) {
  if (word.mapped()) return gpu_.copier().update(word.here.address, atomic);
  network_->update(word, atomic, nullptr);
}

std::uint64_t Access::fetch_elsewhere(const Target& word, const Atomic& atomic) {
  if (word.mapped()) return gpu_.copier().fetch(word.here.address, atomic);
  alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> fetched{};
  network_->wait(network_->update(word, atomic, fetched.data()));
  return load_word(fetched.data(), atomic.width);
}

void Access::fetch_later(Local into, const Target& word, const Atomic& atomic) {
  if (!word.mapped() && !into.on_device()) {
    network_->update(word, atomic, into.address);
  } else if (const std::uint64_t fetched = fetch(word, atomic); into.on_device()) {
    gpu_.copier().update(into.address, {Atomic::swap, atomic.width, fetched});
  } else {
    store_word(into.address, fetched, atomic.width);
  }
}

void Access::notify(const Target& word, const Atomic& atomic) {
  if (word.mapped()) return update(word, atomic);
  network_->notify(word, atomic);
}

void Access::give_way() {
  if (network_ == nullptr || !network_->help()) std::this_thread::yield();
}

}  // namespace headrace::shmem
