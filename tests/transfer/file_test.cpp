#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "transfer/file_fixture.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

class FileTransfer : public FileFixture {};
HEADRACE_TEST_ON_EVERY_DEVICE(FileTransfer);

TEST_P(FileTransfer, EveryRouteMovesExactlyItsSpanAtAnySizeAndAlignment) {
  for (const Route route : routes()) {
    for (const std::size_t size : sizes_around({16, 4096, kMiB, 9 * kMiB})) {
      for (const std::size_t skew : {0, 4, 15}) {
        SCOPED_TRACE(testing::Message() << size << " bytes at +" << skew << " by " << route);
        const Buffer buffer = upload(Bytes(skew + size + 20));
        const Span span = buffer.span().subspan(skew, size);
        const Transfer read = read_async(input_, 7, span, stream(), {route});
        const Transfer write = write_async(File::open(folder_ / "out", FileMode::write), 3, span, stream(), {route});
        // Later commands of the stream wait for them.
        ASSERT_TRUE(download(buffer.span()) == joined({Bytes(skew), part(7, size), Bytes(20)}));
        ASSERT_TRUE(get_file(folder_ / "out") == joined({Bytes(size == 0 ? 0 : 3), part(7, size)}));
        ASSERT_TRUE(read.done() && write.done());
        for (const TransferReport& report : {read.wait(), write.wait()}) {
          EXPECT_EQ(report.bytes, size);
          EXPECT_TRUE(route == Route::automatic || size == 0 || report.route == route);
        }
      }
    }
  }
}

TEST_P(FileTransfer, ARandomProgramGivesWhatItWouldGiveStepByStep) {
  std::mt19937_64 random(1);
  Bytes disk = part(0, 6 * kMiB);
  Bytes memory = part(6 * kMiB, 6 * kMiB);
  put_file(folder_ / "work", disk);
  const std::array files{File::open(folder_ / "work", FileMode::update),
                         File::open(folder_ / "work", FileMode::update, {.direct_io = true})};
  const Buffer buffer = upload(memory);
  std::vector<Transfer> transfers;
  for (int step = 0; step < 300; ++step) {
    const std::size_t size = random_size(disk.size(), random);
    const std::size_t in_file = random() % (disk.size() - size + 1);
    const std::size_t in_buffer = random() % (memory.size() - size + 1);
    const TransferOptions options{routes()[random() % routes().size()],
                                  random() % 2 == 0 ? 0 : 4 * kKiB << random() % 13};
    const File& file = files[random() % 2];
    const Span span = buffer.span().subspan(in_buffer, size);
    if (random() % 2 == 0) {
      transfers.push_back(read_async(file, in_file, span, stream(), options));
      std::copy_n(disk.begin() + in_file, size, memory.begin() + in_buffer);
    } else {
      transfers.push_back(write_async(file, in_file, span, stream(), options));
      std::copy_n(memory.begin() + in_buffer, size, disk.begin() + in_file);
    }
  }
  for (const Transfer& transfer : transfers) transfer.wait();
  EXPECT_TRUE(download(buffer.span()) == memory);
  EXPECT_TRUE(get_file(folder_ / "work") == disk);
}

TEST_P(FileTransfer, NothingMovesBeforeTheStreamGetsThere) {
  for (const Route route : routes()) {
    put_file(folder_ / "late", Bytes(kMiB));
    const Buffer buffer(device(), kMiB);
    const File output = File::open(folder_ / "out", FileMode::write);
    // The first transfer of a device loads a kernel, which would wait for the gate.
    read_async(input_, 0, buffer.span(), stream(), {route}).wait();
    Gate gate(stream());
    const Transfer read = read_async(File::open(folder_ / "late"), 0, buffer.span(), stream(), {route});
    const Transfer write = write_async(output, 0, buffer.span(), stream(), {route});
    std::this_thread::sleep_for(20ms);
    EXPECT_FALSE(read.done() || write.done());
    EXPECT_EQ(output.size(), 0);
    put_file(folder_ / "late", part(5, kMiB));
    gate.open();
    write.wait();
    EXPECT_TRUE(get_file(folder_ / "out") == part(5, kMiB)) << route;
  }
}

TEST_P(FileTransfer, HostMemoryTakesItsTurnOnAnyStream) {
  for (const Route route : {Route::automatic, Route::pinned, Route::pipelined, Route::mapped}) {
    Bytes host(5 * kMiB);
    const Span span(host.data(), host.size(), Memory::host);
    const Transfer read = read_async(input_, 1, span, stream(), {route});
    write_async(File::open(folder_ / "out", FileMode::write), 0, span, stream(), {route}).wait();
    EXPECT_TRUE(get_file(folder_ / "out") == part(1, host.size())) << route;
  }
}

