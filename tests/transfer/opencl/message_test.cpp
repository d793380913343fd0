#include <thread>

#include "base/environment.hpp"
#include "transfer/opencl/opencl_test.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

// On three ranks.
class ClMessage : public OpenClTest {
 protected:
  static int next() { return (rank() + 1) % 3; }
  static int previous() { return (rank() + 2) % 3; }

  // Blocking, unless they are given room for an event.
  cl_int send(cl_mem buffer, std::size_t size, int to, int tag, cl_event* event = nullptr,
              MPI_Comm on = MPI_COMM_WORLD) {
    return clEnqueueSendBuffer(queue_, buffer, event == nullptr, 0, size, to, tag, on, 0, nullptr, event);
  }
  cl_int receive(cl_mem buffer, std::size_t size, int from, int tag, cl_event* event = nullptr,
                 MPI_Comm on = MPI_COMM_WORLD) {
    return clEnqueueRecvBuffer(queue_, buffer, event == nullptr, 0, size, from, tag, on, 0, nullptr, event);
  }
};
HEADRACE_TEST_ON_EVERY_ROUTE_AND_QUEUE(ClMessage);

TEST_P(ClMessage, ArrivesAtItsOffsetAndLeavesTheRestAlone) {
  for (const std::size_t size : sizes_around({64 * kKiB, kMiB, 9 * kMiB})) {
    const Bytes message = random_bytes(size, size);
    if (rank() == 0) {
      EXPECT_CL(clEnqueueSendBuffer(queue_, upload(joined({Bytes(5), message})), CL_FALSE, 5, size, 1, 3,
                                    MPI_COMM_WORLD, 0, nullptr, nullptr));
    } else if (rank() == 1) {
      cl_mem buffer = upload(joined({Bytes(9 + size), random_bytes(100)}));
      EXPECT_CL(clEnqueueRecvBuffer(queue_, buffer, CL_FALSE, 9, size + 50, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                                    0, nullptr, nullptr));
      EXPECT_TRUE(download(buffer) == joined({Bytes(9), message, random_bytes(100)})) << size;
    }
    // Out of order, the next would otherwise be free to overtake.
    EXPECT_CL(clFinish(queue_));
  }
}

TEST_P(ClMessage, ARingOfSendrecvsAndKernelsIsQueuedInOneGo) {
  for (const std::size_t size : {std::size_t{1024}, 3 * kMiB}) {
    cl_mem buffer = upload(joined({random_bytes(size, rank()), Bytes(size)}));
    cl_event* last = nullptr;
    for (int step = 0; step < 6; ++step) {
      cl_event* const moved = new_event();
      EXPECT_CL(clEnqueueSendrecvBuffer(queue_, buffer, CL_FALSE, step % 2 * size, size, next(), 0,
                                        (1 - step % 2) * size, size, previous(), 0, MPI_COMM_WORLD,
                                        last != nullptr ? 1 : 0, last, moved));
      last = new_event();
      enqueue_increment(buffer, 2 * size, *moved, last);
    }
    Bytes expected = random_bytes(size, rank());
    for (std::byte& byte : expected) byte = static_cast<std::byte>(std::to_integer<int>(byte) + 6);
    Bytes got = download(buffer);
    got.resize(size);
    EXPECT_TRUE(got == expected);
  }
}

TEST_P(ClMessage, OneTagKeepsTheOrderOfTheCalls) {
  if (rank() > 1) return;
  cl_event late = user_event();
  std::vector<cl_mem> buffers;
  for (std::size_t i = 0; i < 6; ++i) {
    const std::size_t size = kSizes[2 - i % 3];
    buffers.push_back(upload(rank() == 0 ? random_bytes(size, i) : Bytes(size)));
    const auto enqueue = rank() == 0 ? clEnqueueSendBuffer : clEnqueueRecvBuffer;
    EXPECT_CL(enqueue(queue_, buffers[i], CL_FALSE, 0, size, 1 - rank(), 0, MPI_COMM_WORLD, i == 0 ? 1 : 0,
                      i == 0 ? &late : nullptr, nullptr));
  }
  std::this_thread::sleep_for(rank() == 0 ? 10ms : 30ms);
  EXPECT_CL(clSetUserEventStatus(late, CL_COMPLETE));
  for (std::size_t i = 0; i < 6; ++i) EXPECT_TRUE(download(buffers[i]) == random_bytes(kSizes[2 - i % 3], i)) << i;
}

