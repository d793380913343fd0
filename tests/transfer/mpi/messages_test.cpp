#include <thread>

#include "transfer/mpi/ranks.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

class Messages : public RanksTest {};
HEADRACE_TEST_ON_EVERY_DEVICE(Messages);

auto fields(const ReceivedMessage& message) { return std::tuple(message.source, message.tag, message.bytes); }

// Each side picks its memory, route and piece on its own.
TEST_P(Messages, AnyTwoSidesAgreeAndAShortMessageLeavesTheRestAlone) {
  std::mt19937_64 shared(1);
  std::mt19937_64 own(rank());
  std::vector<std::size_t> sizes = sizes_around({16, 64 * kKiB, 2 * kMiB, 4 * kMiB});
  while (sizes.size() < 120) sizes.push_back(random_size(10 * kMiB, shared));
  for (const std::size_t size : sizes) {
    const Communicator& communicator = *both()[shared() % 2];
    if (rank() > 1) continue;
    const bool in_host_memory = own() % 4 == 0;
    const TransferOptions options{own() % 2 == 0 ? Route::automatic : routes()[own() % routes().size()],
                                  own() % 2 == 0 ? 0 : 16 * kKiB << own() % 11};
    const std::size_t skew = own() % 17;
    const Bytes message = random_bytes(size, size);
    const Bytes rest = random_bytes(own() % 2 == 0 ? 0 : random_size(3 * kMiB, own));
    Bytes host = rank() == 0 ? joined({Bytes(skew), message}) : joined({Bytes(skew + size), rest});
    const Buffer buffer = upload(host);
    const Span whole = in_host_memory ? on_host(host) : buffer.span();
    SCOPED_TRACE(testing::Message() << size << " bytes by " << options.route << " in " << options.piece_bytes);
    if (rank() == 0) {
      EXPECT_EQ(communicator.send_async(whole.subspan(skew), 1, 5, stream(), options).wait().bytes, size);
    } else {
      const TransferReport report = communicator.receive_async(whole.subspan(skew), 0, 5, stream(), options).wait();
      EXPECT_EQ(fields(report.received.at(0)), std::tuple(0, 5, size));
      EXPECT_TRUE(download(whole) == joined({Bytes(skew), message, rest}));
    }
  }
}

TEST_P(Messages, IpcIsTakenWhereItCanBeAndOnlyThere) {
  const Buffer buffer = upload(Bytes(kMiB));
  const auto took_ipc = [&](const Communicator& communicator, Route receiving) {
    const Transfer transfer = rank() == 0 ? communicator.send_async(buffer.span(), 1, 0, stream())
                                          : communicator.receive_async(buffer.span(), 0, 0, stream(), {receiving});
    return transfer.wait().route == Route::ipc;
  };
  if (rank() > 1) return;
  EXPECT_EQ(took_ipc(*both()[0], Route::automatic), GetParam() != "host");
  EXPECT_FALSE(took_ipc(*both()[0], Route::pipelined));
  EXPECT_FALSE(took_ipc(*both()[1], Route::automatic));
}

TEST_P(Messages, OneSendersMessagesArriveInOrderWhateverTheirSizeOrTag) {
  for (const Communicator* communicator : both()) {
    if (rank() > 1) continue;
    std::vector<Buffer> buffers;
    buffers.reserve(12);
    for (std::size_t i = 0; i < 12; ++i) {
      buffers.push_back(upload(rank() == 0 ? random_bytes(kSizes[2 - i % 3], i) : Bytes(kSizes[2])));
    }
    std::vector<Transfer> transfers;
    transfers.reserve(buffers.size());
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      transfers.push_back(rank() == 0 ? communicator->send_async(buffers[i].span(), 1, i / 2, stream())
                                      : communicator->receive_async(buffers[i].span(), 0, MPI_ANY_TAG, stream()));
    }
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      const TransferReport report = transfers[i].wait();
      if (rank() == 0) continue;
      EXPECT_EQ(fields(report.received[0]), std::tuple(0, i / 2, kSizes[2 - i % 3]));
      EXPECT_TRUE(download(buffers[i].span().subspan(0, report.bytes)) == random_bytes(report.bytes, i));
    }
  }
}

