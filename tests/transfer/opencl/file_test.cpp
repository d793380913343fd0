#include <unistd.h>

#include <thread>
#include <utility>

#include "transfer/opencl/opencl_test.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

class ClFile : public OpenClTest {
 protected:
  ClFile() { put_file(folder_ / "input", bytes_); }

  std::FILE* open(const std::string& name, const char* mode) {
    return keep(std::fopen((folder_ / name).c_str(), mode));
  }
  std::FILE* keep(std::FILE* file) { return files_.emplace_back(file, &std::fclose).get(); }
  [[nodiscard]] Bytes part(std::size_t offset, std::size_t size) const {
    return joined({std::span(bytes_).subspan(offset, size)});
  }
  cl_int read(cl_mem buffer, std::size_t offset, std::size_t size, std::FILE* file, cl_event* event = nullptr) {
    return clEnqueueWriteBufferFromStdioFile(queue_, buffer, event == nullptr, offset, size, file, 0, nullptr, event);
  }
  cl_int write(cl_mem buffer, std::size_t offset, std::size_t size, std::FILE* file, cl_event* event = nullptr) {
    return clEnqueueReadBufferToStdioFile(queue_, buffer, event == nullptr, offset, size, file, 0, nullptr, event);
  }

  const Bytes bytes_ = random_bytes(10 * kMiB);
  const TempFolder folder_;

 private:
  std::vector<std::unique_ptr<std::FILE, int (*)(std::FILE*)>> files_;
};
HEADRACE_TEST_ON_EVERY_ROUTE_AND_QUEUE(ClFile);

TEST_P(ClFile, CommandsMixWithStdioAsFreadAndFwriteWould) {
  for (const char* direct : {"0", "1"}) {
    const ScopedVariable variable("HEADRACE_CL_DIRECT_IO", direct);
    for (const std::size_t size : sizes_around({64, 4096, kMiB, 9 * kMiB})) {
      SCOPED_TRACE(testing::Message() << size << " bytes, direct " << direct);
      std::FILE* const input = open("input", "rb");
      std::FILE* const output = open("output", "wb");
      cl_mem buffer = upload(Bytes(size + 10));
      std::fgetc(input);
      std::ungetc('!', input);
      std::fputs("head", output);
      EXPECT_CL(read(buffer, 3, size, input));
      EXPECT_CL(write(buffer, 3, size, output));
      std::fputs("tail", output);
      std::fflush(output);
      Bytes expected = part(0, size);
      if (size != 0) expected[0] = std::byte{'!'};
      EXPECT_TRUE(download(buffer) == joined({Bytes(3), expected, Bytes(7)}));
      EXPECT_TRUE(get_file(folder_ / "output") == joined({bytes_of("head"), expected, bytes_of("tail")}));
      EXPECT_EQ(std::ftell(input), size);
      EXPECT_EQ(std::fgetc(input), size == 0 ? '!' : std::to_integer<int>(bytes_[size]));
    }
  }
}

TEST_P(ClFile, StdioSeesAWriteOverWhatItHadReadAhead) {
  for (const char* direct : {"0", "1"}) {
    const ScopedVariable variable("HEADRACE_CL_DIRECT_IO", direct);
    const Bytes written = random_bytes(1000, *direct);
    Bytes seen(written.size());
    std::FILE* const file = open("input", "r+b");
    std::fseek(file, 0, SEEK_SET);
    std::fgetc(file);
    std::fseek(file, 16, SEEK_SET);
    EXPECT_CL(write(upload(written), 0, written.size(), file));
    std::fseek(file, 16, SEEK_SET);
    EXPECT_EQ(std::fread(seen.data(), 1, seen.size(), file), seen.size());
    EXPECT_TRUE(seen == written) << direct;
  }
}

TEST_P(ClFile, ReadKernelWriteIsQueuedInOneGo) {
  const std::size_t size = 4 * kMiB;
  cl_mem buffer = upload(Bytes(size));
  cl_event start = user_event();
  cl_event* const loaded = in_order() ? nullptr : new_event();
  cl_event* const computed = in_order() ? nullptr : new_event();
  std::FILE* const input = open("input", "rb");
  EXPECT_CL(clEnqueueWriteBufferFromStdioFile(queue_, buffer, CL_FALSE, 0, size, input, 1, &start, loaded));
  enqueue_increment(buffer, size, in_order() ? nullptr : *loaded, computed);
  EXPECT_CL(clEnqueueReadBufferToStdioFile(queue_, buffer, CL_FALSE, 0, size, open("output", "wb"), in_order() ? 0 : 1,
                                           computed, nullptr));
  std::this_thread::sleep_for(20ms);
  EXPECT_EQ(::lseek(::fileno(input), 0, SEEK_CUR), 0);
  EXPECT_CL(clSetUserEventStatus(start, CL_COMPLETE));
  EXPECT_CL(clFinish(queue_));
  Bytes expected = part(0, size);
  for (std::byte& byte : expected) byte = static_cast<std::byte>(std::to_integer<int>(byte) + 1);
  EXPECT_TRUE(get_file(folder_ / "output") == expected);
}

