#include <cuda_runtime_api.h>

#include "base/sizes.hpp"
#include "kernels/host/blake3.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"
#include "transfer/reader.hpp"

namespace headrace::test {
namespace {

class UserStream : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(, UserStream, testing::Values("cuda"), [](const auto& parameter) { return parameter.param; });

// Each of these calls waits for the whole GPU, and would never return if the read needed a CUDA call to go on.
TEST_P(UserStream, APendingReadSurvivesCallsThatWaitForTheGpu) {
  const TempFolder folder;
  const Bytes bytes = random_bytes(200 * kMiB);
  put_file(folder / "file", bytes);
  cudaStream_t native = nullptr;
  void* memory = nullptr;
  void* spare = nullptr;
  ASSERT_EQ(cudaStreamCreate(&native), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&memory, bytes.size()), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&spare, kMiB), cudaSuccess);
  {
    const Stream stream = Stream::from_cuda(device(), native);
    const Span into(memory, bytes.size(), Memory::device);
    const auto file = std::make_shared<PosixFile>(PosixFile::open(folder / "file", O_RDONLY));
    transfer::Reader reader(stream);
    (void)reader.read_async({{file, 0, bytes.size()}}, into);
    EXPECT_EQ(cudaFree(spare), cudaSuccess);

    EXPECT_EQ(cudaMemsetAsync(memory, 0, bytes.size(), native), cudaSuccess);
    (void)reader.read_async({{file, 0, bytes.size()}}, into);
    const ConstSpan message = into;
    EXPECT_EQ(blake3_batch({&message, 1}, stream)[0], blake3::hash(bytes));
  }
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(native), cudaSuccess);
}

}  // namespace
}  // namespace headrace::test
