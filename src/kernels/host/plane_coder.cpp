#include "kernels/plane_coder.hpp"

#include <utility>
#include <vector>

#include "base/shares.hpp"
#include "base/trace.hpp"
#include "device/host/host.hpp"
#include "kernels/host/planes.hpp"

namespace headrace::kernels {
namespace {

std::byte* reach(const device::HostBackend& host, const std::byte* address, std::uint64_t size) {
  return address == nullptr ? nullptr : host.address({address, size, Memory::device});
}

class HostCoder final : public PlaneCoder {
 public:
  explicit HostCoder(Stream stream) : stream_(std::move(stream)) {}

  std::span<const planes::Encoded> encode(std::span<const EncodeTask> tasks, Span scratch, Span out) override {
    results_.resize(tasks.size());
    device::launch(stream_, [&](device::HostBackend& host) {
      const TraceScope trace("encode");
      std::vector<std::byte*> places = {host.address(scratch)};
      for (const EncodeTask& task : tasks) places.push_back(places.back() + task.size);
      const auto chunk = [&](std::size_t i) { return reach(host, tasks[i].chunk, tasks[i].size); };
      const auto base = [&](std::size_t i) { return reach(host, tasks[i].base, tasks[i].size); };
      // A thread that knows its next chunk can fetch it meanwhile.
      const std::size_t each = std::clamp<std::size_t>(tasks.size() / (4 * host.workers().size()), 1, 16);
      in_shares(host.workers(), tasks.size(), each, [&](std::size_t i, std::size_t end) {
        for (std::size_t next = i + 1; i < end; i = next++) {
          results_[i] = planes::encode(
              {chunk(i), tasks[i].size}, tasks[i].width, base(i), places[i],
              next < end ? Lookahead(tasks[next].size, chunk(next), base(next), places[next]) : Lookahead());
        }
      });
      std::vector<std::byte*> targets = {host.address(out)};
      for (const planes::Encoded& result : results_) targets.push_back(targets.back() + result.size);
      host.workers().parallel_for(tasks.size(),
                                  [&](std::size_t i) { std::memcpy(targets[i], places[i], results_[i].size); });
    });
    stream_.synchronize();
    return results_;
  }

  void decode(std::span<const DecodeTask> tasks) override {
    device::launch(stream_, [&](device::HostBackend& host) {
      const TraceScope trace("decode");
      host.workers().parallel_for(tasks.size(), [&](std::size_t i) {
        const DecodeTask& task = tasks[i];
        const ByteView stored(reach(host, task.stored, task.stored_size), task.stored_size);
        const std::span chunk(reach(host, task.chunk, task.size), task.size);
        if (task.width != 0) {
          std::ignore = planes::decode(stored, reach(host, task.base, task.size), chunk);
        } else if (stored.size() == chunk.size()) {
          std::copy(stored.begin(), stored.end(), chunk.begin());
        }
      });
    });
    stream_.synchronize();
  }

 private:
  Stream stream_;
  std::vector<planes::Encoded> results_;
};

}  // namespace

std::unique_ptr<PlaneCoder> make_host_coder(const Stream& stream) { return std::make_unique<HostCoder>(stream); }

}  // namespace headrace::kernels
