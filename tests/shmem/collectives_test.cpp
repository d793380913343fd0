#include <complex>
#include <random>
#include <thread>

#include "base/sizes.hpp"
#include "shmem/arrays.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

TEST_ON_EACH_HEAP(Collectives);

// No barrier lies between the calls, and each PE is late at random. The two arrays are on different heaps by turns.
TEST_P(Collectives, RandomCallsOnRandomTeamsFollowEachOtherWithNoBarrier) {
  constexpr std::size_t kRoom = 6 * kMiB;
  std::mt19937_64 random(3);
  std::minstd_rand own_random(me + 1);
  std::vector<Bytes> sources(pes);
  for (int pe = 0; pe < pes; ++pe) sources[pe] = random_bytes(kRoom, pe);
  for (int round = 0; round < 4; ++round) {
    const int stride = round < 2 ? 1 - 2 * round : 1 + static_cast<int>(random() % 2);
    const int start = stride < 0 ? pes - 1 : round < 2 ? 0 : static_cast<int>(random() % 2) % pes;
    const int size = stride < 0 ? pes : (pes - start - 1) / stride + 1;
    shmem_team_t team = SHMEM_TEAM_INVALID;
    ASSERT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, nullptr, 0, &team), 0);
    const int rank = shmem_team_my_pe(team);
    const auto source_of = [&](int member) { return sources[start + member * stride].data(); };
    Bytes expected(kRoom);
    const Array dest(heap, expected);
    const Array source(kSpaces[round % 3], sources[me]);
    std::mt19937_64 calls(random());
    for (int call = 0; call < 18 && rank >= 0; ++call) {
      const std::size_t count = random_size(kRoom / size / (call % 6 == 4 ? 48 : 1), calls);
      const int root = static_cast<int>(calls() % size);
      std::this_thread::sleep_for(std::chrono::microseconds(own_random() % 300));
      switch (call % 6) {
        case 0:
          shmem_broadcastmem(team, dest.data(), source.data(), count, root);
          std::copy_n(source_of(root), count, expected.data());
          break;
        case 1:
          shmem_fcollectmem(team, dest.data(), source.data(), count);
          for (int from = 0; from < size; ++from) std::copy_n(source_of(from), count, expected.data() + from * count);
          break;
        case 2: {
          const auto share = [&](int member) { return member == root && size > 1 ? 0 : count / (member + 1); };
          shmem_collectmem(team, dest.data(), source.data(), share(rank));
          auto* end = expected.data();
          for (int from = 0; from < size; ++from) end = std::copy_n(source_of(from), share(from), end);
          break;
        }
        case 3:
          shmem_alltoallmem(team, dest.data(), source.data(), count);
          for (int from = 0; from < size; ++from) {
            std::copy_n(source_of(from) + rank * count, count, expected.data() + from * count);
          }
          break;
        case 4:
          shmem_alltoallsmem(team, dest.data(), source.data(), 2, 3, count);
          for (std::size_t i = 0; i < size * count; ++i) {
            expected[2 * i] = source_of(static_cast<int>(i / count))[3 * (rank * count + i % count)];
          }
          break;
        default:
          shmem_uint8_xor_reduce(team, reinterpret_cast<std::uint8_t*>(dest.data()),
                                 reinterpret_cast<std::uint8_t*>(source.data()), count);
          std::fill_n(expected.data(), count, Bytes::value_type{});
          for (std::size_t i = 0; i < size * count; ++i)
            expected[i % count] ^= source_of(static_cast<int>(i / count))[i % count];
      }
      ASSERT_TRUE(dest.holds(expected)) << "round " << round << ", call " << call << ", " << count << " bytes";
    }
    shmem_team_destroy(team);
  }
}

template <class T>
using Reduce = int (*)(shmem_team_t, T*, const T*, size_t);

// Small whole numbers, so that every order gives the same result. The long arrays are reduced in place.
template <class T>
void check_reduction(Space heap, Reduce<T> reduce, T (*combine)(T, T)) {
  const auto number = [](int pe, std::size_t i) {
    return static_cast<T>(static_cast<int>((i + 1) * (pe + 3) % 7) - 2);
  };
  for (const std::size_t count : {std::size_t{5}, 40 * kKiB / sizeof(T) + 1}) {
    std::vector<T> own(count);
    std::vector<T> expected(count);
    for (std::size_t i = 0; i < count; ++i) {
      own[i] = number(shmem_my_pe(), i);
      expected[i] = number(0, i);
      for (int pe = 1; pe < shmem_n_pes(); ++pe) expected[i] = combine(expected[i], number(pe, i));
    }
    const Array source(heap, own);
    const Array dest(heap, own);
    ASSERT_EQ(reduce(SHMEM_TEAM_WORLD, dest.data(), count == 5 ? source.data() : dest.data(), count), 0);
    ASSERT_TRUE(dest.read() == expected) << count << " of " << sizeof(T) << " bytes";
  }
}

