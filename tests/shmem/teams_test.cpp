#include <thread>

#include "shmem/arrays.hpp"

namespace headrace::test {
namespace {

TEST(Teams, AGridHasRowsAndColumnsOfWhichTheLastMayBeShort) {
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  for (int width = 1; width <= pes + 1; ++width) {
    const shmem_team_config_t config{3};
    shmem_team_t row = SHMEM_TEAM_INVALID;
    shmem_team_t column = SHMEM_TEAM_INVALID;
    ASSERT_EQ(shmem_team_split_2d(SHMEM_TEAM_WORLD, width, &config, SHMEM_TEAM_NUM_CONTEXTS, &row, nullptr, 0, &column),
              0);
    for (int pe = 0; pe < pes; ++pe) {
      EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, row), pe / width == me / width ? pe % width : -1);
      EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, column), pe % width == me % width ? pe / width : -1);
    }
    shmem_team_config_t found{};
    EXPECT_EQ(shmem_team_get_config(row, SHMEM_TEAM_NUM_CONTEXTS, &found), 0);
    EXPECT_EQ(found.num_contexts, 3);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
  }
}

TEST(Teams, AContextNumbersPesAsItsTeamDoes) {
  const int pes = shmem_n_pes();
  shmem_team_t reversed = SHMEM_TEAM_INVALID;
  shmem_team_t found = SHMEM_TEAM_INVALID;
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  ASSERT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -1, pes, nullptr, 0, &reversed), 0);
  ASSERT_EQ(shmem_team_create_ctx(reversed, SHMEM_CTX_PRIVATE, &context), 0);
  EXPECT_EQ(shmem_ctx_get_team(context, &found), 0);
  EXPECT_EQ(found, reversed);
  const Array<int> number(Space::device_heap, {shmem_my_pe()});
  for (int rank = 0; rank < pes; ++rank) EXPECT_EQ(shmem_g(context, number.data(), rank), pes - 1 - rank);
  shmem_ctx_fence(context);
  shmem_ctx_quiet(context);
  shmem_ctx_destroy(context);
  shmem_team_destroy(reversed);
}

TEST(Teams, ASplitThatCannotBeMadeFailsEverywhereAndLeavesRoom) {
  shmem_team_t team = SHMEM_TEAM_WORLD;
  EXPECT_NE(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes() + 1, nullptr, 0, &team), 0);
  EXPECT_EQ(team, SHMEM_TEAM_INVALID);
  std::vector<shmem_team_t> teams;
  while (shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &team) == 0) teams.push_back(team);
  EXPECT_EQ(teams.size(), 1022U);
  for (shmem_team_t each : teams) shmem_team_destroy(each);
  EXPECT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &team), 0);
  shmem_team_destroy(team);
}

TEST(Teams, ThreadsReduceOnTheirOwnTeamsAtOnce) {
  constexpr std::size_t kCount = 20'000;
  const int pes = shmem_n_pes();
  const Array ones(Space::device_heap, std::vector(kCount, 1));
  const Array sums(Space::device_heap, std::vector(3 * kCount, 0));
  std::array<shmem_team_t, 3> teams{};
  for (shmem_team_t& team : teams) shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, nullptr, 0, &team);
  std::vector<std::thread> threads;
  threads.reserve(teams.size());
  for (std::size_t i = 0; i < teams.size(); ++i) {
    threads.emplace_back([&, i] {
      for (int round = 0; round < 5; ++round) shmem_sum_reduce(teams[i], sums.data() + i * kCount, ones.data(), kCount);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_TRUE(sums.read() == std::vector(3 * kCount, pes));
  for (shmem_team_t team : teams) shmem_team_destroy(team);
}

}  // namespace
}  // namespace headrace::test
