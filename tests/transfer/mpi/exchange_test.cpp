#include <algorithm>

#include "transfer/mpi/ranks.hpp"

namespace headrace::test {
namespace {

class Exchange : public RanksTest {};
HEADRACE_TEST_ON_EVERY_DEVICE(Exchange);

struct Shape {
  std::size_t skew;
  std::size_t row_bytes;
  std::size_t rows;
  std::size_t pitch;

  [[nodiscard]] std::size_t extent() const { return skew + rows * pitch; }
  [[nodiscard]] PitchedSpan in(Span span) const { return {span.subspan(skew), row_bytes, rows, pitch}; }
  [[nodiscard]] std::size_t place(std::size_t byte) const { return skew + byte / row_bytes * pitch + byte % row_bytes; }
};

// With room for `size` bytes, in units of 1, 4 or 16.
Shape random_shape(std::size_t size, std::mt19937_64& random) {
  const std::size_t unit = std::size_t{1} << 2 * (random() % 3);
  const std::size_t row_bytes = unit * (1 + random_size(3000, random));
  return {unit * (random() % 5), row_bytes, divide_up(size, row_bytes), row_bytes + unit * (random() % 3)};
}

TEST_P(Exchange, RowsOfAnyShapeArriveAsRowsOfAnyOther) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 60; ++trial) {
    const Shape out = random_shape(random_size(trial % 10 == 0 ? 12 * kMiB : kMiB, random), random);
    const Shape in = random_shape(out.rows * out.row_bytes + random() % 100, random);
    const bool from_host = random() % 5 == 0;
    const bool into_host = random() % 5 == 0;
    const Route route = std::array{Route::automatic, Route::automatic, Route::pinned, Route::pipelined}[random() % 4];
    Bytes source = random_bytes(out.extent(), rank());
    Bytes target = random_bytes(in.extent(), 99);
    const Buffer from = upload(source);
    const Buffer into = upload(target);
    const Bytes theirs = random_bytes(out.extent(), previous());
    Bytes expected = target;
    for (std::size_t byte = 0; byte < out.rows * out.row_bytes; ++byte) {
      expected[in.place(byte)] = theirs[out.place(byte)];
    }

    const Span filled = into_host ? on_host(target) : into.span();
    both()[trial % 2]
        ->exchange_async({{out.in(from_host ? on_host(source) : from.span()), next(), trial}},
                         {{in.in(filled), previous(), trial}}, stream(), {route})
        .wait();
    ASSERT_TRUE(download(filled) == expected) << "trial " << trial;
  }
}

// More messages than there are rounds, and more bytes than the arena holds.
TEST_P(Exchange, EveryRankSendsManyMessagesToEveryRankAtOnce) {
  const auto size_of = [](int number) { return number % 12 == 0 ? 5 * kMiB : (number % 4) * 50 * kKiB; };
  for (const Communicator* communicator : both()) {
    std::vector<Buffer> from;
    std::vector<Buffer> into;
    std::vector<Send> sends;
    std::vector<Receive> receives;
    for (int peer = 0; peer < world().size(); ++peer) {
      for (int number = 0; number < 36; ++number) {
        sends.push_back(
            {from.emplace_back(upload(random_bytes(size_of(number), rank() * 100 + number))).span(), peer, number});
        receives.push_back({into.emplace_back(device(), size_of(number)).span(), peer, MPI_ANY_TAG});
      }
    }
    const TransferReport report = communicator->exchange_async(sends, receives, stream()).wait();
    for (int i = 0; i < static_cast<int>(into.size()); ++i) {
      EXPECT_EQ(report.received[i].tag, i % 36);
      EXPECT_TRUE(download(into[i].span()) == random_bytes(size_of(i % 36), i / 36 * 100 + i % 36)) << i;
    }
  }
}

TEST_P(Exchange, ManyStepsAreQueuedWithoutWaiting) {
  for (const Communicator* communicator : both()) {
    for (const std::size_t size : {kSizes[0], kSizes[1]}) {
      const std::array buffers{upload(random_bytes(size, rank())), upload(Bytes(size))};
      const int steps = 100 * world().size() + 1;
      std::vector<Transfer> transfers;
      transfers.reserve(steps);
      for (int step = 0; step < steps; ++step) {
        transfers.push_back(communicator->exchange_async({{buffers[step % 2].span(), next(), 0}},
                                                         {{buffers[1 - step % 2].span(), previous(), 0}}, stream()));
      }
      EXPECT_TRUE(download(buffers[steps % 2].span()) == random_bytes(size, previous()));
      for (const Transfer& transfer : transfers) EXPECT_TRUE(transfer.done());
    }
  }
}

TEST_P(Exchange, SixtyFourStreamsExchangeAtOnce) {
  constexpr int kStreams = 64;
  std::vector<Stream> streams;
  while (streams.size() < kStreams) streams.emplace_back(device());
  for (const Communicator* communicator : both()) {
    std::vector<Buffer> from;
    std::vector<Buffer> into;
    for (int i = 0; i < kStreams; ++i) {
      from.push_back(upload(random_bytes(i % 8 == 0 ? 3 * kMiB : kSizes[i % 2], rank() * 100 + i)));
      into.emplace_back(device(), from[i].size());
    }
    std::vector<Transfer> transfers;
    transfers.reserve(kStreams);
    for (int i = 0; i < kStreams; ++i) {
      transfers.push_back(
          communicator->exchange_async({{from[i].span(), next(), i}}, {{into[i].span(), previous(), i}}, streams[i]));
    }
    for (const Transfer& transfer : transfers) transfer.wait();
    for (int i = 0; i < kStreams; ++i) {
      EXPECT_TRUE(download(into[i].span()) == random_bytes(into[i].size(), previous() * 100 + i)) << i;
    }
  }
}

TEST_P(Exchange, AnEmptyOneIsFineAndRowsMustFitTheirSpan) {
  EXPECT_EQ(world().exchange_async({}, {}, stream()).wait().bytes, 0);
  const Buffer buffer(device(), 100);
  EXPECT_EQ(PitchedSpan(buffer.span(), 10, 4, 30).extent().size(), 100);
  EXPECT_EQ(failure_of([&] { PitchedSpan(buffer.span(), 11, 4, 30); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { PitchedSpan(buffer.span(), 10, 2, 9); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { PitchedSpan(buffer.span(), 1, 3, std::uint64_t{1} << 63); }), Errc::invalid_argument);
}

}  // namespace
}  // namespace headrace::test