TEST_P(Collectives, EachReductionOfEachKindOfNumber) {
  for_types<unsigned char, std::int16_t, unsigned long>([&]<class T>(T) {
    check_reduction<T>(heap, shmem_and_reduce, [](T a, T b) -> T { return a & b; });
    check_reduction<T>(heap, shmem_or_reduce, [](T a, T b) -> T { return a | b; });
    check_reduction<T>(heap, shmem_xor_reduce, [](T a, T b) -> T { return a ^ b; });
  });
  for_types<signed char, unsigned short, int, unsigned long, float, double, long double>([&]<class T>(T) {
    check_reduction<T>(heap, shmem_max_reduce, [](T a, T b) { return std::max(a, b); });
    check_reduction<T>(heap, shmem_min_reduce, [](T a, T b) { return std::min(a, b); });
    check_reduction<T>(heap, shmem_sum_reduce, [](T a, T b) -> T { return a + b; });
    check_reduction<T>(heap, shmem_prod_reduce,
                       [](T a, T b) -> T { return static_cast<T>(a * static_cast<decltype(a + 0L)>(b)); });
  });
}

TEST_P(Collectives, ComplexNumbersMultiplyAsSuch) {
  for_types<float, double>([&]<class Real>(Real) {
    const Array array(heap, std::vector(5000, std::complex<Real>(1, me)));
    std::complex<Real> expected = 1;
    for (int pe = 0; pe < pes; ++pe) expected *= std::complex<Real>(1, pe);
    auto* numbers = reinterpret_cast<decltype(expected.__rep())*>(array.data());
    shmem_prod_reduce(SHMEM_TEAM_WORLD, numbers, numbers, 5000);
    EXPECT_TRUE(array.read() == std::vector(5000, expected));
  });
}

TEST_P(Collectives, ASumThatRoundsHasTheSameBitsOnEveryPe) {
  for (const std::size_t count : {100, 5'000'000}) {
    std::minstd_rand random(me + 1);
    std::vector<float> numbers(count);
    for (float& number : numbers) number = static_cast<float>(random()) / 3;
    const Array array(heap, numbers);
    shmem_sum_reduce(SHMEM_TEAM_WORLD, array.data(), array.data(), count);
    shmem_barrier_all();
    ASSERT_EQ(array.read().back() > numbers.back(), pes > 1);
    shmem_get(numbers.data(), array.data(), count, next);
    ASSERT_TRUE(numbers == array.read());
  }
}

// The even PEs, with the one pSync for every call.
TEST_P(Collectives, ActiveSetsLeaveTheirSyncArrayAsTheyFoundIt) {
  const std::vector<long> untouched(SHMEM_SYNC_SIZE, SHMEM_SYNC_VALUE);
  const Array words(heap, untouched);
  const Array<int> source(heap, {me + 1, me + 11, me + 21, me + 31});
  const Array dest(heap, std::vector<int>(4));
  const int size = (pes + 1) / 2;
  const bool two = size == 2;
  const auto check = [&](const std::vector<int>& expected) {
    shmem_barrier(0, 1, size, words.data());
    EXPECT_EQ(dest.read(), expected);
    dest.write({0, 0, 0, 0});
    shmem_sync(0, 1, size, words.data());
  };
  if (me % 2 == 0 && size <= 2) {
    shmem_broadcast32(dest.data(), source.data(), 1, 0, 0, 1, size, words.data());
    check({me == 0 ? 0 : 1, 0, 0, 0});
    shmem_fcollect64(dest.data(), source.data(), 1, 0, 1, size, words.data());
    check({1, 11, two ? 3 : 0, two ? 13 : 0});
    shmem_collect32(dest.data(), source.data(), me + 1, 0, 1, size, words.data());
    check({1, two ? 3 : 0, two ? 13 : 0, two ? 23 : 0});
    shmem_alltoall32(dest.data(), source.data(), 1, 0, 1, size, words.data());
    check({1 + 5 * me, two ? 3 + 5 * me : 0, 0, 0});
    shmem_alltoalls32(dest.data(), source.data(), 3, 2, 1, 0, 1, size, words.data());
    check({1 + 10 * me, 0, 0, two ? 3 + 10 * me : 0});
    shmem_int_sum_to_all(dest.data(), source.data(), 2, 0, 1, size, nullptr, words.data());
    check({two ? 4 : 1, two ? 24 : 11, 0, 0});
  }
  shmem_barrier_all();
  EXPECT_EQ(words.read(), untouched);
}

TEST_P(Collectives, NoPeLeavesASyncBeforeTheLastHasCome) {
  const Array<int> arrived(heap, {0});
  for (int round = 1; round <= 2 * pes; ++round) {
    if (round % pes == me) std::this_thread::sleep_for(std::chrono::milliseconds(3));
    shmem_atomic_fetch_inc(arrived.data(), 0);
    round % 2 == 0 ? shmem_sync_all() : void(shmem_team_sync(SHMEM_TEAM_WORLD));
    ASSERT_GE(shmem_atomic_fetch(arrived.data(), 0), round * pes);
  }
}

}  // namespace
}  // namespace headrace::test
