#include <thread>

#include "transfer/opencl/opencl_test.hpp"

namespace headrace::test {
namespace {

class ClHostMessage : public OpenClTest {};
HEADRACE_TEST_ON_EVERY_ROUTE_AND_QUEUE(ClHostMessage);

auto fields(const MPI_Status& status) {
  int count = -1;
  MPI_Get_count(&status, MPI_CL_MEM, &count);
  return std::tuple(status.MPI_SOURCE, status.MPI_TAG, static_cast<std::size_t>(count));
}

TEST_P(ClHostMessage, AHostBufferGoesToADeviceAndBack) {
  for (const std::size_t size : {std::size_t{0}, kSizes[0], kSizes[1], kSizes[2]}) {
    const int count = static_cast<int>(size);
    if (rank() == 1) {
      cl_mem buffer = upload(Bytes(size + 1));
      for (int trip = 0; trip < 3; ++trip) {
        EXPECT_CL(clEnqueueRecvBuffer(queue_, buffer, CL_TRUE, 1, size, 0, 4, MPI_COMM_WORLD, 0, nullptr, nullptr));
        EXPECT_CL(clEnqueueSendBuffer(queue_, buffer, CL_TRUE, 1, size, 0, 5, MPI_COMM_WORLD, 0, nullptr, nullptr));
      }
    }
    for (int trip = 0; trip < 3 && rank() == 0; ++trip) {
      const Bytes out = random_bytes(size, trip);
      Bytes back(size + 9);
      std::array<MPI_Status, 2> statuses{};
      std::array<MPI_Request, 2> requests{};
      if (trip == 0) {
        MPI_Send(out.data(), count, MPI_CL_MEM, 1, 4, MPI_COMM_WORLD);
        MPI_Recv(back.data(), count + 9, MPI_CL_MEM, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &statuses[0]);
      } else if (trip == 1) {
        MPI_Irecv(back.data(), count + 9, MPI_CL_MEM, 1, 5, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out.data(), count, MPI_CL_MEM, 1, 4, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests.data(), statuses.data());
      } else {
        MPI_Sendrecv(out.data(), count, MPI_CL_MEM, 1, 4, back.data(), count + 9, MPI_CL_MEM, 1, 5, MPI_COMM_WORLD,
                     &statuses[0]);
      }
      EXPECT_EQ(fields(statuses[0]), std::tuple(1, 5, size));
      EXPECT_TRUE(back == joined({out, Bytes(9)}));
    }
  }
}

TEST_P(ClHostMessage, AQueueWaitsForARequestOfEitherKind) {
  for (MPI_Datatype type : {MPI_CL_MEM, MPI_BYTE}) {
    Bytes host(kSizes[1]);
    const int count = static_cast<int>(host.size());
    cl_mem buffer = upload(host);
    if (rank() == 0) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Irecv(host.data(), count, type, 1, 0, MPI_COMM_WORLD, &request);
      cl_event arrived = *new_event() = clCreateEventFromMPIRequest(context_, &request, nullptr);
      EXPECT_EQ(request, MPI_REQUEST_NULL);
      EXPECT_CL(clEnqueueWriteBuffer(queue_, buffer, CL_FALSE, 0, host.size(), host.data(), 1, &arrived, nullptr));
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      EXPECT_GT(status_of(arrived), CL_COMPLETE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank() == 1) MPI_Send(random_bytes(host.size()).data(), count, type, 0, 0, MPI_COMM_WORLD);
    EXPECT_TRUE(rank() != 0 || download(buffer) == random_bytes(host.size()));
  }
}

TEST_P(ClHostMessage, ARankThatIsNotReceivingHoldsUpOnlyItsOwnMessagesAndKeepsTheirOrder) {
  constexpr int kMessages = 600;
  Bytes host(kSizes[1]);
  const auto count_of = [&](int tag) { return static_cast<int>(tag + 1 < kMessages ? 64 * kKiB : host.size()); };
  if (rank() == 0) {
    std::vector<MPI_Request> requests(kMessages);
    for (int tag = 0; tag < kMessages; ++tag) {
      MPI_Isend(host.data(), count_of(tag), MPI_CL_MEM, 1, tag, MPI_COMM_WORLD, &requests[tag]);
    }
    MPI_Send(host.data(), 1, MPI_CL_MEM, 2, 0, MPI_COMM_WORLD);
    MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
  } else if (rank() == 2) {
    MPI_Recv(host.data(), 1, MPI_CL_MEM, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(nullptr, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int tag = 0; tag < kMessages; ++tag) {
      MPI_Status status;
      MPI_Recv(host.data(), static_cast<int>(host.size()), MPI_CL_MEM, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
      EXPECT_EQ(fields(status), std::tuple(0, tag, count_of(tag)));
    }
  }
}

TEST_P(ClHostMessage, ErrorsAndCancellingAreMpisOwn) {
  MPI_Comm lenient = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &lenient);
  MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
  Bytes host(kSizes[1]);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  int cancelled = 0;
  MPI_Irecv(host.data(), 1, MPI_CL_MEM, MPI_ANY_SOURCE, 0, lenient, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  EXPECT_EQ(cancelled, 1);
  MPI_Barrier(lenient);
  for (int i = 0; i < 2 && rank() == 1; ++i) {
    EXPECT_CL(clEnqueueSendBuffer(queue_, upload(host), CL_TRUE, 0, host.size(), 0, 0, lenient, 0, nullptr, nullptr));
  }
  if (rank() == 0) {
    EXPECT_EQ(MPI_Recv(host.data(), 100, MPI_CL_MEM, 1, 0, lenient, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Irecv(host.data(), 100, MPI_CL_MEM, 1, 0, lenient, &request);
    EXPECT_EQ(outcome_of(*new_event() = clCreateEventFromMPIRequest(context_, &request, nullptr)),
              HEADRACE_CL_MESSAGE_TOO_LONG);
    EXPECT_EQ(MPI_Ssend(host.data(), 1, MPI_CL_MEM, 1, 0, lenient), MPI_ERR_TYPE);
    EXPECT_EQ(MPI_Recv_init(host.data(), 1, MPI_CL_MEM, 1, 0, lenient, &request), MPI_ERR_TYPE);
  }
  MPI_Comm_free(&lenient);
}

}  // namespace
}  // namespace headrace::test
