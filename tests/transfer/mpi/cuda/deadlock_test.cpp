#include <thread>

#include "base/environment.hpp"
#include "support/cuda/hazards.hpp"
#include "transfer/mpi/ranks.hpp"

namespace headrace::test {
namespace {

class Deadlock : public RanksTest {};
INSTANTIATE_TEST_SUITE_P(, Deadlock, testing::Values("cuda"), [](const auto& parameter) { return parameter.param; });

// The ranks share one GPU. The late one queues its half only after the other has entered the hazard.
TEST_P(Deadlock, PendingSendsReceivesAndExchangesSurviveEveryHazard) {
  if (rank() > 1) return;
  cudaStream_t native = nullptr;
  ASSERT_EQ(cudaStreamCreate(&native), cudaSuccess);
  const Stream own = Stream::from_cuda(device(), native);
  const int peer = 1 - rank();
  for (const Communicator* communicator : both()) {
    for (const std::size_t size : kSizes) {
      for (const int sender : {0, 1, -1}) {
        for (const Hazard& hazard : prepare_hazards()) {
          SCOPED_TRACE(testing::Message() << hazard.name << " after " << size << " bytes from rank " << sender);
          const Buffer from = upload(random_bytes(size, rank()));
          const Buffer into = upload(Bytes(size));
          MPI_Sendrecv(nullptr, 0, MPI_INT, peer, 0, nullptr, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
          if (rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(20));
          const Transfer transfer =
              communicator->exchange_async({{from.span(), sender == peer ? MPI_PROC_NULL : peer, 0}},
                                           {{into.span(), sender == rank() ? MPI_PROC_NULL : peer, 0}}, own);
          hazard.strike(native);
          transfer.wait();
          EXPECT_TRUE(download(into.span()) == (sender == rank() ? Bytes(size) : random_bytes(size, peer)));
        }
      }
    }
  }
  EXPECT_EQ(cudaStreamDestroy(native), cudaSuccess);
}

// The send is the first of its stream and size, so its call pins memory while the receive holds the other stream.
TEST_P(Deadlock, AReceiveAndThenASendOnAnotherStream) {
  if (environment("CUDA_DEVICE_MAX_CONNECTIONS") == "1") GTEST_SKIP() << "one hardware queue runs them in turn";
  const Stream other(device());
  for (const Communicator* communicator : both()) {
    for (const std::size_t size : kSizes) {
      const Buffer from = upload(random_bytes(size, rank()));
      const Buffer into(device(), size);
      const Transfer receive = communicator->receive_async(into.span(), previous(), 0, stream());
      communicator->send_async(from.span(), next(), 0, other).wait();
      receive.wait();
      EXPECT_TRUE(download(into.span()) == random_bytes(size, previous()));
    }
  }
}

}  // namespace
}  // namespace headrace::test
