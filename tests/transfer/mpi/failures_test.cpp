#include <thread>

#include "base/environment.hpp"
#include "device/host/host.hpp"
#include "transfer/mpi/ranks.hpp"

namespace headrace::test {
namespace {

class MessageFailure : public RanksTest {
 protected:
  // The next message with the same tag finds its own receive.
  void expect_still_in_step(const Communicator& communicator) const {
    const Buffer from = upload(random_bytes(kSizes[1], rank()));
    const Buffer into(device(), from.size());
    communicator.exchange_async({{from.span(), 1 - rank(), 0}}, {{into.span(), 1 - rank(), 0}}, stream()).wait();
    EXPECT_TRUE(download(into.span()) == random_bytes(from.size(), 1 - rank()));
  }
};
HEADRACE_TEST_ON_EVERY_DEVICE(MessageFailure);

std::optional<Errc> failure_in(const Transfer& transfer) {
  return failure_of([&] { transfer.wait(); });
}

// Dies after some commands, as a GPU does when a kernel faults.
class DoomedBackend final : public device::HostBackend {
 public:
  explicit DoomedBackend(int commands) : HostBackend({}), left_(commands) {}
  [[nodiscard]] bool shares_host_memory() const override { return false; }
  void before_command() override {
    if (left_-- <= 0) throw Error(Errc::device_failure, "the device has died");
  }

 private:
  std::atomic<int> left_;
};

TEST_P(MessageFailure, AMessageTooLongFailsItsReceiveAndTouchesNothing) {
  if (rank() > 1) return;
  for (const Communicator* communicator : both()) {
    for (const std::size_t size : kSizes) {
      for (const std::size_t room : {std::size_t{0}, std::size_t{10}, size - 1}) {
        const Buffer buffer = upload(rank() == 0 ? Bytes(size) : random_bytes(room));
        if (rank() == 0) {
          communicator->send_async(buffer.span(), 1, 0, stream()).wait();
        } else {
          EXPECT_EQ(failure_in(communicator->receive_async(buffer.span(), 0, 0, stream())), Errc::message_too_long);
          EXPECT_TRUE(download(buffer.span()) == random_bytes(room));
        }
      }
      expect_still_in_step(*communicator);
    }
  }
}

TEST_P(MessageFailure, ADeviceThatDiesAtAnyPointLeavesItsPeerNeitherWaitingNorDeceived) {
  if (rank() > 1) return;
  const Bytes message = random_bytes(kSizes[2]);
  for (const int doomed : {0, 1}) {
    for (const Communicator* communicator : both()) {
      for (const int commands : {0, 2, 3, 4, 6, 9}) {
        SCOPED_TRACE(testing::Message() << "rank " << doomed << " dies after " << commands);
        Bytes bytes = rank() == 0 ? message : Bytes(message.size());
        const Buffer buffer = upload(bytes);
        const Stream on = rank() == doomed ? Stream(Device(std::make_shared<DoomedBackend>(commands))) : stream();
        const Span span = rank() == doomed ? Span(bytes.data(), bytes.size(), Memory::device) : buffer.span();
        const std::optional<Errc> failure = failure_in(rank() == 0 ? communicator->send_async(span, 1, 0, on)
                                                                   : communicator->receive_async(span, 0, 0, on));
        if (rank() == doomed) {
          EXPECT_TRUE(failure == Errc::device_failure || (!failure && commands > 3 && bytes == message));
        } else if (rank() == 1) {
          EXPECT_TRUE(failure == Errc::peer_failed || (!failure && download(span) == message));
        }
        expect_still_in_step(*communicator);
      }
    }
  }
}

TEST_P(MessageFailure, BadArgumentsAreRefusedAtTheCall) {
  const auto sending = [&](int to, int tag) {
    return failure_of([&] { (void)world().send_async({}, to, tag, stream()); });
  };
  EXPECT_EQ(sending(world().size(), 0), Errc::invalid_argument);
  EXPECT_EQ(sending(MPI_ANY_SOURCE, 0), Errc::invalid_argument);
  EXPECT_EQ(sending(0, MPI_ANY_TAG), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { (void)world().receive_async({}, -77, 0, stream()); }), Errc::invalid_argument);
  const Buffer buffer(device(), 100);
  const Span first = buffer.span().subspan(0, 51);
  const Span second = buffer.span().subspan(50);
  EXPECT_EQ(failure_of([&] {
              (void)world().exchange_async({{first, 0}}, {{second}}, stream());
            }),
            Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] {
              (void)world().exchange_async({}, {{second}, {first}}, stream());
            }),
            Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { Communicator::attach(MPI_COMM_NULL, device()); }), Errc::invalid_argument);
}

TEST_P(MessageFailure, AFailedMpiRequestFailsItsWait) {
  MPI_Comm lenient = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &lenient);
  MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
  std::array<int, 3> words{};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&words[2], 1, MPI_INT, previous(), 0, lenient, &request);
  const Transfer waited = world().wait_async(request, stream());
  MPI_Send(words.data(), 2, MPI_INT, next(), 0, lenient);
  EXPECT_EQ(failure_in(waited), Errc::message_too_long);
  MPI_Comm_free(&lenient);
}