TEST_P(Messages, OneTagKeepsTheOrderOfTheCallsAcrossStreams) {
  if (rank() > 1) return;
  const Stream other(device());
  const Buffer first = upload(random_bytes(100, rank() == 0 ? 1 : 0));
  const Buffer second = upload(random_bytes(100, rank() == 0 ? 2 : 0));
  const auto move = [&](const Buffer& buffer, const Stream& on) {
    return rank() == 0 ? world().send_async(buffer.span(), 1, 0, on) : world().receive_async(buffer.span(), 0, 0, on);
  };
  Gate gate(stream());
  const std::array transfers{move(first, stream()), move(second, other)};
  std::this_thread::sleep_for(rank() == 0 ? 20ms : 60ms);
  gate.open();
  for (const Transfer& transfer : transfers) transfer.wait();
  EXPECT_EQ(download(first.span()), random_bytes(100, 1));
  EXPECT_EQ(download(second.span()), random_bytes(100, 2));
}

TEST_P(Messages, TagsSelectAndAnySourceTellsWhoSent) {
  for (const std::size_t size : kSizes) {
    MPI_Barrier(MPI_COMM_WORLD);
    const Buffer buffer = upload(random_bytes(size, rank()));
    if (rank() != 0) {
      const Transfer passed_over = world().send_async(ConstSpan(), 0, 1, stream());
      world().send_async(buffer.span(), 0, 2, stream()).wait();
      continue;
    }
    for (const int tag : {2, 1}) {
      int sources = 0;
      for (int i = 1; i < world().size(); ++i) {
        const ReceivedMessage got =
            world().receive_async(buffer.span(), MPI_ANY_SOURCE, tag, stream()).wait().received[0];
        sources |= 1 << got.source;
        EXPECT_EQ(got.bytes, tag == 2 ? size : 0);
        EXPECT_TRUE(download(buffer.span().subspan(0, got.bytes)) == random_bytes(got.bytes, got.source));
      }
      EXPECT_EQ(sources, (1 << world().size()) - 2);
    }
  }
}

TEST_P(Messages, AnySourceWaitsForASenderThatIsReadyNotOneThatIsQueued) {
  const Buffer buffer = upload(Bytes(kSizes[1]));
  std::vector<Transfer> transfers;
  if (rank() == 1) transfers.push_back(world().receive_async(buffer.span(), 0, 1, stream()));
  if (rank() == 2) std::this_thread::sleep_for(50ms);
  if (rank() == 1 || rank() == 2) transfers.push_back(world().send_async(buffer.span(), 0, 0, stream()));
  if (rank() == 0) {
    EXPECT_EQ(world().receive_async(buffer.span(), MPI_ANY_SOURCE, 0, stream()).wait().received[0].source, 2);
    transfers.push_back(world().send_async(buffer.span(), 1, 1, stream()));
    EXPECT_EQ(world().receive_async(buffer.span(), MPI_ANY_SOURCE, 0, stream()).wait().received[0].source, 1);
  }
  for (const Transfer& transfer : transfers) transfer.wait();
}

TEST_P(Messages, ProcNullMovesNothing) {
  const Buffer buffer = upload(random_bytes(100));
  EXPECT_EQ(world().send_async(buffer.span(), MPI_PROC_NULL, 0, stream()).wait().bytes, 0);
  EXPECT_EQ(fields(world().receive_async(buffer.span(), MPI_PROC_NULL, 0, stream()).wait().received.at(0)),
            std::tuple(MPI_PROC_NULL, MPI_ANY_TAG, 0));
  EXPECT_EQ(download(buffer.span()), random_bytes(100));
}

TEST_P(Messages, ARankMaySendToItselfAndThenReceiveOnOneStream) {
  for (const std::size_t size : {std::size_t{0}, kSizes[0], kSizes[1], 35 * kMiB}) {
    const Buffer from = upload(random_bytes(size));
    const Buffer into = upload(Bytes(size));
    const Transfer send = world().send_async(from.span(), rank(), 0, stream());
    const Transfer receive = world().receive_async(into.span(), rank(), 0, stream());
    EXPECT_TRUE(download(into.span()) == random_bytes(size));
    EXPECT_EQ(send.wait().bytes + receive.wait().bytes, 2 * size);
  }
}

