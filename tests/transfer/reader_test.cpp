#include "transfer/reader.hpp"

#include "base/sizes.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

using transfer::Extent;

class FileReader : public DeviceTest {
 protected:
  FileReader() {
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
HEADRACE_TEST_ON_EVERY_DEVICE(FileReader);

TEST_P(FileReader, FillsExactlyItsSpanAtAnySizeAndAlignment) {
  transfer::Reader reader(stream());
  for (const std::size_t size : sizes_around({16, 4096, kMiB, 2 * kMiB, 20 * kMiB})) {
    for (const std::size_t skew : {0, 1, 15}) {
      const Buffer buffer = upload(Bytes(skew + size + 20));
      const transfer::Read read = reader.read_async({{file_, 7, size}}, buffer.span().subspan(skew, size));
      // Later commands of the stream wait for it.
      ASSERT_TRUE(download(buffer.span()) == joined({Bytes(skew), part(7, size), Bytes(20)}))
          << size << " bytes at +" << skew;
      EXPECT_FALSE(read.wait()[0]);
    }
  }
}

TEST_P(FileReader, ManyReadsOfManyExtentsAreQueuedAtOnce) {
  std::mt19937_64 random(1);
  const Buffer buffer(device(), 64 * kMiB);
  transfer::Reader reader(stream());
  Bytes expected;
  while (expected.size() < 40 * kMiB) {
    const std::size_t start = expected.size();
    std::vector<Extent> extents(random() % 40);
    for (Extent& extent : extents) {
      extent = {file_, random() % (20 * kMiB), random_size(2 * kMiB, random)};
      expected.insert(expected.end(), &bytes_[extent.offset], &bytes_[extent.offset + extent.size]);
    }
    (void)reader.read_async(extents, buffer.span().subspan(start, expected.size() - start));
  }
  file_.reset();
  EXPECT_TRUE(download(buffer.span().subspan(0, expected.size())) == expected);
}

TEST_P(FileReader, AFailedExtentCostsOnlyItself) {
  const auto not_a_file = std::make_shared<PosixFile>(PosixFile::open(folder_.path(), O_RDONLY));
  const Buffer buffer(device(), 3 * kMiB + 30);
  transfer::Reader reader(stream());
  const auto failures =
      reader
          .read_async({{file_, 0, 10}, {file_, 23 * kMiB, 3 * kMiB}, {not_a_file, 0, 10}, {file_, 50, 10}},
                      buffer.span())
          .wait();
  ASSERT_TRUE(!failures[0] && failures[1] && failures[2] && !failures[3]);
  EXPECT_EQ(failures[1]->code(), Errc::truncated);
  EXPECT_EQ(failures[2]->code(), Errc::io);
  EXPECT_EQ(download(buffer.span().subspan(3 * kMiB + 20)), joined({part(50, 10)}));
  EXPECT_EQ(failure_of([&] { (void)reader.read_async({{file_, 0, 1}}, buffer.span()); }), Errc::invalid_argument);
}

}  // namespace
}  // namespace headrace::test
