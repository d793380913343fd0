#include "device/host/host.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <future>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/shares.hpp"
#include "base/sizes.hpp"
#include "device/host/mapped_arena.hpp"
#include "headrace/text.hpp"

namespace headrace::device {
namespace {

std::uint64_t physical_memory() { return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::getpagesize(); }

std::string processor_model() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "host";
}

class HostMarker final : public Marker {
 public:
  explicit HostMarker(std::shared_future<void> reached) : reached_(std::move(reached)) {}

  [[nodiscard]] bool done() const override {
    if (reached_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
    wait();
    return true;
  }
  void wait() const override { reached_.get(); }

 private:
  std::shared_future<void> reached_;
};

class HostQueue final : public Queue {
 public:
  explicit HostQueue(HostBackend& backend) : backend_(backend) {}

  void launch(std::function<void(HostBackend&)> kernel) {
    thread_.submit([this, kernel = std::move(kernel)] {
      if (failure_) return;
      try {
        backend_.before_command();
        kernel(backend_);
      } catch (...) {
        failure_ = std::current_exception();
      }
    });
  }

  void copy(Span to, ConstSpan from) override {
    launch([=](HostBackend& host) { std::memcpy(host.address(to), host.address(from), from.size()); });
  }

  void copy_rows(Span to, ConstSpan from, const Rows& rows) override {
    launch([=](HostBackend& host) {
      std::byte* const target = host.address(to);
      const std::byte* const source = host.address(from);
      in_shares(host.workers(), rows.count, divide_up(kMiB, rows.bytes), [&](std::size_t first, std::size_t end) {
        for (std::size_t row = first; row < end; ++row) {
          std::memcpy(target + row * rows.to_pitch, source + row * rows.from_pitch, rows.bytes);
        }
      });
    });
  }

  std::shared_ptr<Marker> record() override {
    const auto reached = std::make_shared<std::promise<void>>();
    auto marker = std::make_shared<HostMarker>(reached->get_future().share());
    thread_.submit([this, reached] { failure_ ? reached->set_exception(failure_) : reached->set_value(); });
    return marker;
  }

  void wait(const std::shared_ptr<Marker>& marker) override {
    launch([marker](HostBackend&) { marker->wait(); });
  }

  void wait_flag(std::uint32_t* flag, std::uint32_t value) override {
    launch([=](HostBackend&) { sleep_until_flag(*flag, value); });
  }

  void write_flag(std::uint32_t* flag, std::uint32_t value) override {
    launch([=](HostBackend&) { set_flag(*flag, value); });
  }

  [[nodiscard]] std::uint64_t identity() const override { return identity_; }

 private:
  static inline std::atomic<std::uint64_t> queues_made = 0;

  HostBackend& backend_;
  const std::uint64_t identity_ = ++queues_made;
  std::exception_ptr failure_;  // Only the queue's thread touches it.
  ThreadPool thread_{1};
};

}  // namespace

HostBackend::HostBackend(const DeviceOptions& options) : Backend(Kind::host, "cpu", physical_memory(), options) {}

std::string HostBackend::model() const { return processor_model(); }

std::shared_ptr<Queue> HostBackend::make_queue() {
  return {new HostQueue(*this), [self = shared_from_this()](const HostQueue* queue) { delete queue; }};
}

std::shared_ptr<Queue> HostBackend::adopt_queue(void* /*native*/) {
  fail(Errc::invalid_argument, "a CUDA stream needs a CUDA device, not {}", name());
}

std::unique_ptr<Arena> HostBackend::make_arena(std::uint64_t capacity, Memory memory) {
  return std::make_unique<MappedArena>(capacity, memory, memory == Memory::device ? &budget() : nullptr);
}

// Half, because the rest of the program draws on the same memory, and nothing refuses it until it is killed.
std::uint64_t HostBackend::free_memory() const { return spare_host_memory() / 2; }

std::byte* HostBackend::take_pinned(std::uint64_t size) {
  constexpr std::uint64_t kHugePage = 2 * kMiB;
  const bool huge = size >= kHugePage;
  void* memory = nullptr;
  // Direct I/O needs whole pages.
  if (::posix_memalign(&memory, huge ? kHugePage : 4 * kKiB, size) != 0) {
    fail(Errc::out_of_memory, "allocate {} of host memory: none is left", format_size(size));
  }
  // Only advice, which saves most page faults where it is taken.
  if (huge) ::madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

void HostBackend::give_pinned(std::byte* memory) noexcept { std::free(memory); }

void launch(const Stream& stream, std::function<void(HostBackend&)> kernel) {
  dynamic_cast<HostQueue&>(stream.queue()).launch(std::move(kernel));
}

std::shared_ptr<Backend> open_host(const DeviceOptions& options) { return std::make_shared<HostBackend>(options); }

DeviceInfo describe_host() {
  return {"cpu", fmt::format("{}, {} cores", processor_model(), usable_cores()), physical_memory()};
}

}  // namespace headrace::device