TEST_P(FileTransfer, SixtyFourStreamsShareASmallPinnedBudget) {
  const Device small = open({.threads = 3, .pinned_bytes = 192 * kMiB});
  constexpr std::size_t kStreams = 64;
  constexpr std::size_t kSize = 5 * kMiB;
  const Buffer buffer(small, kStreams * kSize);
  const File output = File::open(folder_ / "out", FileMode::write);
  std::vector<Stream> streams;
  while (streams.size() < kStreams) streams.emplace_back(small);
  read_async(input_, 0, buffer.span().subspan(0, 1), streams[0]).wait();
  std::vector<Transfer> transfers;
  {
    // So that all are pending at once.
    const Gate gate(streams[0]);
    for (std::size_t i = 0; i < kStreams; ++i) {
      const Span span = buffer.span().subspan(i * kSize, kSize);
      streams[i].wait(streams[0].record());
      transfers.push_back(read_async(input_, i, span, streams[i]));
      transfers.push_back(write_async(output, i * 4096, span.subspan(kSize - 4096), streams[i]));
    }
  }
  for (const Transfer& transfer : transfers) transfer.wait();
  const Bytes written = get_file(folder_ / "out");
  for (std::size_t i = 0; i < kStreams; ++i) {
    EXPECT_EQ(joined({std::span(written).subspan(i * 4096, 4096)}), part(i + kSize - 4096, 4096)) << i;
  }
}

TEST_P(FileTransfer, ThreadsMayShareAStreamOrHaveTheirOwn) {
  const Buffer buffer = upload(Bytes(bytes_.size()));
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (std::size_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      const Stream own = thread < 2 ? stream() : Stream(device());
      std::vector<Transfer> reads;
      for (std::size_t offset = thread * 64 * kKiB; offset < bytes_.size(); offset += 256 * kKiB) {
        const TransferOptions options{reads.size() % 2 == 0 ? Route::pinned : Route::pipelined, 16 * kKiB};
        reads.push_back(read_async(input_, offset, buffer.span().subspan(offset, 64 * kKiB), own, options));
      }
      for (const Transfer& read : reads) read.wait();
    });
  }
  threads.clear();
  EXPECT_TRUE(download(buffer.span()) == bytes_);
}

TEST_P(FileTransfer, ItOutlivesItsFileItsHandleItsStreamAndItsDevice) {
  Bytes host = part(0, 3 * kMiB);
  {
    const int descriptor = ::open((folder_ / "out").c_str(), O_WRONLY | O_CREAT, 0666);
    const File file = File::from_descriptor(descriptor);
    ::close(descriptor);
    (void)write_async(file, 0, on_host(host), Stream(open()));
  }
  EXPECT_TRUE(get_file(folder_ / "out") == host);
}

TEST_P(FileTransfer, DirectIoTakesAnyOffsetOrFallsBack) {
  const int probe = ::open((folder_ / "input").c_str(), O_RDONLY | O_DIRECT);
  const File input =
      probe >= 0 ? File::from_descriptor(probe) : File::open(folder_ / "input", FileMode::read, {.direct_io = true});
  ::close(probe);
  for (const std::size_t offset : sizes_around({4096})) {
    const Buffer buffer(device(), bytes_.size() - offset - 5);
    const File output = File::open(folder_ / "out", FileMode::write, {.direct_io = true});
    EXPECT_EQ(read_async(input, offset, buffer.span(), stream()).wait().direct_io, probe >= 0);
    EXPECT_EQ(write_async(output, offset, buffer.span(), stream()).wait().direct_io, probe >= 0);
    EXPECT_TRUE(get_file(folder_ / "out") == joined({Bytes(offset), part(offset, buffer.size())})) << offset;
  }
  // It refuses the flag.
  const Buffer buffer = upload(part(0, kMiB));
  const File zeros = File::open("/dev/zero", FileMode::read, {.direct_io = true});
  EXPECT_FALSE(read_async(zeros, 0, buffer.span(), stream()).wait().direct_io);
  EXPECT_TRUE(download(buffer.span()) == Bytes(kMiB));
}

TEST_P(FileTransfer, OffsetsAndSizesPassFourGibibytes) {
  const std::uint64_t size = 4 * kGiB + kMiB;
  const File sparse = File::open(folder_ / "sparse", FileMode::write);
  write_async(sparse, size - 100, on_host(part(0, 200)), stream()).wait();
  // Only a GPU is quick enough to be worth filling whole.
  const Buffer buffer(device(), GetParam() == "cuda" ? size : kMiB);
  read_async(sparse, size + 100 - buffer.size(), buffer.span(), stream()).wait();
  EXPECT_EQ(download(buffer.span().subspan(buffer.size() - 300)), joined({Bytes(100), part(0, 200)}));
}

}  // namespace
}  // namespace headrace::test
