// Deltas, and what gc, verify and copy owe them.

#include "support/state_fixture.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;
using Disk = std::shared_ptr<MemoryDisk>;

class Deltas : public StateTest {
 protected:
  void save_steps(int count, std::size_t size = 512 * kKiB) {
    for (int step = 0; step < count; ++step) save(model_at(step, size), std::to_string(step));
  }

  void expect_steps(const std::vector<int>& steps, const Disk& disk, std::size_t size = 512 * kKiB) {
    for (const int step : steps)
      EXPECT_TRUE(load(std::to_string(step), disk) == model_at(step, size)) << "step " << step;
    expect_sound(disk);
  }
};

TEST_P(Deltas, RestOnOneBaseUntilTheyStopPaying) {
  const std::uint64_t whole = save(model_at(0), "0").snapshot.stored_bytes;
  EXPECT_LT(whole, 0.69 * 768 * kKiB);
  EXPECT_LT(save(model_at(1), "1").snapshot.stored_bytes, whole * 0.4);
  EXPECT_LT(save(model_at(2), "2").snapshot.stored_bytes, whole * 0.5);
  EXPECT_GT(save(model_at(200), "200").snapshot.stored_bytes, whole * 0.95);
  EXPECT_LT(save(model_at(201), "201").snapshot.stored_bytes, whole * 0.4);
  expect_steps({0, 1, 2, 200, 201}, disk_);

  const SnapshotCosts costs = store().costs();
  EXPECT_LT(costs.at("0").own_bytes, 2000);
  EXPECT_NEAR(costs.at("2").needed_bytes, costs.at("0").needed_bytes + costs.at("2").own_bytes, 2000);
}

TEST_P(Deltas, TakeTheirBasesFromTheCache) {
  std::atomic<int> reads = 0;
  const Store counting = store_on(disk_->handle([&](const MemoryDisk::Operation& operation) {
    reads += operation.name == "read" && operation.path.starts_with("packs") ? 1 : 0;
  }));
  const auto reads_of_third_save = [&](const std::string& series, int first, std::uint64_t budget) {
    const Checkpointer checkpointer(counting, device(), {.cache_memory = budget});
    for (int step = first; step < first + 3; ++step) {
      reads = 0;
      checkpointer.save(state_of({{"a", weights(16 * kMiB, 2, 0.004 * step, first)}}), stream(),
                        {series + std::to_string(step)});
    }
    return reads.load();
  };
  EXPECT_LE(reads_of_third_save("cached/", 0, kGiB) + 12, reads_of_third_save("uncached/", 3, 0));
  EXPECT_TRUE(load("cached/2")["a"] == weights(16 * kMiB, 2, 0.008, 0));
}

TEST_P(Deltas, OnlyWhatChangedCrossesTheLink) {
  Model model = {{"frozen", weights(6400 * kKiB, 2)}, {"trained", weights(64 * kKiB, 2, 0, 1)}};
  save(model, "0");
  model["trained"] = weights(64 * kKiB, 2, 0.01, 1);
  const CheckpointReport report = Checkpointer(store(), device()).save_async(state_of(model), stream(), {"1"}).wait();
  EXPECT_EQ(report.snapshot.new_bytes, 64 * kKiB);
  EXPECT_LT(report.snapshot.stored_bytes, 32 * kKiB);
  EXPECT_LE(report.link_bytes, 72 * kKiB);
  EXPECT_EQ(report.link_bytes == 0, device().backend().shares_host_memory());
}

TEST_P(Deltas, GcFreesABaseThatOnlyDeltasNeed) {
  save_steps(4);
  const std::uint64_t whole = store().snapshot("0").stored_bytes;
  store().forget({"0", "1"});
  const std::uint64_t before = disk_->bytes_in("packs");
  const std::uint64_t foreseen = store().gc({.dry_run = true}).freed_bytes;
  const GcReport report = store().gc();
  EXPECT_EQ(report.freed_bytes, before - disk_->bytes_in("packs"));
  EXPECT_NEAR(foreseen, report.freed_bytes, whole * 0.2);
  // One whole, and one small step from it.
  EXPECT_LT(disk_->bytes_in("packs"), whole * 1.4);
  expect_steps({2, 3}, disk_);

  const auto settled = disk_->files("packs");
  store().gc();
  EXPECT_TRUE(disk_->files("packs") == settled);
  EXPECT_LT(save(model_at(4), "4").snapshot.stored_bytes, whole * 0.4);
  store().keep_last(1);
  store().gc();
  EXPECT_LT(disk_->bytes_in("packs"), whole * 1.01);
  expect_steps({4}, disk_);
}