TEST_P(ClMessage, EveryRankMayReceiveFirstOutOfOrderOrOnTwoQueues) {
  cl_command_queue other = overtakes() ? queue_ : make_queue();
  cl_mem into = upload(Bytes(kSizes[2]));
  EXPECT_CL(receive(into, kSizes[2], previous(), 0, new_event()));
  EXPECT_CL(clEnqueueSendBuffer(other, upload(random_bytes(kSizes[2], rank())), CL_TRUE, 0, kSizes[2], next(), 0,
                                MPI_COMM_WORLD, 0, nullptr, nullptr));
  EXPECT_TRUE(download(into) == random_bytes(kSizes[2], previous()));
  if (other != queue_) clReleaseCommandQueue(other);
}

TEST_P(ClMessage, ToItselfAndToNobody) {
  for (const std::size_t size : kSizes) {
    cl_mem into = upload(Bytes(size));
    EXPECT_CL(send(upload(random_bytes(size)), size, 0, 0, nullptr, MPI_COMM_SELF));
    EXPECT_CL(receive(into, size, 0, 0, nullptr, MPI_COMM_SELF));
    EXPECT_CL(send(into, size, MPI_PROC_NULL, 0));
    EXPECT_CL(receive(into, size, MPI_PROC_NULL, 0));
    EXPECT_TRUE(download(into) == random_bytes(size));
  }
}

TEST_P(ClMessage, CommunicatorsOfEveryMakeAreKeptApartAndMayBeFreedEarly) {
  std::array<MPI_Comm, 6> made{};
  const int ranks = 3;
  const int periodic = 1;
  MPI_Request duplicating = MPI_REQUEST_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &made[0]);
  MPI_Comm_idup(MPI_COMM_WORLD, &made[1], &duplicating);
  MPI_Wait(&duplicating, MPI_STATUS_IGNORE);
  MPI_Comm_dup(made[0], &made[2]);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank(), &made[3]);
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &made[4]);
  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank() == 0 ? 0 : 1, 0, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank() == 0 ? 1 : 0, 0, &made[5]);
  MPI_Comm_free(&side);
  // From world rank 2 to world rank 0, as each communicator names them.
  const std::array destinations{0, 0, 0, 2, 0, 0};
  const std::array sources{2, 2, 2, 0, 2, 1};
  std::array<cl_mem, 6> buffers{};
  for (std::size_t i = 0; i < made.size(); ++i) {
    const std::size_t which = rank() == 0 ? made.size() - 1 - i : i;
    buffers[which] = upload(rank() == 2 ? random_bytes(100, which) : Bytes(100));
    if (rank() != 1) {
      EXPECT_CL(rank() == 2 ? send(buffers[which], 100, destinations[which], 0, new_event(), made[which])
                            : receive(buffers[which], 100, sources[which], 0, new_event(), made[which]));
    }
  }
  for (MPI_Comm& communicator : made) MPI_Comm_free(&communicator);
  for (std::size_t i = 0; i < made.size() && rank() == 0; ++i) {
    EXPECT_EQ(download(buffers[i]), random_bytes(100, i)) << i;
  }
}

