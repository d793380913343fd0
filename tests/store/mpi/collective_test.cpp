#include "headrace/mpi_checkpoint.hpp"
#include "support/state_fixture.hpp"

namespace headrace::test {
namespace {

constexpr std::uint64_t kRows = 100;
constexpr std::uint64_t kColumns = 3001;

class Collective : public StateTest {
 protected:
  Collective() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    std::array<char, 4096> path{};
    (folder_ / "store").native().copy(path.data(), path.size() - 1);
    MPI_Bcast(path.data(), path.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
    shared_.emplace(path.data());
  }
  ~Collective() override { MPI_Barrier(MPI_COMM_WORLD); }

  // This rank's rows of the field.
  ConstArray rows_of(const Bytes& field) {
    const std::uint64_t first = kRows * rank_ / ranks_;
    const std::uint64_t count = kRows * (rank_ + 1) / ranks_ - first;
    const Span data = place(ByteView(field).subspan(first * kColumns * 4, count * kColumns * 4));
    return {"field", DType::float32, {count, kColumns}, data, {}, {first, 0}, {kRows, kColumns}};
  }

  int rank_ = 0;
  int ranks_ = 0;
  TempFolder folder_;
  std::optional<Store> shared_;
};

TEST_P(Collective, SavesRowsAndRestartsOnColumns) {
  const Checkpointer checkpointer(*shared_, device());
  const Bytes field = weights(kRows * kColumns * 4, 4, 1e-5);
  const auto first = save_collectively(MPI_COMM_WORLD, checkpointer, {{rows_of(weights(field.size(), 4))}}, stream());
  const auto second =
      save_collectively(MPI_COMM_WORLD, checkpointer, {{rows_of(field)}, std::to_string(rank_)}, stream(), {"two"});
  EXPECT_EQ(second.snapshot.name, "two");
  EXPECT_EQ(second.snapshot.bytes, field.size());
  EXPECT_LT(second.snapshot.stored_bytes, first.snapshot.stored_bytes * 0.6);

  const Checkpoint checkpoint(*shared_, "latest");
  EXPECT_EQ(checkpoint.values(), "0");
  const std::uint64_t left = rank_ % 2 * 1500;
  const Array half{"field", DType::float32, {kRows, 1501}, place(Bytes(kRows * 1501 * 4)), {}, {0, left}};
  checkpointer.load(checkpoint, {half}, stream());
  const Bytes loaded = download(half.data);
  for (std::uint64_t row = 0; row < kRows; ++row) {
    ASSERT_EQ(std::memcmp(&loaded[row * 1501 * 4], &field[(row * kColumns + left) * 4], 1501 * 4), 0) << "row " << row;
  }
  EXPECT_TRUE(shared_->verify().sound());
}

TEST_P(Collective, OneFailureEndsItOnEveryRank) {
  const Checkpointer checkpointer(*shared_, device());
  const ConstArray good = rows_of(weights(kRows * kColumns * 4, 4));
  const auto failure = [&](const ConstArray& of_rank_one) {
    return failure_of([&] {
      save_collectively(MPI_COMM_WORLD, checkpointer, {{rank_ == 1 ? of_rank_one : good}}, stream(), {"one"});
    });
  };
  ConstArray bad = good;
  bad.shape[0] += 1;
  EXPECT_EQ(failure(bad), rank_ == 1 ? Errc::invalid_argument : Errc::peer_failed);
  bad = good;
  bad.offset[0] -= 1;
  EXPECT_EQ(failure(bad), Errc::invalid_argument);
  EXPECT_TRUE(shared_->list().empty());
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(failure(good), std::nullopt);
  EXPECT_EQ(failure(good), Errc::already_exists);
}

HEADRACE_TEST_ON_EVERY_DEVICE(Collective);

}  // namespace
}  // namespace headrace::test
