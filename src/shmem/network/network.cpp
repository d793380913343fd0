#include "shmem/network/network.hpp"

#include <pthread.h>

#include <utility>

#include "base/error.hpp"

namespace headrace::shmem {
namespace {

using namespace std::chrono_literals;

// Bounds what a target must hold for one origin.
constexpr std::size_t kMostOpen = 1024;
// How long the thread leaves the wire to a helper, and how long it stays awake for the next message.
constexpr auto kNap = 50us;
constexpr auto kLinger = 100us;

}  // namespace

// The right to use the wire. UCX needs a current CUDA context to handle GPU memory.
class Network::Turn {
 public:
  explicit Turn(Network& network) : Turn(network, std::unique_lock(network.lock_)) {}
  Turn(Network& network, std::unique_lock<SpinLock> lock) : lock_(std::move(lock)), entered_(network.reached_gpu_) {
    if (entered_ != nullptr) entered_->enter_proxy();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (entered_ != nullptr) entered_->leave_proxy();
  }

 private:
  std::unique_lock<SpinLock> lock_;
  Accelerator* entered_;
};

Network::Network(const Job& job, const Segments& segments, Mapping statics, std::optional<bool> direct)
    : job_(job),
      segments_(segments),
      statics_(std::move(statics)),
      direct_(direct),
      wire_(open_wire()),
      requests_(*wire_, job.pe()),
      proxy_(*wire_, segments) {
  wire_->set_addresses(job.gather(wire_->address()));
  const Segment& heap = *segments.find(Region::host_heap);
  wire_->set_keys(Region::host_heap, job.gather(make_key({heap.start, heap.locality}, heap.size)));
  if (const Segment* variables = segments.find(Region::statics)) {
    wire_->set_keys(Region::statics, job.gather(make_key({statics_.get(), variables->locality}, variables->size)));
  }
  thread_ = std::thread([this] { run(); });
  ::pthread_setname_np(thread_.native_handle(), "headrace-proxy");
}

// A wire that still listened would take the end of another's for a failure.
Network::~Network() {
  job_.barrier();
  stopping_ = true;
  {
    const Turn turn(*this);
    wire_->wake();
  }
  thread_.join();
  job_.barrier();
}

std::string Network::make_key(Local memory, std::uint64_t size) {
  if (!(direct_ ? *direct_ : wire_->has_adapter_for(memory))) return {};
  std::string key = wire_->expose(memory, size);
  if (key.empty() && direct_) {
    fail(Errc::unsupported, "HEADRACE_SHMEM_DIRECT is 1, but this UCX cannot register {} memory",
         memory.on_device() ? "GPU" : "host");
  }
  return key;
}

std::string Network::serve_device_heap(Accelerator* accelerator) {
  Proxy::DeviceSide side = accelerator != nullptr ? proxy_.prepare(*accelerator) : Proxy::DeviceSide{};
  std::unique_lock lock(lock_);
  proxy_.install(std::move(side));
  reached_gpu_ = accelerator;
  const Turn turn(*this, std::move(lock));
  const Segment& heap = *segments_.find(Region::device_heap);
  std::string key = make_key({heap.start, heap.locality}, heap.size);
  if (key.empty()) reached_gpu_ = nullptr;
  return key;
}

// A wire that takes no GPU memory here may not understand the keys of one that does.
void Network::set_device_keys(std::vector<std::string> keys) {
  const Turn turn(*this);
  if (!keys[job_.pe()].empty()) wire_->set_keys(Region::device_heap, std::move(keys));
}

// Only the heap is registered.
bool Network::takes_directly(Local device_memory, const Target& target) const {
  return segments_.place_of(device_memory.address, 1) && reached_gpu_ != nullptr &&
         wire_->has_key(target.pe, target.place.region);
}

bool Network::advance() {
  const bool moved = wire_->progress([this](Message message) {
    if (message.header.kind == Header::answer) return requests_.take_answer(message);
    proxy_.accept(std::move(message));
  });
  return proxy_.advance() || moved;
}

// The thread must see to whatever the caller leaves undone, and events that the caller takes would not wake it.
bool Network::stand_in() {
  const bool moved = advance();
  helped_.store(true, std::memory_order_relaxed);
  if (std::exchange(asleep_, false)) wire_->wake();
  return moved;
}

bool Network::help() {
  std::unique_lock lock(lock_, std::try_to_lock);
  if (!lock) return false;
  const Turn turn(*this, std::move(lock));
  return stand_in();
}

void Network::run() try {
  auto last_event = std::chrono::steady_clock::now();
  while (true) {
    if (helped_.exchange(false, std::memory_order_relaxed)) {
      std::this_thread::sleep_for(kNap);
      continue;
    }
    bool sleeps = false;
    bool moved = false;
    {
      const Turn turn(*this);
      if (stopping_) return;
      moved = advance();
      const auto now = std::chrono::steady_clock::now();
      if (moved) last_event = now;
      sleeps = asleep_ = now - last_event > kLinger && !proxy_.busy() && wire_->prepare_to_sleep();
    }
    if (sleeps) {
      wire_->sleep();
    } else if (!moved) {
      std::this_thread::yield();
    }
  }
} catch (...) {
  fail_job("serving other PEs");
}

template <class Condition>
void Network::wait_until(const Condition& condition) {
  for (Backoff backoff;; backoff.pause()) {
    const Turn turn(*this);
    if (condition()) return;
    if (backoff.eager() && stand_in()) backoff.reset();
  }
}

template <class Begin>
Ticket Network::post(const Begin& begin) {
  Ticket ticket = 0;
  wait_until([&] {
    if (requests_.open() >= kMostOpen) return false;
    ticket = begin();
    stand_in();
    return true;
  });
  return ticket;
}

Ticket Network::put(const Target& to, Local from, const Layout& layout, const Signal* signal) {
  return post([&] { return requests_.put(to, from, layout, signal); });
}

Ticket Network::get(Local to, const Target& from, const Layout& layout) {
  return post([&] { return requests_.get(to, from, layout); });
}

Ticket Network::update(const Target& word, const Atomic& atomic, void* fetched) {
  return post([&] { return requests_.update(word, atomic, fetched); });
}

void Network::notify(const Target& word, const Atomic& atomic) {
  const Turn turn(*this);
  requests_.notify(word, atomic);
  stand_in();
}

void Network::wait(Ticket ticket) {
  wait_until([&] { return requests_.released(ticket); });
}

void Network::quiet() {
  std::optional<Ticket> last;
  wait_until([&] {
    if (!last) last = requests_.flush();
    return requests_.settled(*last);
  });
}

}  // namespace headrace::shmem