TEST_P(MessageFailure, DetachingRunsWhatIsMatchedAndFailsTheRest) {
  const Buffer from = upload(random_bytes(kSizes[2], rank()));
  const Buffer into(device(), from.size());
  std::array<Transfer, 2> transfers;
  {
    const Communicator brief = Communicator::attach(MPI_COMM_WORLD, device());
    transfers[0] = brief.exchange_async({{from.span(), next(), 0}}, {{into.span(), previous(), 0}}, stream());
    transfers[1] = brief.exchange_async({{from.span(), rank() == 0 ? 1 : MPI_PROC_NULL, 1}},
                                        {{into.span(), rank() == 0 ? MPI_PROC_NULL : 0, 2}}, stream());
  }
  EXPECT_EQ(failure_in(transfers[0]), std::nullopt);
  EXPECT_EQ(failure_in(transfers[1]), Errc::peer_failed);
  EXPECT_TRUE(download(into.span()) == random_bytes(kSizes[2], previous()));
}

TEST_P(MessageFailure, DetachingFailsTheStepsThatOneRankHasMoreThanTheOthers) {
  const std::array buffers{upload(Bytes(kSizes[1])), upload(Bytes(kSizes[1]))};
  std::vector<Transfer> steps;
  {
    const Communicator brief = Communicator::attach(MPI_COMM_WORLD, device());
    while (steps.size() < (rank() == 0 ? 5 : 2)) {
      const int source = steps.size() == 3 ? MPI_ANY_SOURCE : previous();
      steps.push_back(
          brief.exchange_async({{buffers[0].span(), next(), 0}}, {{buffers[1].span(), source, 0}}, stream()));
    }
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    EXPECT_EQ(failure_in(steps[i]), i < 2 ? std::nullopt : std::optional(Errc::peer_failed));
  }
}

TEST_P(MessageFailure, NeitherHalfWaitsForARankThatHasDetached) {
  const Buffer buffer = upload(Bytes(kSizes[1]));
  const Communicator brief = Communicator::attach(MPI_COMM_WORLD, device());
  if (rank() == 0) return;
  EXPECT_EQ(failure_in(rank() == 1 ? brief.receive_async(buffer.span(), 0, 0, stream())
                                   : brief.send_async(buffer.span(), 0, 0, stream())),
            Errc::peer_failed);
}

TEST_P(MessageFailure, DetachingNoticesAFailedStreamThatNobodyAskedAbout) {
  const Stream doomed(Device(std::make_shared<DoomedBackend>(0)));
  Bytes bytes(kSizes[1]);
  Transfer transfer;
  {
    const Communicator brief = Communicator::attach(MPI_COMM_WORLD, device());
    if (rank() == 0) transfer = brief.send_async(on_host(bytes), 1, 0, doomed);
    if (rank() == 1) transfer = brief.receive_async(on_host(bytes), 0, 0, stream());
  }
  EXPECT_EQ(failure_in(transfer),
            rank() > 1 ? std::nullopt : std::optional(rank() == 0 ? Errc::device_failure : Errc::peer_failed));
}

TEST_P(MessageFailure, AReceiveThatFailedLongAgoStillReleasesItsSender) {
  Bytes bytes(kSizes[1]);
  if (rank() == 1) {
    const Stream doomed(Device(std::make_shared<DoomedBackend>(0)));
    EXPECT_EQ(failure_in(world().receive_async(on_host(bytes), 0, 0, doomed)), Errc::device_failure);
  } else if (rank() == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    world().send_async(on_host(bytes), 1, 0, stream()).wait();
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_P(MessageFailure, AnExceptionOnOneRankLetsTheOthersDetach) {
  int threw = 0;
  try {
    const Communicator brief = Communicator::attach(MPI_COMM_WORLD, device(), {.ipc_bytes = kMiB});
    if (rank() == 0) throw Error(Errc::io, "the program's own trouble");
  } catch (const Error&) {
    threw = 1;
  }
  MPI_Allreduce(MPI_IN_PLACE, &threw, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_EQ(threw, 1);
}

TEST_P(MessageFailure, AnExceptionWaitsForNoOtherRank) {
  const Buffer buffer = upload(Bytes(kSizes[1]));
  Transfer unmatched;
  try {
    const Communicator brief = Communicator::attach(MPI_COMM_WORLD, device(), {.ipc_bytes = kMiB});
    unmatched = brief.receive_async(buffer.span(), previous(), 0, stream());
    // Each rank throws only once the one before it has caught.
    if (rank() != 0) MPI_Recv(nullptr, 0, MPI_INT, previous(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    throw Error(Errc::io, "the program's own trouble");
  } catch (const Error&) {
    EXPECT_TRUE(failure_in(unmatched).has_value());
    if (next() != 0) MPI_Send(nullptr, 0, MPI_INT, next(), 0, MPI_COMM_WORLD);
  }
}

TEST(SingleThreaded, AttachingIsRefused) {
  if (!environment("HEADRACE_TEST_SINGLE_THREADED_MPI")) GTEST_SKIP() << "MPI allows threads";
  EXPECT_EQ(failure_of([] { Communicator::attach(MPI_COMM_WORLD, Device::open("cpu")); }), Errc::unsupported);
}

}  // namespace
}  // namespace headrace::test