TEST_P(Deltas, GcLosesNothingWhereverItIsCutShort) {
  constexpr std::size_t kSize = 64 * kKiB;
  save_steps(3, kSize);
  store().forget({"0"});
  std::mutex mutex;
  std::vector<Disk> remains;
  store_on(disk_->handle([&](const MemoryDisk::Operation& operation) {
    const std::lock_guard lock(mutex);
    if (operation.name == "rename" || operation.name == "remove") {
      remains.push_back(disk_->copy(MemoryDisk::Survivors::some, remains.size()));
    }
  })).gc();
  ASSERT_GT(remains.size(), 9);
  for (const Disk& disk : remains) {
    expect_steps({1, 2}, disk, kSize);
    disk->pass_time(1h);
    store_on(disk).gc();
    expect_steps({1, 2}, disk, kSize);
    EXPECT_LE(disk->bytes_in("packs"), disk_->bytes_in("packs") * 1.06);
  }
}

TEST_P(Deltas, SurviveAGcAtEveryStepOfTheirSave) {
  constexpr std::size_t kSize = 64 * kKiB;
  save_steps(2, kSize);
  // One array is reused as a delta, and the other becomes a new delta, both on bases that are being collected.
  Model model = model_at(1, kSize);
  model.begin()->second = model_at(2, kSize).begin()->second;
  const State state = state_of(model);
  for (int moment = 0;; moment += 3) {
    const Disk disk = disk_->copy();
    std::atomic<int> count = 0;
    const auto interrupted = disk->handle([&](const auto& /*operation*/) {
      if (count++ != moment) return;
      store_on(disk).forget({"0", "1"});
      store_on(disk).gc();
    });
    Checkpointer(store_on(interrupted), device()).save(state, stream(), {"2"});
    if (count <= moment) break;
    store_on(disk).gc();
    ASSERT_TRUE(load("2", disk) == model) << "gc at operation " << moment;
    expect_sound(disk);
  }
}

