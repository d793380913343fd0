#include "kernels/plane_coder.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "device/scratch.hpp"
#include "kernels/cuda/planes.hpp"

namespace headrace::kernels {
namespace {

class CudaCoder final : public PlaneCoder {
 public:
  CudaCoder(Stream stream, std::size_t most_tasks)
      : stream_(std::move(stream)),
        encodings_(stream_.device(), most_tasks),
        decodings_(stream_.device(), most_tasks),
        results_(stream_.device(), most_tasks),
        plans_(stream_.device(), most_tasks * (sizeof(cuda::ChunkPlan) + sizeof(std::uint32_t))) {
    cuda::load_encoder(stream_.device());
    cuda::load_decoder(stream_.device());
  }
  ~CudaCoder() override { device::settle(stream_); }

  std::span<const planes::Encoded> encode(std::span<const EncodeTask> tasks, Span scratch, Span out) override {
    require_room(tasks.size());
    std::byte* place = scratch.data();
    std::uint32_t widest = 1;
    for (std::size_t i = 0; i < tasks.size(); place += tasks[i++].size) {
      encodings_[i] = {tasks[i], place};
      widest = std::max(widest, tasks[i].width);
    }
    if (!tasks.empty()) {
      auto* const plans = reinterpret_cast<cuda::ChunkPlan*>(plans_.span().data());
      auto* const sizes = reinterpret_cast<std::uint32_t*>(plans + results_.size());
      cuda::encode_planes(stream_, {encodings_.data(), plans, sizes, results_.data(), out.data()}, tasks.size(),
                          widest);
    }
    stream_.synchronize();
    return {results_.data(), tasks.size()};
  }

  void decode(std::span<const DecodeTask> tasks) override {
    require_room(tasks.size());
    std::uint32_t widest = 1;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      decodings_[i] = tasks[i];
      if (planes::is_width(tasks[i].width)) widest = std::max(widest, tasks[i].width);
    }
    if (!tasks.empty()) cuda::decode_planes(stream_, decodings_.data(), tasks.size(), widest);
    stream_.synchronize();
  }

 private:
  void require_room(std::size_t tasks) const {
    if (tasks > results_.size())
      fail(Errc::invalid_argument, "code {} chunks at once: there is room for {}", tasks, results_.size());
  }

  Stream stream_;
  device::Pinned<cuda::PlacedTask> encodings_;
  device::Pinned<DecodeTask> decodings_;
  device::Pinned<planes::Encoded> results_;
  Buffer plans_;
};

}  // namespace

std::unique_ptr<PlaneCoder> make_cuda_coder(const Stream& stream, std::size_t most_tasks) {
  return std::make_unique<CudaCoder>(stream, most_tasks);
}

}  // namespace headrace::kernels
