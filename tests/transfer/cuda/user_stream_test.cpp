#include <thread>

#include <cuda_runtime_api.h>

#include "support/cuda/hazards.hpp"
#include "transfer/file_fixture.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace::test {
namespace {

using transfer::Operation;

// A disk so slow that the transfer is certain to be pending when the hazard strikes.
class SlowFile final : public transfer::FileEnd {
 public:
  SlowFile(Bytes& bytes, Operation operation) : bytes_(bytes), operation_(operation) {}

  Layout begin() override { return {}; }
  [[nodiscard]] std::string place() const override { return "a slow file"; }
  std::size_t move(std::uint64_t offset, std::span<std::byte> piece) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    operation_ == Operation::read ? std::memcpy(piece.data(), &bytes_[offset], piece.size())
                                  : std::memcpy(&bytes_[offset], piece.data(), piece.size());
    return piece.size();
  }

 private:
  Bytes& bytes_;
  const Operation operation_;
};

class UserStream : public FileFixture {};
INSTANTIATE_TEST_SUITE_P(, UserStream, testing::Values("cuda"), [](const auto& parameter) { return parameter.param; });

TEST_P(UserStream, PendingReadsAndWritesSurviveEveryHazard) {
  cudaStream_t native = nullptr;
  ASSERT_EQ(cudaStreamCreate(&native), cudaSuccess);
  const Stream own = Stream::from_cuda(device(), native);
  for (const Route route : {Route::pinned, Route::pipelined}) {
    for (const Operation operation : {Operation::read, Operation::write}) {
      for (const Hazard& hazard : prepare_hazards()) {
        SCOPED_TRACE(hazard.name);
        Bytes disk = operation == Operation::read ? bytes_ : Bytes(bytes_.size());
        const Buffer buffer = upload(operation == Operation::read ? Bytes(bytes_.size()) : bytes_);
        const Transfer transfer = transfer::Dispatcher::of(device()).submit_file(
            own, {operation, buffer.span()}, {route, kMiB}, std::make_shared<SlowFile>(disk, operation));
        EXPECT_FALSE(transfer.done());
        hazard.strike(native);
        transfer.wait();
        EXPECT_TRUE(disk == bytes_ && download(buffer.span()) == bytes_);
      }
    }
  }
  EXPECT_EQ(cudaStreamDestroy(native), cudaSuccess);
}

TEST_P(UserStream, AnyStreamAndAnyAllocatorWillDo) {
  for (cudaStream_t native : {cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    std::array<void*, 4> blocks{};
    ASSERT_EQ(cudaMalloc(&blocks[0], 9 * kMiB), cudaSuccess);
    ASSERT_EQ(cudaMallocAsync(&blocks[1], 9 * kMiB, native), cudaSuccess);
    ASSERT_EQ(cudaMallocManaged(&blocks[2], 9 * kMiB), cudaSuccess);
    ASSERT_EQ(cudaMallocHost(&blocks[3], 9 * kMiB), cudaSuccess);
    for (void* block : blocks) {
      for (const Route route : {Route::pinned, Route::pipelined}) {
        const Span span(block, 9 * kMiB, Memory::device);
        ASSERT_EQ(cudaMemsetAsync(block, 1, span.size(), native), cudaSuccess);
        const Transfer read = read_async(input_, 0, span, Stream::from_cuda(device(), native), {route});
        ASSERT_EQ(cudaMemsetAsync(block, 0, 100, native), cudaSuccess);
        ASSERT_EQ(cudaStreamSynchronize(native), cudaSuccess);
        EXPECT_TRUE(read.done());
        EXPECT_TRUE(download(span) == joined({Bytes(100), part(100, span.size() - 100)}));
      }
    }
    for (void* block : blocks) EXPECT_EQ(block == blocks[3] ? cudaFreeHost(block) : cudaFree(block), cudaSuccess);
  }
}

TEST_P(UserStream, CapturingIsRefusedAndLeftIntact) {
  const Buffer buffer(device(), kMiB);
  cudaStream_t native = nullptr;
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamCreate(&native), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(native, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_EQ(failure_of([&] { (void)read_async(input_, 0, buffer.span(), Stream::from_cuda(device(), native)); }),
            Errc::unsupported);
  EXPECT_EQ(cudaStreamEndCapture(native, &graph), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(native), cudaSuccess);
}

}  // namespace
}  // namespace headrace::test
