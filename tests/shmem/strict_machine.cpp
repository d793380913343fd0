#include <sys/mman.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <random>

#include "base/error.hpp"
#include "shmem/host_memory.hpp"
#include "shmem/machine.hpp"

namespace headrace::test {
namespace {

using shmem::Lane;
using shmem::Layout;
using shmem::Locality;
using shmem::Mapping;
using shmem::Owner;

// The memory that commands may use. A device address is unreadable, and stands for a second mapping of the same pages.
class AddressSpace {
 public:
  Mapping add_device(const PosixFile& file, std::uint64_t size) {
    const Mapping shown = shmem::map_file(file, size);
    ::mprotect(shown.get(), size, PROT_NONE);
    return add(shown, {shmem::map_file(file, size), size, Locality::device});
  }

  Mapping add_pinned(const Mapping& memory, std::uint64_t size) {
    return add(memory, {memory, size, Locality::pinned});
  }

  [[nodiscard]] shmem::Local find(const void* address, std::uint64_t bytes) const {
    const std::lock_guard lock(mutex_);
    const auto found = ranges_.lower_bound(static_cast<const std::byte*>(address));
    if (found == ranges_.end()) return {address, Locality::pageable};
    const std::uint64_t offset = static_cast<const std::byte*>(address) - found->first;
    const Range& range = found->second;
    if (offset + bytes > range.size) return {address, Locality::pageable};
    return {range.real.get() + offset, range.locality};
  }

  template <class T>
  T* reach(const T* address, std::uint64_t bytes) const {
    const shmem::Local found = find(address, bytes);
    if (found.locality == Locality::pageable)
      fail(Errc::invalid_argument, "the GPU was given memory that is not pinned");
    return reinterpret_cast<T*>(found.address);
  }

 private:
  struct Range {
    Mapping real;
    std::uint64_t size;
    Locality locality;
  };

  Mapping add(const Mapping& shown, Range range) {
    const std::lock_guard lock(mutex_);
    ranges_[shown.get()] = std::move(range);
    return {shown.get(), [this, shown](std::byte* start) {
              const std::lock_guard removing(mutex_);
              ranges_.erase(start);
            }};
  }

  mutable std::mutex mutex_;
  std::map<const std::byte*, Range, std::greater<>> ranges_;
};

class Queue {
 public:
  Queue() : thread_([this] { run(); }) {}
  ~Queue() {
    push(nullptr);
    thread_.join();
  }

  void push(std::function<void()> command) {
    const std::lock_guard lock(mutex_);
    commands_.push_back(std::move(command));
    changed_.notify_all();
  }

  bool idle() {
    const std::lock_guard lock(mutex_);
    return commands_.empty();
  }

  void drain() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return commands_.empty(); });
  }

  const std::uint64_t identity = ++made;

 private:
  void run() {
    std::minstd_rand random(identity);
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return !commands_.empty(); });
      const std::function<void()> command = commands_.front();
      if (!command) return;
      lock.unlock();
      if (random() % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(random() % 200));
      command();
      lock.lock();
      commands_.pop_front();
      changed_.notify_all();
    }
  }

  static inline std::atomic<std::uint64_t> made = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> commands_;
  std::thread thread_;
};

// Every call into a context takes its mutex.
struct Context {
  std::shared_ptr<Queue> make_queue() {
    const std::lock_guard lock(mutex);
    auto queue = std::make_shared<Queue>();
    queues.push_back(queue);
    return queue;
  }

  void synchronize() {
    const std::lock_guard lock(mutex);
    for (const std::weak_ptr<Queue>& each : queues) {
      if (const auto queue = each.lock()) queue->drain();
    }
  }

  std::mutex mutex;
  std::vector<std::weak_ptr<Queue>> queues;
};

class StrictLane final : public Lane {
 public:
  StrictLane(const AddressSpace& memory, Context& context, std::shared_ptr<Queue> queue)
      : memory_(memory), context_(context), queue_(std::move(queue)) {}

  void copy(std::byte* to, const std::byte* from, const Layout& layout) override {
    push([=, to = memory_.reach(to, layout.to_extent()), from = memory_.reach(from, layout.from_extent())] {
      shmem::copy_on_host(to, from, layout);
    });
  }

  void store(void* word, std::uint64_t value, std::uint64_t width) override {
    push([=, word = memory_.reach(word, width)] { shmem::store_word(word, value, width); });
  }

  void update(void* word, const shmem::Atomic& atomic, std::uint64_t* fetched) override {
    if (fetched != nullptr) fetched = memory_.reach(fetched, sizeof *fetched);
    push([=, word = memory_.reach(word, atomic.width)] {
      const std::uint64_t before = shmem::update_on_host(word, atomic);
      if (fetched != nullptr) *fetched = before;
    });
  }

