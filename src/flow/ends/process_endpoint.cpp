#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "base/shares.hpp"
#include "device/backend.hpp"
#include "flow/ends/endpoint.hpp"

namespace headrace::flow {
namespace {

// What one page table maps. With a quarter of it, 16 threads copy a fifth more slowly.
constexpr std::uint64_t kShare = 2 * kMiB;

class ProcessEndpoint final : public Endpoint {
 public:
  ProcessEndpoint(std::shared_ptr<const PosixFile> memory, pid_t process, const FileLayout& layout)
      : memory_(std::move(memory)), process_(process), layout_(layout) {}

  [[nodiscard]] Access access() const override { return Access::memory; }
  void read(const Box& box, Span tile, const Stream& stream) const override {
    move(box, {tile.data(), tile.size()}, stream, true);
  }
  void write(const Box& box, ConstSpan tile, const Stream& stream) const override {
    move(box, {const_cast<std::byte*>(tile.data()), tile.size()}, stream, false);
  }

 private:
  void move(const Box& box, std::span<std::byte> tile, const Stream& stream, bool inward) const {
    // An id can pass to another process, but the file cannot. This throws once its own has gone.
    std::byte probe{};
    memory_->read_at(layout_.place_of(box, 0), {&probe, 1});
    ThreadPool& workers = stream.device().backend().workers();
    const std::uint64_t run = layout_.run_bytes(box);
    const std::uint64_t share = std::min(kShare, run * (IOV_MAX - 1));
    in_shares(workers, tile.size(), share, [&](std::uint64_t first, std::uint64_t end) {
      std::vector<iovec> there;
      for (std::uint64_t at = first; at < end; at += there.back().iov_len) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        there.push_back({reinterpret_cast<void*>(layout_.place_of(box, at)), std::min(end - at, run - at % run)});
      }
      move_share(tile.subspan(first, end - first), there, inward);
    });
  }

  void move_share(std::span<std::byte> bytes, const std::vector<iovec>& there, bool inward) const {
    const iovec here{bytes.data(), bytes.size()};
    const auto by_id = inward ? ::process_vm_readv : ::process_vm_writev;
    if (process_ != 0 && by_id(process_, &here, 1, there.data(), there.size(), 0) == std::ssize(bytes)) return;
    for (const iovec& part : there) {
      const auto address = reinterpret_cast<std::uintptr_t>(part.iov_base);
      inward ? memory_->read_at(address, bytes.first(part.iov_len))
             : memory_->write_at(address, bytes.first(part.iov_len));
      bytes = bytes.subspan(part.iov_len);
    }
  }

  const std::shared_ptr<const PosixFile> memory_;
  const pid_t process_;
  const FileLayout layout_;
};

}  // namespace

std::shared_ptr<Endpoint> make_process_endpoint(std::shared_ptr<const PosixFile> memory, pid_t process,
                                                const FileLayout& layout) {
  return std::make_shared<ProcessEndpoint>(std::move(memory), process, layout);
}

}  // namespace headrace::flow
