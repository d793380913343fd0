#include <thread>

#include "base/environment.hpp"
#include "base/sizes.hpp"
#include "shmem/arrays.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

TEST_ON_EACH_HEAP(Streams);

// Without an adapter, UCX imitates direct access by copies in the program's context.
bool ucx_may_copy_gpu_memory() { return environment("HEADRACE_SHMEM_DIRECT") == "1"; }

// Each step sends what the step before it received, so nothing may be read early or written late.
TEST_P(Streams, ARingPassesDataAroundWithoutTheHost) {
  const Machine::Stream stream = machine().make_stream();
  for (const std::size_t size : {std::size_t{8}, 100 * kKiB, 5 * kMiB + 1}) {
    constexpr int kSteps = 5;
    const Array held(Space::device, random_bytes(size, me));
    const Array inbox(heap, Bytes(size));
    const Array<std::uint64_t> signal(heap, {0});
    for (int step = 1; step <= kSteps; ++step) {
      shmemx_putmem_signal_on_stream(inbox.data(), held.data(), size, signal.data(), step, SHMEM_SIGNAL_SET, next,
                                     stream.get());
      shmemx_signal_wait_until_on_stream(signal.data(), SHMEM_CMP_GE, step, stream.get());
      shmemx_getmem_on_stream(held.data(), inbox.data(), size, me, stream.get());
      shmemx_barrier_all_on_stream(stream.get());
    }
    machine().finish(stream);
    ASSERT_TRUE(held.holds(random_bytes(size, (me + kSteps * (pes - 1)) % pes))) << size;
  }
}

TEST_P(Streams, ABarrierCompletesTheTypedPutsBeforeIt) {
  const Machine::Stream stream = machine().make_stream();
  const Array<float> own(Space::pinned, {1.F * me, 0.5});
  const Array all(heap, std::vector<float>(2 * pes));
  const Array got(Space::pinned, std::vector<float>(2 * pes));
  std::this_thread::sleep_for(me * 5ms);
  shmemx_float_put_on_stream(all.data() + 2 * me, own.data(), 2, 0, stream.get());
  shmemx_barrier_all_on_stream(stream.get());
  shmemx_float_get_on_stream(got.data(), all.data(), 2 * pes, 0, stream.get());
  machine().finish(stream);
  for (int i = 0; i < 2 * pes; ++i) EXPECT_EQ(got.data()[i], i % 2 == 0 ? i * 0.5 : 0.5);
}

TEST_P(Streams, EachComparisonHoldsTheStreamUntilItIsMetAndHoldsNoOtherCall) {
  const Machine::Stream stream = machine().make_stream();
  if (!stream) GTEST_SKIP() << "without a GPU the call itself waits";
  struct Case {
    int comparison;
    std::uint64_t value, before, after;
  };
  for (const Case& each : {Case{SHMEM_CMP_EQ, 5, 6, 5},
                           {SHMEM_CMP_NE, 0, 0, 4},
                           {SHMEM_CMP_NE, 5, 5, 0},
                           {SHMEM_CMP_GT, 5, 5, 6},
                           {SHMEM_CMP_GE, 5, 4, 5},
                           {SHMEM_CMP_GE, UINT64_MAX, 0, UINT64_MAX},
                           {SHMEM_CMP_LT, 5, 5, 4},
                           {SHMEM_CMP_LE, 5, UINT64_MAX, 5}}) {
    const Array<std::uint64_t> signal(heap, {each.before});
    const Array<long> one(Space::device, {1});
    const Array<long> passed(Space::pinned, {0});
    shmemx_signal_wait_until_on_stream(signal.data(), each.comparison, each.value, stream.get());
    machine().copy_on(stream, passed.data(), one.data(), sizeof(long));
    std::this_thread::sleep_for(10ms);
    ASSERT_EQ(__atomic_load_n(passed.data(), __ATOMIC_ACQUIRE), 0) << each.comparison;
    shmem_barrier_all();
    shmem_atomic_set(signal.data(), each.after, next);
    machine().finish(stream);
    ASSERT_EQ(passed.read()[0], 1);
  }
}