TEST_P(ClFile, CommandsOnOneFileKeepTheOrderOfTheCallsOnAnyQueue) {
  cl_command_queue other = make_queue();
  cl_mem buffer = upload(Bytes(4 * kMiB));
  std::FILE* const input = open("input", "rb");
  cl_event late = user_event();
  EXPECT_CL(clEnqueueWriteBufferFromStdioFile(other, buffer, CL_FALSE, 0, kMiB, input, 1, &late, nullptr));
  for (std::size_t i = 1; i < 4; ++i) EXPECT_CL(read(buffer, i * kMiB, kMiB, input, new_event()));
  std::this_thread::sleep_for(20ms);
  EXPECT_CL(clSetUserEventStatus(late, CL_COMPLETE));
  EXPECT_TRUE(download(buffer) == part(0, 4 * kMiB));
  clReleaseCommandQueue(other);
}

TEST_P(ClFile, ABarrierHoldsItAndOutOfOrderItHoldsNothingElse) {
  const bool overtaking = overtakes();
  cl_mem buffer = upload(Bytes(200));
  cl_event never_yet = user_event();
  cl_event* const held = new_event();
  cl_event* const free = new_event();
  EXPECT_CL(
      clEnqueueWriteBufferFromStdioFile(queue_, buffer, CL_FALSE, 0, 100, open("input", "rb"), 1, &never_yet, held));
  EXPECT_CL(read(buffer, 100, 100, open("input", "rb"), free));
  if (overtaking) {
    EXPECT_EQ(outcome_of(*free), CL_COMPLETE);
  }
  cl_event* const behind = new_event();
  EXPECT_CL(clEnqueueBarrierWithWaitList(queue_, 0, nullptr, nullptr));
  EXPECT_CL(read(buffer, 0, 1, open("input", "rb"), behind));
  std::this_thread::sleep_for(20ms);
  EXPECT_GT(status_of(*held), CL_COMPLETE);
  EXPECT_GT(status_of(*behind), CL_COMPLETE);
  EXPECT_CL(clSetUserEventStatus(never_yet, CL_COMPLETE));
  EXPECT_CL(clFinish(queue_));
  for (cl_event event : {*held, *free, *behind}) EXPECT_EQ(status_of(event), CL_COMPLETE);
}

TEST_P(ClFile, PipesAndAppendingWork) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  cl_command_queue other = make_queue();
  cl_mem from = upload(part(0, 3 * kMiB));
  cl_mem into = upload(Bytes(3 * kMiB));
  EXPECT_CL(read(into, 0, 3 * kMiB, keep(::fdopen(ends[0], "rb")), new_event()));
  EXPECT_CL(clEnqueueReadBufferToStdioFile(other, from, CL_TRUE, 0, 3 * kMiB, keep(::fdopen(ends[1], "wb")), 0, nullptr,
                                           nullptr));
  EXPECT_CL(clFinish(queue_));
  EXPECT_CL(write(into, 0, 3 * kMiB, open("input", "ab")));
  EXPECT_TRUE(get_file(folder_ / "input") == joined({bytes_, part(0, 3 * kMiB)}));
  clReleaseCommandQueue(other);
}

TEST_P(ClFile, ObjectsMayBeReleasedWhileItIsPending) {
  cl_context context = clCreateContext(nullptr, 1, &device_, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device_, 0, nullptr);
  Bytes bytes = part(0, 5 * kMiB);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data(), nullptr);
  cl_event start = clCreateUserEvent(context, nullptr);
  cl_event dropped = nullptr;
  cl_event* const kept = new_event();
  std::FILE* const output = open("output", "wb");
  EXPECT_CL(clEnqueueReadBufferToStdioFile(queue, buffer, CL_FALSE, 0, kMiB, output, 1, &start, &dropped));
  EXPECT_CL(clEnqueueReadBufferToStdioFile(queue, buffer, CL_FALSE, kMiB, 4 * kMiB, output, 0, nullptr, kept));
  EXPECT_CL(clReleaseEvent(dropped));
  EXPECT_CL(clReleaseMemObject(buffer));
  EXPECT_CL(clReleaseCommandQueue(queue));
  EXPECT_CL(clReleaseContext(context));
  EXPECT_CL(clSetUserEventStatus(start, CL_COMPLETE));
  EXPECT_CL(clReleaseEvent(start));
  EXPECT_EQ(outcome_of(*kept), CL_COMPLETE);
  EXPECT_TRUE(get_file(folder_ / "output") == bytes);
}

