#include "support/devices.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <random>

#include <fmt/core.h>
#include <hwy/targets.h>

#include "base/environment.hpp"
#include "device/host/host.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

// Allocates its whole capacity at once.
class FixedArena final : public device::Arena {
 public:
  FixedArena(device::Backend& backend, std::uint64_t capacity)
      : memory_(backend.allocate(capacity)), capacity_(capacity) {}

  [[nodiscard]] Span span() const override { return {memory_.get(), size_, Memory::device}; }
  void grow_to(std::uint64_t size) override {
    EXPECT_LE(size, capacity_);
    size_ = std::max(size_, size);
  }
  void shrink_to(std::uint64_t size) override { size_ = std::min(size_, size); }

 private:
  std::shared_ptr<std::byte> memory_;
  std::uint64_t capacity_;
  std::uint64_t size_ = 0;
};

// Hands out addresses of pages that nobody may touch. Commands use the real memory that stands behind each.
class StrictBackend final : public device::HostBackend {
 public:
  using HostBackend::HostBackend;

  [[nodiscard]] bool shares_host_memory() const override { return false; }

  [[nodiscard]] bool may_hold(ConstSpan span) const override { return find(span) != nullptr; }

  [[nodiscard]] std::byte* address(ConstSpan span) const override {
    if (span.memory() == Memory::host || span.empty()) return HostBackend::address(span);
    std::byte* real = find(span);
    std::unique_lock lock(mutex_);
    const auto peers = peers_;
    lock.unlock();
    for (const auto& peer : peers) {
      if (const auto alive = peer.lock(); alive && real == nullptr) real = alive->find(span);
    }
    if (real == nullptr) throw Error(Errc::device_failure, "a command reached outside device memory");
    return real;
  }

  std::unique_ptr<device::Arena> make_arena(std::uint64_t capacity, Memory memory) override {
    if (memory == Memory::host) return HostBackend::make_arena(capacity, memory);
    return std::make_unique<FixedArena>(*this, capacity);
  }

  bool open_to_peer(device::Arena& /*arena*/, const Backend& peer) override {
    const auto& strict = dynamic_cast<const StrictBackend&>(peer);
    const std::lock_guard lock(strict.mutex_);
    if (&strict != this) strict.peers_.push_back(std::static_pointer_cast<const StrictBackend>(shared_from_this()));
    return true;
  }

  // A file in memory, which other processes open through /proc, stands in for CUDA IPC.
  std::optional<device::SharedMemory> allocate_shared(std::uint64_t size) override {
    const int descriptor = ::memfd_create("strict", MFD_CLOEXEC);
    EXPECT_EQ(::ftruncate(descriptor, static_cast<off_t>(size)), 0);
    device::SharedMemory shared{map(descriptor)};
    const std::string path = fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor);
    std::memcpy(shared.handle.data(), path.data(), path.size());
    return shared;
  }

  std::shared_ptr<std::byte> map_shared(const device::SharedHandle& handle) override {
    return map(::open(reinterpret_cast<const char*>(handle.data()), O_RDWR | O_CLOEXEC));
  }

  void before_command() override {
    std::unique_lock lock(mutex_);
    const std::chrono::microseconds delay(random_() % 4 == 0 ? random_() % 300 : 0);
    lock.unlock();
    std::this_thread::sleep_for(delay);
  }

 private:
  static std::shared_ptr<std::byte> map(int descriptor) {
    const auto size = static_cast<std::size_t>(::lseek(descriptor, 0, SEEK_END));
    void* const pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return {static_cast<std::byte*>(pages), [descriptor, size](std::byte* mapped) {
              ::munmap(mapped, size);
              ::close(descriptor);
            }};
  }

  [[nodiscard]] std::byte* find(ConstSpan span) const {
    const std::lock_guard lock(mutex_);
    auto block = blocks_.upper_bound(span.data());
    if (block-- == blocks_.begin() || span.data() + span.size() > block->first + block->second.size) return nullptr;
    return block->second.bytes.get() + (span.data() - block->first);
  }

  std::byte* take_memory(std::uint64_t size) override {
    void* pages = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    // Aligned as a real device's memory is.
    void* bytes = nullptr;
    if (::posix_memalign(&bytes, 256, size) != 0) throw std::bad_alloc();
    Block block{{static_cast<std::byte*>(bytes), std::free}, size};
    std::fill_n(block.bytes.get(), size, std::byte{0xa5});
    const std::lock_guard lock(mutex_);
    blocks_.emplace(static_cast<std::byte*>(pages), std::move(block));
    return static_cast<std::byte*>(pages);
  }

  void give_memory(std::byte* memory, std::uint64_t size) noexcept override {
    const std::lock_guard lock(mutex_);
    blocks_.erase(memory);
    ::munmap(memory, size);
  }

  struct Block {
    std::unique_ptr<std::byte, void (*)(void*)> bytes;
    std::uint64_t size;
  };

  mutable std::mutex mutex_;
  mutable std::map<const std::byte*, Block> blocks_;
  mutable std::vector<std::weak_ptr<const StrictBackend>> peers_;  // Whose memory its commands may reach too.
  std::mt19937 random_{1};
};

}  // namespace

Device open_strict_device(const DeviceOptions& options) { return Device(std::make_shared<StrictBackend>(options)); }

Device DeviceTest::open(const DeviceOptions& options) {
  if (GetParam() == "strict") return open_strict_device(options);
  return Device::open(GetParam() == "host" ? "cpu" : "cuda", options);
}

void DeviceTest::SetUp() {
  try {
    stream_.emplace(open({.threads = 3}));
  } catch (const Error& error) {
    if (error.code() != Errc::no_device || environment("HEADRACE_REQUIRE_GPU")) throw;
    GTEST_SKIP() << error.what();
  }
}

Buffer DeviceTest::upload(ByteView bytes, std::size_t skew) const {
  Buffer buffer(device(), skew + bytes.size());
  stream().copy(buffer.span().subspan(skew), on_host(bytes));
  stream().synchronize();
  return buffer;
}

Bytes DeviceTest::download(ConstSpan span) const {
  Bytes bytes(span.size());
  stream().copy({bytes.data(), bytes.size(), Memory::host}, span);
  stream().synchronize();
  return bytes;
}

std::vector<Route> DeviceTest::routes() const {
  std::vector<Route> routes{Route::automatic, Route::pinned, Route::pipelined};
  if (device().backend().shares_host_memory()) routes.push_back(Route::mapped);
  return routes;
}

void DeviceTest::on_every_dispatch_path(const std::function<void()>& body) {
  if (GetParam() != "host") return body();
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace headrace::test
