#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/host/host.hpp"
#include "transfer/file_fixture.hpp"

namespace headrace::test {
namespace {

class FileTransferFailure : public FileFixture {
 protected:
  // The command fails through both ways of asking, and the next one on the stream is none the worse.
  void expect_failure(const Transfer& transfer, Errc code) const {
    const Buffer buffer(device(), 3 * kMiB);
    const Transfer next = read_async(input_, 9, buffer.span(), stream(), {Route::pipelined, 64 * kKiB});
    EXPECT_TRUE(download(buffer.span()) == part(9, buffer.size()));
    EXPECT_EQ(failure_of([&] { (void)transfer.done(); }), code);
    EXPECT_EQ(failure_of([&] { transfer.wait(); }), code);
    EXPECT_EQ(next.wait().bytes, buffer.size());
  }
};
HEADRACE_TEST_ON_EVERY_DEVICE(FileTransferFailure);

TEST_P(FileTransferFailure, EachCauseFailsOnlyItsCommand) {
  const File full = File::open("/dev/full", FileMode::update);
  File closed = input_;
  closed.close();
  for (const Route route : routes()) {
    for (const std::size_t size : {std::size_t{10}, 9 * kMiB}) {
      SCOPED_TRACE(testing::Message() << size << " bytes by " << route);
      const Buffer buffer = upload(Bytes(size));
      for (const std::size_t missing : {std::size_t{1}, size / 2, size, 2 * size}) {
        const std::size_t offset = bytes_.size() - size + missing;
        expect_failure(read_async(input_, offset, buffer.span(), stream(), {route, 64 * kKiB}), Errc::truncated);
      }
      expect_failure(write_async(full, 0, buffer.span(), stream(), {route, 64 * kKiB}), Errc::no_space);
      expect_failure(write_async(input_, 0, buffer.span(), stream(), {route}), Errc::io);
      expect_failure(read_async(closed, 0, buffer.span(), stream(), {route}), Errc::io);
      expect_failure(write_async(closed, 0, buffer.span(), stream(), {route}), Errc::io);
    }
  }
}

TEST_P(FileTransferFailure, AFailedReadBringsNoBytesOfEarlierTransfers) {
  const Buffer buffer = upload(Bytes(kMiB));
  const Buffer other(device(), kMiB);
  const Transfer earlier = read_async(input_, 0, other.span(), stream(), {Route::pinned});
  expect_failure(read_async(input_, bytes_.size(), buffer.span(), stream(), {Route::pinned}), Errc::truncated);
  EXPECT_TRUE(download(buffer.span()) == Bytes(kMiB));
}

TEST_P(FileTransferFailure, AFailureThatNoHandleSawGoesToStandardError) {
  const Buffer buffer(device(), 100);
  testing::internal::CaptureStderr();
  (void)read_async(input_, bytes_.size() - 40, buffer.span(), stream());
  stream().synchronize();
  expect_failure(write_async(input_, 0, buffer.span(), stream()), Errc::io);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "headrace: a transfer failed: read " +
                                                        (folder_ / "input").native() +
                                                        " at offset 12582872: the file ends after 40 of 100 bytes\n");
}

TEST_P(FileTransferFailure, BadArgumentsAreRefusedAtTheCall) {
  const Buffer buffer(device(), 4 * kMiB);
  const auto refusal = [&](std::uint64_t offset, Span span, const TransferOptions& options = {}) {
    return failure_of([&] { (void)read_async(input_, offset, span, stream(), options); });
  };
  EXPECT_EQ(refusal(UINT64_MAX, buffer.span()), Errc::invalid_argument);
  EXPECT_EQ(refusal(0, {nullptr, 1, Memory::host}), Errc::invalid_argument);
  EXPECT_EQ(refusal(0, buffer.span(), {Route::ipc}), Errc::invalid_argument);
  for (const std::uint64_t piece : {2 * kKiB, 5 * kKiB, 32 * kMiB}) {
    EXPECT_EQ(refusal(0, buffer.span(), {.piece_bytes = piece}), Errc::invalid_argument);
  }
  if (!device().backend().shares_host_memory()) {
    Bytes host(10);
    EXPECT_EQ(refusal(0, {buffer.span().data() + 1, buffer.size(), Memory::device}), Errc::invalid_argument);
    EXPECT_EQ(refusal(0, {host.data(), host.size(), Memory::device}), Errc::invalid_argument);
    EXPECT_EQ(refusal(0, buffer.span(), {Route::mapped}), Errc::unsupported);
  }
  EXPECT_EQ(read_async(input_, 0, buffer.span(), stream()).wait().bytes, buffer.size());
}

TEST(FileOpening, WhatHasNoOffsetsIsRefused) {
  const TempFolder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_EQ(failure_of([&] { File::open(folder / "pipe"); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { File::open(folder.path()); }), Errc::io);
  EXPECT_EQ(failure_of([&] { File::open(folder / "absent"); }), Errc::not_found);
  const int appending = ::open((folder / "log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0666);
  EXPECT_EQ(failure_of([&] { File::from_descriptor(appending); }), Errc::invalid_argument);
  ::close(appending);
  EXPECT_EQ(failure_of([&] { File::from_descriptor(appending); }), Errc::io);
}

TEST(FailedStream, ItsTransfersFailWithItsCauseAndTouchNothing) {
  const TempFolder folder;
  const File file = File::open(folder / "out", FileMode::write);
  const Stream stream(open_strict_device());
  const Buffer buffer(stream.device(), kMiB);
  device::launch(stream, [](device::HostBackend&) { throw Error(Errc::damaged, "a kernel failed"); });
  const Transfer first = write_async(file, 0, buffer.span(), stream, {Route::pipelined});
  const Transfer second = write_async(file, 0, buffer.span(), stream, {Route::pinned});
  EXPECT_EQ(failure_of([&] { second.wait(); }), Errc::damaged);
  EXPECT_EQ(failure_of([&] { first.wait(); }), Errc::damaged);
  EXPECT_EQ(file.size(), 0);
}

}  // namespace
}  // namespace headrace::test
