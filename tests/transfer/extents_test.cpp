#include "transfer/extents.hpp"

#include "base/sizes.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

using transfer::Extent;
using transfer::ExtentRead;

class Extents : public DeviceTest {
 protected:
  Extents() {
    put_file(folder_ / "file", bytes_);
    file_ = std::make_shared<PosixFile>(PosixFile::open(folder_ / "file", O_RDONLY));
  }

  [[nodiscard]] ByteView part(std::size_t offset, std::size_t size) const {
    return std::span(bytes_).subspan(offset, size);
  }

  const Bytes bytes_ = random_bytes(24 * kMiB);
  const TempFolder folder_;
  std::shared_ptr<PosixFile> file_;
};
HEADRACE_TEST_ON_EVERY_DEVICE(Extents);

TEST_P(Extents, ManyReadsOfManyExtentsAreQueuedAtOnce) {
  std::mt19937_64 random(1);
  const Buffer buffer(device(), 64 * kMiB);
  Bytes expected;
  while (expected.size() < 40 * kMiB) {
    const std::size_t start = expected.size();
    std::vector<Extent> extents(random() % 40);
    for (Extent& extent : extents) {
      extent = {file_, random() % (20 * kMiB), random_size(2 * kMiB, random)};
      expected.insert(expected.end(), &bytes_[extent.offset], &bytes_[extent.offset + extent.size]);
    }
    const ExtentRead read(extents, buffer.span().subspan(start, expected.size() - start), stream());
  }
  file_.reset();
  EXPECT_TRUE(download(buffer.span().subspan(0, expected.size())) == expected);
}

TEST_P(Extents, AFailedExtentCostsOnlyItself) {
  const auto not_a_file = std::make_shared<PosixFile>(PosixFile::open(folder_.path(), O_RDONLY));
  const Buffer buffer(device(), 3 * kMiB + 30);
  const auto failures = ExtentRead({{file_, 0, 10}, {file_, 23 * kMiB, 3 * kMiB}, {not_a_file, 0, 10}, {file_, 50, 10}},
                                   buffer.span(), stream())
                            .wait();
  ASSERT_TRUE(!failures[0] && failures[1] && failures[2] && !failures[3]);
  EXPECT_EQ(failures[1]->code(), Errc::truncated);
  EXPECT_EQ(failures[2]->code(), Errc::io);
  EXPECT_EQ(download(buffer.span().subspan(3 * kMiB + 20)), joined({part(50, 10)}));
  EXPECT_EQ(failure_of([&] {
              const ExtentRead read({{file_, 0, 1}}, buffer.span(), stream());
            }),
            Errc::invalid_argument);
}

}  // namespace
}  // namespace headrace::test