TEST_P(ClFile, EachFailureHasItsStatusAndLetsTheQueueGoOn) {
  for (const std::size_t size : kSizes) {
    cl_mem buffer = upload(Bytes(size));
    std::FILE* const nearly_ended = open("input", "rb");
    std::fseek(nearly_ended, static_cast<long>(bytes_.size() - size / 2), SEEK_SET);
    EXPECT_EQ(read(buffer, 0, size, nearly_ended), HEADRACE_CL_END_OF_FILE);
    EXPECT_TRUE(std::feof(nearly_ended) != 0 && std::ftell(nearly_ended) == static_cast<long>(bytes_.size()));
    EXPECT_TRUE(download(buffer) == joined({part(bytes_.size() - size / 2, size / 2), Bytes(size - size / 2)}));

    cl_event* const full = new_event();
    EXPECT_CL(write(buffer, 0, size, keep(std::fopen("/dev/full", "wb")), full));
    EXPECT_EQ(outcome_of(*full), HEADRACE_CL_NO_SPACE);
    EXPECT_EQ(write(buffer, 0, size, open("input", "rb")), HEADRACE_CL_FILE_ERROR);
    EXPECT_EQ(read(buffer, 0, size, open("input", "ab")), HEADRACE_CL_FILE_ERROR);
    std::FILE* const closed = std::fopen((folder_ / "input").c_str(), "rb");
    ::close(::fileno(closed));
    EXPECT_EQ(read(buffer, 0, size, closed), HEADRACE_CL_FILE_ERROR);
    std::fclose(closed);

    cl_event doomed = user_event();
    cl_event* const dependent = new_event();
    std::FILE* const input = open("input", "rb");
    EXPECT_CL(clEnqueueWriteBufferFromStdioFile(queue_, buffer, CL_FALSE, 0, size, input, 1, &doomed, dependent));
    EXPECT_CL(read(buffer, 0, size, input, new_event()));
    EXPECT_CL(clSetUserEventStatus(doomed, -1));
    EXPECT_EQ(outcome_of(*dependent), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    EXPECT_EQ(clEnqueueWriteBufferFromStdioFile(queue_, buffer, CL_TRUE, 0, size, input, 1, full, nullptr),
              CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    EXPECT_TRUE(download(buffer) == part(0, size));
  }
}

TEST_P(ClFile, AFailedReadStopsTheKernelAndTheWriteThatWaitForIt) {
  cl_mem buffer = upload(Bytes(1024));
  cl_event start = user_event();
  const std::array events{new_event(), new_event(), new_event()};
  put_file(folder_ / "short", Bytes(10));
  EXPECT_CL(
      clEnqueueWriteBufferFromStdioFile(queue_, buffer, CL_FALSE, 0, 1024, open("short", "rb"), 1, &start, events[0]));
  enqueue_increment(buffer, 1024, *events[0], events[1]);
  EXPECT_CL(
      clEnqueueReadBufferToStdioFile(queue_, buffer, CL_FALSE, 0, 1024, open("output", "wb"), 1, events[1], events[2]));
  EXPECT_CL(clSetUserEventStatus(start, CL_COMPLETE));
  EXPECT_EQ(outcome_of(*events[0]), HEADRACE_CL_END_OF_FILE);
  EXPECT_EQ(outcome_of(*events[2]), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_TRUE(get_file(folder_ / "output").empty());
  // An implementation may keep the kernel's failure on its queue.
  clFinish(queue_);
  clReleaseCommandQueue(std::exchange(queue_, make_queue()));
}

TEST_P(ClFile, AFailureWithoutAnEventGoesToStandardError) {
  testing::internal::CaptureStderr();
  EXPECT_CL(clEnqueueReadBufferToStdioFile(queue_, upload(Bytes(10)), CL_FALSE, 0, 10,
                                           keep(std::fopen("/dev/full", "wb")), 0, nullptr, nullptr));
  EXPECT_CL(clFinish(queue_));
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "headrace: a transfer failed: write /dev/full: No space left on device\n");
}

TEST_P(ClFile, BadArgumentsAreRefusedAtTheCall) {
  cl_mem buffer = upload(Bytes(100));
  std::FILE* const file = open("input", "r+b");
  cl_event none = nullptr;
  EXPECT_EQ(read(buffer, 1, 100, file, &none), CL_INVALID_VALUE);
  EXPECT_EQ(write(buffer, SIZE_MAX, 2, file, &none), CL_INVALID_VALUE);
  EXPECT_EQ(read(buffer, 0, 1, nullptr, &none), CL_INVALID_VALUE);
  EXPECT_EQ(read(nullptr, 0, 1, file, &none), CL_INVALID_MEM_OBJECT);
  EXPECT_EQ(read(upload(Bytes(1), CL_MEM_HOST_READ_ONLY), 0, 1, file, &none), CL_INVALID_OPERATION);
  EXPECT_EQ(clEnqueueReadBufferToStdioFile(nullptr, buffer, CL_TRUE, 0, 1, file, 0, nullptr, &none),
            CL_INVALID_COMMAND_QUEUE);
  EXPECT_EQ(clEnqueueReadBufferToStdioFile(queue_, buffer, CL_TRUE, 0, 1, file, 1, nullptr, &none),
            CL_INVALID_EVENT_WAIT_LIST);
  EXPECT_EQ(clEnqueueReadBufferToStdioFile(queue_, buffer, CL_TRUE, 0, 1, file, 1, &none, &none),
            CL_INVALID_EVENT_WAIT_LIST);
  EXPECT_EQ(none, nullptr);
  EXPECT_EQ(std::ftell(file), 0);
}

}  // namespace
}  // namespace headrace::test