TEST_P(Streams, OneThatWaitsHoldsUpNoOther) {
  const std::array streams{machine().make_stream(), machine().make_stream()};
  if (!streams[0]) GTEST_SKIP() << "without a GPU the call itself waits";
  const Array<std::uint64_t> signal(heap, {0});
  const Array<long> data(heap, {0});
  const Array<long> source(Space::device, {me + 1});
  const Array<long> got(Space::pageable, {0});
  shmemx_signal_wait_until_on_stream(signal.data(), SHMEM_CMP_EQ, 1, streams[0].get());
  shmemx_long_get_on_stream(got.data(), data.data(), 1, me, streams[0].get());
  shmemx_long_put_signal_on_stream(data.data(), source.data(), 1, signal.data(), 1, SHMEM_SIGNAL_ADD, next,
                                   streams[1].get());
  for (const Machine::Stream& stream : streams) machine().finish(stream);
  EXPECT_EQ(got.read()[0], previous + 1);
}

TEST_P(Streams, APutArrivesWhileTheTargetsStreamWaitsForItAndItsThreadHoldsTheGpu) {
  const Machine::Stream stream = machine().make_stream();
  if (!stream || pes == 1 || ucx_may_copy_gpu_memory()) GTEST_SKIP() << "needs a GPU, two PEs and the proxy";
  const Array data(heap, Bytes(2 * kMiB + 1));
  const Array got(Space::device, Bytes(2 * kMiB + 1));
  const Array<std::uint64_t> signal(heap, {0});
  std::uint64_t round = 0;
  for (const int operation : {SHMEM_SIGNAL_SET, SHMEM_SIGNAL_ADD}) {
    for (const auto& hazard : machine().prepare_hazards()) {
      const Bytes contents = random_bytes(2 * kMiB + 1, ++round);
      const Array source(Space::device_heap, contents);
      if (me == 0) {
        std::this_thread::sleep_for(30ms);
        shmem_putmem_signal(data.data(), source.data(), contents.size(), signal.data(),
                            operation == SHMEM_SIGNAL_SET ? round : 1, operation, pes - 1);
      } else if (me == pes - 1) {
        shmemx_signal_wait_until_on_stream(signal.data(), SHMEM_CMP_GE, round, stream.get());
        shmemx_getmem_on_stream(got.data(), data.data(), contents.size(), me, stream.get());
        hazard(stream);
        machine().finish(stream);
        ASSERT_TRUE(got.holds(contents)) << round;
      }
    }
  }
}

TEST_P(Streams, APutArrivesWhileTheTargetRecordsAGraph) {
  const Array data(heap, Bytes(2 * kMiB + 1));
  const Bytes contents = random_bytes(2 * kMiB + 1, 1);
  machine().record_graph([&] {
    shmem_barrier_all();
    shmem_putmem(data.data(), contents.data(), contents.size(), next);
    shmem_barrier_all();
  });
  EXPECT_TRUE(data.holds(contents));
}

TEST_P(Streams, QueuedPutsLeaveWhileEveryPesThreadHoldsItsGpu) {
  const Machine::Stream stream = machine().make_stream();
  if (!stream || ucx_may_copy_gpu_memory()) GTEST_SKIP() << "needs a GPU and the proxy";
  const Array data(heap, Bytes(6 * kMiB));
  const Array<std::uint64_t> signal(heap, {0});
  std::uint64_t round = 0;
  for (const auto& hazard : machine().prepare_hazards()) {
    const Array source(Space::device_heap, random_bytes(6 * kMiB, ++round));
    shmemx_putmem_signal_on_stream(data.data(), source.data(), 6 * kMiB, signal.data(), 1, SHMEM_SIGNAL_ADD, next,
                                   stream.get());
    shmemx_signal_wait_until_on_stream(signal.data(), SHMEM_CMP_GE, round, stream.get());
    hazard(stream);
    machine().finish(stream);
    ASSERT_TRUE(data.holds(source.read())) << round;
  }
}

}  // namespace
}  // namespace headrace::test