TEST_P(Messages, AMessageMayPassTwoGibibytes) {
  if (rank() > 1) return;
  const std::uint64_t size = 2 * kGiB + 5 * kMiB + 3;
  const Buffer buffer(device(), size);
  const std::array<std::uint64_t, 4> marks{0, kGiB + 77, 2 * kGiB - 50, size - 100};
  for (const Communicator* communicator : both()) {
    for (const std::uint64_t mark : marks) {
      const Bytes bytes = rank() == 0 ? random_bytes(100, mark) : Bytes(100);
      stream().copy(buffer.span().subspan(mark, 100), on_host(bytes));
      stream().synchronize();
    }
    const Transfer transfer = rank() == 0 ? communicator->send_async(buffer.span(), 1, 0, stream())
                                          : communicator->receive_async(buffer.span(), 0, 0, stream());
    EXPECT_EQ(transfer.wait().bytes, size);
    for (const std::uint64_t mark : marks) {
      EXPECT_EQ(download(buffer.span().subspan(mark, 100)), random_bytes(100, mark));
    }
  }
}

TEST_P(Messages, TheProgramsOwnTrafficIsUndisturbed) {
  int got = -1;
  MPI_Request wildcard = MPI_REQUEST_NULL;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
  const Buffer from = upload(random_bytes(kSizes[2], rank()));
  const Buffer into(device(), from.size());
  world().exchange_async({{from.span(), next(), 0}}, {{into.span()}}, stream()).wait();
  int arrived = 0;
  MPI_Test(&wildcard, &arrived, MPI_STATUS_IGNORE);
  EXPECT_EQ(arrived, 0);
  MPI_Barrier(MPI_COMM_WORLD);

  const Transfer receive = world().receive_async(into.span(), MPI_ANY_SOURCE, MPI_ANY_TAG, stream());
  const int own = rank();
  MPI_Send(&own, 1, MPI_INT, next(), 0, MPI_COMM_WORLD);
  MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
  EXPECT_EQ(got, previous());
  EXPECT_FALSE(receive.done());
  MPI_Barrier(MPI_COMM_WORLD);
  const Stream on_cpu(Device::open("cpu"));
  world().send_async(ConstSpan(), next(), 0, on_cpu).wait();
  EXPECT_EQ(receive.wait().bytes, 0);
}

TEST_P(Messages, AStreamWaitsForAnMpiRequest) {
  const device::Pinned<int> got(device(), 1);
  got[0] = -1;
  const Buffer buffer(device(), sizeof(int));
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(got.data(), 1, MPI_INT, previous(), 0, MPI_COMM_WORLD, &request);
  const Transfer waited = world().wait_async(request, stream());
  EXPECT_EQ(request, MPI_REQUEST_NULL);
  stream().copy(buffer.span(), got.span());
  std::this_thread::sleep_for(20ms);
  EXPECT_FALSE(waited.done());
  MPI_Barrier(MPI_COMM_WORLD);
  const int own = rank();
  MPI_Send(&own, 1, MPI_INT, next(), 0, MPI_COMM_WORLD);
  EXPECT_EQ(load<int>(download(buffer.span()).data()), previous());
  world().wait_async(request, stream()).wait();
}

TEST_P(Messages, RanksAreThoseOfTheAttachedCommunicator) {
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank(), &reversed);
  const Communicator attached = Communicator::attach(reversed, device());
  MPI_Comm_free(&reversed);
  const int mirror = attached.size() - 1 - rank();
  EXPECT_EQ(attached.rank(), mirror);
  const Buffer from = upload(random_bytes(kSizes[1], rank()));
  const Buffer into(device(), from.size());
  attached.exchange_async({{from.span(), rank(), 0}}, {{into.span(), rank(), 0}}, stream()).wait();
  EXPECT_TRUE(download(into.span()) == random_bytes(kSizes[1], mirror));
}

}  // namespace
}  // namespace headrace::test