  void combine(const shmem::Combination& combination) override {
    const std::uint64_t bytes = combination.count * combination.reduction.bytes;
    const shmem::Combination real{combination.reduction, memory_.reach(combination.into, bytes),
                                  memory_.reach(combination.operand, bytes), combination.count};
    push([real] { real.run(0, 1); });
  }

  void await(const std::uint64_t* word, Until until, std::uint64_t value) override {
    push([=, word = memory_.reach(word, sizeof value)] {
      for (shmem::Backoff backoff;; backoff.pause()) {
        const std::uint64_t seen = shmem::load_word(word, sizeof value);
        if (until == Until::equal && seen == value) return;
        if (until == Until::at_least && static_cast<std::int64_t>(seen - value) >= 0) return;
        if (until == Until::any_bit && (seen & value) != 0) return;
      }
    });
  }

  bool idle() override {
    const std::lock_guard lock(context_.mutex);
    return queue_->idle();
  }

  [[nodiscard]] std::uint64_t identity() const override { return queue_->identity; }
  [[nodiscard]] bool capturing() const override { return false; }

 private:
  void push(std::function<void()> command) {
    const std::lock_guard lock(context_.mutex);
    queue_->push(std::move(command));
  }

  const AddressSpace& memory_;
  Context& context_;
  const std::shared_ptr<Queue> queue_;
};

struct Gpu {
  Context& context_of(Owner owner) { return owner == Owner::program ? program : proxy; }
  std::unique_ptr<Lane> adopt(void* stream) {
    return std::make_unique<StrictLane>(memory, program,
                                        std::shared_ptr<Queue>(std::shared_ptr<void>(), static_cast<Queue*>(stream)));
  }

  AddressSpace memory;
  Context program, proxy;
};

class StrictAccelerator final : public shmem::Accelerator {
 public:
  explicit StrictAccelerator(Gpu& gpu) : gpu_(gpu) {}

  [[nodiscard]] Locality locality_of(const void* address) const override {
    return gpu_.memory.find(address, 1).locality;
  }
  int start() override { return 0; }

  Heap make_heap(std::uint64_t size) override {
    PosixFile file = shmem::make_memory_file(size);
    return {map_heap(file, size), std::move(file)};
  }
  Mapping map_heap(const PosixFile& handle, std::uint64_t size) override {
    return gpu_.memory.add_device(handle, size);
  }

  Mapping pin(Mapping memory, std::uint64_t size, Owner owner) override {
    const std::lock_guard lock(gpu_.context_of(owner).mutex);
    return gpu_.memory.add_pinned(memory, size);
  }

  std::unique_ptr<Lane> make_lane(Owner owner) override {
    return std::make_unique<StrictLane>(gpu_.memory, gpu_.context_of(owner), gpu_.context_of(owner).make_queue());
  }
  std::unique_ptr<Lane> adopt_stream(void* stream) override { return gpu_.adopt(stream); }
  void synchronize() override { gpu_.program.synchronize(); }
  void enter_proxy() override {}
  void leave_proxy() override {}

 private:
  Gpu& gpu_;
};

class StrictMachine final : public Machine {
 public:
  std::unique_ptr<shmem::Accelerator> accelerator() override { return std::make_unique<StrictAccelerator>(gpu_); }

  Mapping allocate_on_device(std::uint64_t size) override {
    return gpu_.memory.add_device(shmem::make_memory_file(size), size);
  }
  Mapping allocate_pinned(std::uint64_t size) override {
    return gpu_.memory.add_pinned(shmem::map_private(size), size);
  }
  void copy(void* to, const void* from, std::uint64_t size) override {
    shmem::copy_bytes(gpu_.memory.find(to, size).address, gpu_.memory.find(from, size).address, size);
  }

  Stream make_stream() override {
    const std::shared_ptr<Queue> queue = gpu_.program.make_queue();
    return {queue, reinterpret_cast<CUstream_st*>(queue.get())};
  }
  void copy_on(const Stream& stream, void* to, const void* from, std::uint64_t size) override {
    gpu_.adopt(stream.get())
        ->copy(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), Layout::contiguous(size));
  }
  void finish(const Stream& stream) override { reinterpret_cast<Queue*>(stream.get())->drain(); }

  std::vector<std::function<void(const Stream&)>> prepare_hazards() override {
    return {[this](const Stream&) { gpu_.program.synchronize(); }};
  }

 private:
  Gpu gpu_;
};

}  // namespace

std::unique_ptr<Machine> make_strict_machine() { return std::make_unique<StrictMachine>(); }

}  // namespace headrace::test