TEST_P(Deltas, ADamagedBaseIsNeverBuiltOnOrReturned) {
  save(model_at(0), "0");
  std::string path;
  Bytes pack;
  for (const auto& [other_path, other] : disk_->files("packs")) {
    if (other.size() > pack.size()) std::tie(path, pack) = std::pair(other_path, other);
  }
  save(model_at(1), "1");
  pack[50'000] ^= std::byte{1};
  disk_->overwrite(path, pack);

  const VerifyReport report = store().verify();
  ASSERT_EQ(report.damaged.size(), 1);
  EXPECT_EQ(report.damaged[0].path, path);
  EXPECT_EQ(report.lost.size(), 2);

  const Model expected = model_at(1);
  std::vector<Array> into;
  for (const auto& [name, bytes] : expected)
    into.push_back({name, DType::bfloat16, {bytes.size() / 2}, place(Bytes(bytes.size()))});
  EXPECT_EQ(failure_of([&] { Checkpointer(store(), device()).load(Checkpoint(store(), "1"), into, stream()); }),
            Errc::damaged);
  Bytes untouched = expected.begin()->second;
  std::fill_n(untouched.begin() + 64 * kKiB, 64 * kKiB, std::byte{0});
  EXPECT_TRUE(download(into[0].data) == untouched);
  EXPECT_TRUE(download(into[1].data) == expected.rbegin()->second);

  save(model_at(2), "2");
  EXPECT_TRUE(load("2") == model_at(2));
}

TEST_P(Deltas, ARunningProcessNoticesADamagedBase) {
  for (const std::uint64_t cache : {CheckpointerOptions().cache_memory, kGiB}) {
    const auto disk = std::make_shared<MemoryDisk>();
    const Checkpointer checkpointer(store_on(disk), device(), {.cache_memory = cache});
    const auto save_step = [&](int step) {
      checkpointer.save(state_of(model_at(step)), stream(), {std::to_string(step)});
    };
    save_step(0);
    const auto bases = disk->files("packs");
    save_step(1);
    for (auto [path, pack] : bases) {
      if (pack.size() > 50'000) pack[50'000] ^= std::byte{1};
      disk->overwrite(path, pack);
    }
    const int first_whole = cache == 0 ? 2 : 5;
    for (int step = 2; step <= first_whole; ++step) save_step(step);
    EXPECT_TRUE(load(std::to_string(first_whole), disk) == model_at(first_whole)) << cache;
  }
}

TEST_P(Deltas, CopyFollowsAGcThatDropsItsBase) {
  save_steps(2);
  store().forget({"0"});
  const auto other = std::make_shared<MemoryDisk>();
  std::once_flag collected;
  store().copy("1", store_on(other->handle([&](const MemoryDisk::Operation& operation) {
                 if (operation.name == "append" && other->status("config"))
                   std::call_once(collected, [&] { store().gc(); });
               })));
  expect_steps({1}, other);
}

TEST_P(Deltas, ALoadFollowsChunksThatGcHasMoved) {
  save_steps(3);
  const Checkpoint checkpoint(store(), "2");
  store().forget({"0", "1"});
  store().gc();
  const Model expected = model_at(2);
  const Bytes& bytes = expected.begin()->second;
  const Array into{expected.begin()->first, DType::bfloat16, {bytes.size() / 2}, place(Bytes(bytes.size()))};
  Checkpointer(store(), device()).load(checkpoint, {into}, stream());
  EXPECT_TRUE(download(into.data) == bytes);
}

TEST_P(Deltas, CopySendsOnlyWhatIsMissing) {
  save_steps(3);
  const auto other = std::make_shared<MemoryDisk>();
  const auto stored = [&](const char* name) { return static_cast<double>(store().snapshot(name).stored_bytes); };
  EXPECT_NEAR(store().copy("1", store_on(other)).stored_bytes, stored("0") + stored("1"), 3000);
  EXPECT_NEAR(store().copy("latest", store_on(other)).stored_bytes, stored("2"), 3000);
  EXPECT_LT(store().copy("0", store_on(other)).stored_bytes, 3000);
  EXPECT_EQ(store().copy("1", store_on(other)).stored_bytes, 0);
  expect_steps({0, 1, 2}, other);

  save(model_at(7), "3");
  save(model_at(8), "3", other);
  EXPECT_EQ(failure_of([&] { store().copy("3", store_on(other)); }), Errc::already_exists);
  store().copy("3", store_on(other), {.replace = true});
  EXPECT_TRUE(load("3", other) == model_at(7));
}

TEST_P(Deltas, RandomHistoriesKeepEverySnapshot) {
  constexpr std::size_t kSize = 64 * kKiB;
  std::mt19937_64 random(1);
  std::map<std::string, int> steps;
  const auto pick = [&] { return std::next(steps.begin(), static_cast<int>(random() % steps.size()))->first; };
  const Checkpointer checkpointer(store(), device());
  // With a save running, gc can only retire, and so leaves several copies behind.
  std::optional<JointSave> running;
  for (int turn = 0; turn < 150; ++turn) {
    const std::uint64_t choice = random() % 10;
    if (choice < 4 || steps.empty()) {
      const int step = static_cast<int>(random() % 5 + random() % 4 / 3 * 100);
      const std::string parent = steps.empty() ? "" : pick();
      checkpointer.save(state_of(model_at(step, kSize)), stream(), {std::to_string(turn), false, parent});
      steps[std::to_string(turn)] = step;
    } else if (choice < 7 || steps.size() > 4) {
      steps.erase(store().forget({pick()})[0]);
    } else if (choice == 7) {
      running ? running.reset() : static_cast<void>(running.emplace(store(), 1));
    }
    if (random() % 2 == 0) continue;
    ASSERT_TRUE(store().gc().damaged.empty());
    for (const auto& [name, step] : steps) ASSERT_TRUE(load(name) == model_at(step, kSize)) << "turn " << turn;
    expect_sound();
  }
}

HEADRACE_TEST_ON_EVERY_DEVICE(Deltas);

}  // namespace
}  // namespace headrace::test
