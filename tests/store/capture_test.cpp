// An asynchronous save holds the values as they were at the call.

#include <future>

#include "base/environment.hpp"
#include "support/state_fixture.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

class Captures : public StateTest {
 protected:
  void overwrite(const State& state, const Model& model) {
    for (const ConstArray& array : state.arrays) {
      stream().copy({const_cast<std::byte*>(array.data.data()), array.data.size(), Memory::device},
                    sources_.at(&model.at(array.name)));
    }
  }

  // So that `overwrite` only queues copies within the device.
  void prepare(const Model& model) {
    for (const auto& [name, bytes] : model) sources_[&bytes] = place(bytes);
  }

 private:
  std::map<const Bytes*, ConstSpan> sources_;
};

TEST_P(Captures, HoldTheValuesAtEveryBudget) {
  const Model before = model_at(0, 3 * kMiB);
  const Model after = model_at(9, 3 * kMiB);
  prepare(before);
  prepare(after);
  const State state = state_of(after);
  const std::uint64_t size = 3 * kMiB + 3 * kMiB / 2 + 10;
  for (const std::uint64_t on_device : {std::uint64_t{0}, std::uint64_t{1000}, kMiB + 1000, kGiB}) {
    for (const std::uint64_t pinned : {std::uint64_t{0}, 2 * kMiB, kGiB}) {
      const std::string name = std::to_string(on_device) + '+' + std::to_string(pinned);
      const Checkpointer checkpointer(store(), device(), {on_device, pinned});
      overwrite(state, before);
      const PendingSave pending = checkpointer.save_async(state, stream(), {name});
      overwrite(state, after);
      const CheckpointReport report = pending.wait();
      EXPECT_TRUE(load(name) == before) << name;
      EXPECT_EQ(report.captured_device_bytes, on_device == kGiB ? size : on_device / kMiB * kMiB) << name;
      EXPECT_EQ(report.captured_host_bytes, std::min(pinned, size - report.captured_device_bytes)) << name;
    }
  }
}

TEST_P(Captures, AreQueuedWithoutWaitingForTheStreamOrForEarlierSaves) {
  const std::vector<Model> models = {model_at(0), model_at(1), model_at(2)};
  for (const Model& model : models) prepare(model);
  const State state = state_of(model_at(3));
  for (const CheckpointerOptions& options : {CheckpointerOptions{}, {kGiB, 0}, {0, kGiB}}) {
    const auto disk = std::make_shared<MemoryDisk>();
    const Checkpointer checkpointer(store_on(disk), device(), options);
    // A kernel's first launch waits for the GPU.
    checkpointer.save_async(state, stream(), {"warm"}).wait();
    std::vector<PendingSave> pending;
    {
      const Gate gate(stream());
      for (const Model& model : models) {
        overwrite(state, model);
        pending.push_back(checkpointer.save_async(state, stream(), {std::to_string(pending.size())}));
      }
      EXPECT_FALSE(pending[0].done());
      EXPECT_FALSE(pending[0].captured().done());
    }
    EXPECT_EQ(pending[2].wait().snapshot.sequence, 4);
    for (std::size_t i = 0; i < models.size(); ++i) EXPECT_TRUE(load(std::to_string(i), disk) == models[i]);
  }
}

TEST_P(Captures, LetTheStreamGoOnWhileTheDiskIsStuck) {
  std::promise<void> unstuck;
  const Store stuck =
      store_on(disk_->handle([wait = unstuck.get_future().share()](const auto& /*operation*/) { wait.wait(); }));
  const Model model = model_at(0);
  Bytes host = weights(100'000, 2);
  State state = state_of(model);
  state.arrays.push_back({"host", DType::bfloat16, {host.size() / 2}, on_host(host)});
  {
    const Checkpointer checkpointer(stuck, device());
    (void)checkpointer.save_async(state, stream(), {"one"});
    std::fill(host.begin(), host.end(), std::byte{0});
    stream().synchronize();
    unstuck.set_value();
  }
  EXPECT_TRUE(load("one")["host"] == weights(100'000, 2));
}

TEST_P(Captures, WorkOnANearlyFullDevice) {
  const Model model = model_at(0, 6 * kMiB);
  const Device full = open({.threads = 3, .memory_bytes = 11 * kMiB});
  const Stream own(full);
  std::list<Buffer> buffers;
  State state;
  for (const auto& [name, bytes] : model) {
    own.copy(buffers.emplace_back(full, bytes.size()).span(), on_host(bytes));
    state.arrays.push_back({name, DType::bfloat16, {bytes.size() / 2}, buffers.back().span()});
  }
  Checkpointer(store(), full, {.host_memory = 0}).save_async(state, own, {"one"}).wait();
  EXPECT_TRUE(load("one") == model);
}

TEST_P(Captures, CanBeTakenAloneAndOverflowToOrdinaryMemory) {
  const Model before = model_at(0, 3 * kMiB);
  const Model after = model_at(9, 3 * kMiB);
  prepare(after);
  for (const CheckpointerOptions& options : {CheckpointerOptions{}, {2 * kMiB, 0}, {0, 2 * kMiB}}) {
    const Checkpointer checkpointer(store(), device(), options);
    const State state = state_of(before);
    const Capture capture = checkpointer.capture(state.arrays, stream());
    overwrite(state, after);
    const Stream other(device());
    other.wait(capture.ready());
    checkpointer.save({capture.arrays()}, other, {"one", true});
    EXPECT_TRUE(load("one") == before);
    stream().synchronize();
  }
}

TEST_P(Captures, AFailureReachesTheCallerOrStandardErrorAndLosesNothing) {
  save(model_at(0), "first");
  std::atomic<bool> full = true;
  const Checkpointer checkpointer(store_on(disk_->handle([&](const MemoryDisk::Operation& operation) {
                                    if (full && operation.name == "append")
                                      throw Error(Errc::no_space, "the disk is full");
                                  })),
                                  device());
  const State state = state_of(model_at(1));
  testing::internal::CaptureStderr();
  const PendingSave pending = checkpointer.save_async(state, stream(), {"second"});
  checkpointer.wait();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "headrace: saving 'second' failed: the disk is full\n");
  EXPECT_EQ(failure_of([&] { pending.wait(); }), Errc::no_space);
  EXPECT_EQ(failure_of([&] { (void)pending.done(); }), Errc::no_space);

  full = false;
  checkpointer.save_async(state, stream(), {"second"}).wait();
  EXPECT_TRUE(load("first") == model_at(0));
  EXPECT_TRUE(load("second") == model_at(1));
  expect_sound();
}

HEADRACE_TEST_ON_EVERY_DEVICE(Captures);

TEST(Exit, FinishesAPendingSave) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // The child runs this test from its start, and must find the same folder.
  const TempFolder own;
  const ScopedVariable folder("HEADRACE_TEST_FOLDER", environment("HEADRACE_TEST_FOLDER").value_or(own.path()));
  const Store store(*environment("HEADRACE_TEST_FOLDER"));
  const auto save_and_exit = [&] {
    const Stream stream(Device::open("cpu"));
    const Checkpointer never_destroyed(store, stream.device());
    const Bytes bytes = random_bytes(32 * kMiB);
    (void)never_destroyed.save_async({{{"a", DType::uint8, {bytes.size()}, on_host(bytes)}}}, stream, {"one"});
    std::filesystem::remove(own.path());
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(save_and_exit(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(store.snapshot("one").bytes, 32 * kMiB);
}

}  // namespace
}  // namespace headrace::test