TEST_P(ClMessage, TheProgramsOwnTrafficIsUndisturbedEvenWithTheSameTag) {
  int got = -1;
  MPI_Request wildcard = MPI_REQUEST_NULL;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
  const std::size_t size = kSizes[2];
  cl_mem buffer = upload(joined({random_bytes(size, rank()), Bytes(size)}));
  EXPECT_CL(clEnqueueSendrecvBuffer(queue_, buffer, CL_FALSE, 0, size, next(), 0, size, size, MPI_ANY_SOURCE,
                                    MPI_ANY_TAG, MPI_COMM_WORLD, 0, nullptr, nullptr));
  const int own = rank();
  MPI_Send(&own, 1, MPI_INT, next(), 0, MPI_COMM_WORLD);
  MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
  EXPECT_EQ(got, previous());
  EXPECT_TRUE(download(buffer) == joined({random_bytes(size, rank()), random_bytes(size, previous())}));
}

TEST_P(ClMessage, AFailureOnEitherSideLeavesNobodyWaitingAndLaterMessagesInStep) {
  if (rank() > 1) return;
  for (const std::size_t size : kSizes) {
    cl_mem buffer = upload(random_bytes(size, rank()));
    cl_event failed = user_event();
    EXPECT_CL(clSetUserEventStatus(failed, -1));
    if (rank() == 0) {
      EXPECT_CL(send(buffer, size, 1, 0));
      EXPECT_EQ(clEnqueueSendBuffer(queue_, buffer, CL_TRUE, 0, size, 1, 0, MPI_COMM_WORLD, 1, &failed, nullptr),
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
      EXPECT_CL(send(upload(Bytes(size)), size, 1, 0));
      EXPECT_CL(send(buffer, size, 1, 0));
    } else {
      EXPECT_EQ(receive(buffer, size - 1, 0, 0), HEADRACE_CL_MESSAGE_TOO_LONG);
      EXPECT_EQ(receive(buffer, size, 0, 0), HEADRACE_CL_PEER_FAILED);
      EXPECT_EQ(clEnqueueRecvBuffer(queue_, buffer, CL_TRUE, 0, size, 0, 0, MPI_COMM_WORLD, 1, &failed, nullptr),
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
      EXPECT_TRUE(download(buffer) == random_bytes(size, 1));
      EXPECT_CL(receive(buffer, size, 0, 0));
      EXPECT_TRUE(download(buffer) == random_bytes(size, 0));
    }
  }
}

TEST_P(ClMessage, BadArgumentsAreRefusedAtTheCall) {
  cl_mem buffer = upload(Bytes(100));
  testing::internal::CaptureStderr();
  EXPECT_EQ(send(buffer, 101, 0, 0), CL_INVALID_VALUE);
  EXPECT_EQ(send(buffer, 1, 3, 0), CL_INVALID_VALUE);
  EXPECT_EQ(receive(buffer, 1, 0, -5), CL_INVALID_VALUE);
  EXPECT_EQ(receive(buffer, 1, 0, 0, nullptr, MPI_COMM_NULL), CL_INVALID_VALUE);
  EXPECT_EQ(
      clEnqueueSendrecvBuffer(queue_, buffer, CL_TRUE, 0, 50, 0, 0, 49, 10, 0, 0, MPI_COMM_WORLD, 0, nullptr, nullptr),
      CL_MEM_COPY_OVERLAP);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("has ranks 0 to 2"), std::string::npos);
}

class ClSingleThreaded : public OpenClTest {};
INSTANTIATE_TEST_SUITE_P(, ClSingleThreaded, testing::Values(std::tuple<std::string, bool>("automatic", true)));

TEST_P(ClSingleThreaded, MessagesAreRefused) {
  if (!environment("HEADRACE_TEST_SINGLE_THREADED_MPI")) GTEST_SKIP() << "MPI allows threads";
  cl_mem buffer = upload(Bytes(1));
  EXPECT_EQ(clEnqueueSendBuffer(queue_, buffer, CL_TRUE, 0, 1, 0, 0, MPI_COMM_WORLD, 0, nullptr, nullptr),
            CL_INVALID_OPERATION);
  MPI_Request request = MPI_REQUEST_NULL;
  cl_int error = CL_SUCCESS;
  EXPECT_EQ(clCreateEventFromMPIRequest(context_, &request, &error), nullptr);
  EXPECT_EQ(error, CL_INVALID_OPERATION);
}

}  // namespace
}  // namespace headrace::test
