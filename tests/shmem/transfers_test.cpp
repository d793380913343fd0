#include <bit>
#include <cstring>
#include <numeric>
#include <random>

#include "base/sizes.hpp"
#include "shmem/arrays.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

TEST_ON_EACH_HEAP(Transfers);

// In bytes, but for the count.
struct Move {
  void apply(Bytes& to_memory, const Bytes& from_memory) const {
    for (std::size_t i = 0; i < count; ++i) {
      std::memcpy(&to_memory[to + i * to_stride * element], &from_memory[from + i * from_stride * element], element);
    }
  }

  std::size_t to, from, count, element = 1;
  std::ptrdiff_t to_stride = 1, from_stride = 1;
};

enum class Form { blocking, deferred, signalled, signalled_deferred, on_stream, signalled_on_stream, strided };

constexpr std::size_t kRoom = 6 * kMiB;

// Sizes gather around those at which the protocol changes.
Move random_move(Form form, std::mt19937_64& random) {
  Move move{0, 0, random_size(kRoom - 64, random)};
  if (random() % 2 == 0)
    move.count = std::array<std::size_t, 6>{4, 8, 8, 64 * kKiB, kMiB, 5 * kMiB}[random() % 6] + random() % 3 - 1;
  if (form == Form::strided) {
    move.element = std::size_t{1} << random() % 5;
    move.to_stride = 1 + random() % 3;
    move.from_stride = 1 + random() % 3;
    move.count = std::min<std::size_t>(move.count / 3 / move.element, 100'000);
  }
  const std::size_t alignment = std::max<std::size_t>(move.element, random() % 2 == 0 ? 8 : 1);
  move.to = random() % 32 / alignment * alignment;
  move.from = random() % 32 / alignment * alignment;
  return move;
}

// One that returns with its source free has that overwritten at once.
void put(Form form, const Move& move, void* to, void* from, std::uint64_t* signal, int pe,
         const Machine::Stream& stream) {
  const std::array strided{shmem_iput8, shmem_iput16, shmem_iput32, shmem_iput64, shmem_iput128};
  switch (form) {
    case Form::blocking:
      shmem_putmem(to, from, move.count, pe);
      break;
    case Form::signalled:
      shmem_putmem_signal(to, from, move.count, signal, 1, SHMEM_SIGNAL_ADD, pe);
      break;
    case Form::strided:
      strided[std::countr_zero(move.element)](to, from, move.to_stride, move.from_stride, move.count, pe);
      break;
    case Form::deferred:
      return shmem_putmem_nbi(to, from, move.count, pe);
    case Form::signalled_deferred:
      return shmem_putmem_signal_nbi(to, from, move.count, signal, 1, SHMEM_SIGNAL_SET, pe);
    case Form::on_stream:
      return shmemx_putmem_on_stream(to, from, move.count, pe, stream.get());
    case Form::signalled_on_stream:
      return shmemx_putmem_signal_on_stream(to, from, move.count, signal, 1, SHMEM_SIGNAL_ADD, pe, stream.get());
  }
  if (move.count > 0)
    machine().copy(static_cast<char*>(from) + (move.count - 1) * move.from_stride * move.element, "?", 1);
}

TEST_P(Transfers, RandomPutsFromEveryKindOfMemoryChangeWhatTheyNameAndNothingElse) {
  std::mt19937_64 random(1);
  const Machine::Stream stream = machine().make_stream();
  const Bytes own = random_bytes(kRoom, me);
  const Bytes theirs = random_bytes(kRoom, previous);
  for (const Space local : kSpaces) {
    Bytes expected(kRoom);
    const Array target(heap, expected);
    const Array source(local, own);
    const Array<std::uint64_t> signal(kSpaces[random() % 3], {0});
    for (int trial = 0; trial < 21; ++trial) {
      const auto form = static_cast<Form>(trial % 7);
      const Move move = random_move(form, random);
      SCOPED_TRACE(testing::Message() << local << ", trial " << trial << ", " << move.count << " of " << move.element);
      put(form, move, target.data() + move.to, source.data() + move.from, signal.data(), next, stream);
      if (form == Form::signalled || form == Form::signalled_deferred || form == Form::signalled_on_stream) {
        ASSERT_EQ(shmem_signal_wait_until(signal.data(), SHMEM_CMP_NE, 0), 1U);
        signal.write({0});
      } else {
        machine().finish(stream);
        shmem_barrier_all();
      }
      move.apply(expected, theirs);
      ASSERT_TRUE(target.holds(expected));
      machine().finish(stream);
      shmem_barrier_all();
      source.write(own);
    }
  }
}

TEST_P(Transfers, RandomGetsIntoEveryKindOfMemoryChangeWhatTheyNameAndNothingElse) {
  std::mt19937_64 random(2);
  const Machine::Stream stream = machine().make_stream();
  const std::array strided{shmem_iget8, shmem_iget16, shmem_iget32, shmem_iget64, shmem_iget128};
  const Array source(heap, random_bytes(kRoom, me));
  const Bytes theirs = random_bytes(kRoom, next);
  for (const Space local : kSpaces) {
    Bytes expected(kRoom);
    const Array target(local, expected);
    for (int trial = 0; trial < 16; ++trial) {
      const Form form = std::array{Form::blocking, Form::deferred, Form::on_stream, Form::strided}[trial % 4];
      const Move move = random_move(form, random);
      void* to = target.data() + move.to;
      const void* from = source.data() + move.from;
      if (form == Form::blocking) {
        shmem_getmem(to, from, move.count, next);
      } else if (form == Form::deferred) {
        shmem_getmem_nbi(to, from, move.count, next);
        shmem_quiet();
      } else if (form == Form::on_stream) {
        shmemx_getmem_on_stream(to, from, move.count, next, stream.get());
        machine().finish(stream);
      } else {
        strided[std::countr_zero(move.element)](to, from, move.to_stride, move.from_stride, move.count, next);
      }
      move.apply(expected, theirs);
      ASSERT_TRUE(target.holds(expected))
          << local << ", trial " << trial << ", " << move.count << " of " << move.element;
    }
  }
}

TEST_P(Transfers, EachTypeMovesItsOwnWidth) {
  const Array<std::uint64_t> signal(heap, {0});
  for_types<char, short, unsigned, long, float, double, long double>([&]<class T>(T) {
    const Array array(heap, std::vector<T>(12));
    T* at = array.data();
    const std::array<T, 3> values{1, 2, 3};
    shmem_p(at, T{9}, next);
    shmem_put(at + 1, values.data(), 2, next);
    shmem_put_nbi(SHMEM_CTX_DEFAULT, at + 3, values.data() + 2, 1, next);
    shmem_put_signal(at + 4, values.data(), 1, signal.data(), 1, SHMEM_SIGNAL_ADD, next);
    shmem_put_signal_nbi(at + 5, values.data() + 1, 1, signal.data(), 2, SHMEM_SIGNAL_ADD, next);
    shmem_iput(at + 7, values.data(), 3, 2, 2, next);
    shmem_barrier_all();
    ASSERT_TRUE(array.read() == (std::vector<T>{9, 1, 2, 3, 1, 2, 0, 1, 0, 0, 3, 0}));
    std::array<T, 8> got{shmem_g(at, next)};
    shmem_get(&got[1], at + 2, 2, next);
    shmem_get_nbi(&got[3], at + 5, 1, next);
    shmem_iget(&got[4], at + 7, 2, 3, 2, next);
    shmem_quiet();
    ASSERT_TRUE(got == (std::array<T, 8>{9, 2, 3, 2, 1, 0, 3, 0}));
  });
  EXPECT_EQ(shmem_signal_fetch(signal.data()), 7U * 3);
}

TEST_P(Transfers, AFenceOrdersALargePutBeforeASmallOneToEitherHeap) {
  const Array data(heap, Bytes(3 * kMiB));
  for (const Space space : {Space::host_heap, Space::device_heap}) {
    const Array<int> flag(space, {0});
    for (int round = 1; round <= 4; ++round) {
      const Array source(round % 2 == 0 ? Space::device : Space::pinned, random_bytes(3 * kMiB, round));
      shmem_putmem_nbi(data.data(), source.data(), 3 * kMiB, next);
      shmem_fence();
      shmem_p(flag.data(), round, next);
      shmem_wait_until(flag.data(), SHMEM_CMP_EQ, round);
      ASSERT_TRUE(data.holds(source.read()));
    }
  }
}

TEST_P(Transfers, MoreSmallPutsThanTheNetworkKeepsOpenAllArrive) {
  std::vector<short> values(3000);
  const Array array(heap, values);
  std::iota(values.begin(), values.end(), 1);
  for (std::size_t i = 0; i < values.size(); ++i) shmem_put_nbi(array.data() + i, &values[i], 1, next);
  shmem_barrier_all();
  EXPECT_EQ(array.read(), values);
}

TEST_P(Transfers, APointerReachesExactlyTheNeighbours) {
  const Array<int> array(heap, {me + 100});
  for (int pe = 0; pe < pes; ++pe) {
    EXPECT_EQ(shmem_addr_accessible(array.data(), pe), 1);
    const void* pointer = shmem_ptr(array.data(), pe);
    ASSERT_EQ(pointer != nullptr, shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED) >= 0);
    if (pointer == nullptr) continue;
    int seen = 0;
    machine().copy(&seen, pointer, sizeof seen);
    EXPECT_EQ(seen, pe + 100);
  }
  EXPECT_EQ(shmem_ptr(array.data(), me), array.data());
  EXPECT_EQ(shmem_ptr(array.data(), pes), nullptr);
  EXPECT_EQ(shmem_addr_accessible(&me, next), 0);
}

}  // namespace
}  // namespace headrace::test
