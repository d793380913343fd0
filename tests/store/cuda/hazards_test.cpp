#include "support/cuda/hazards.hpp"

#include <future>

#include "support/state_fixture.hpp"

namespace headrace::test {
namespace {

class PendingSaves : public StateTest {};
INSTANTIATE_TEST_SUITE_P(, PendingSaves, testing::Values("cuda"),
                         [](const auto& parameter) { return parameter.param; });

// Each hazard waits for all of the GPU's work. It would never return if any of that waited for the save, which cannot
// go on before it has.
TEST_P(PendingSaves, HoldUpNoCallOfTheProgram) {
  cudaStream_t native = nullptr;
  ASSERT_EQ(cudaStreamCreate(&native), cudaSuccess);
  const Stream own = Stream::from_cuda(device(), native);
  const Model model = model_at(0, 4 * kMiB);
  const State state = state_of(model);
  for (const CheckpointerOptions& options : {CheckpointerOptions{}, {.device_memory = 0}}) {
    for (const Hazard& hazard : prepare_hazards()) {
      SCOPED_TRACE(hazard.name);
      std::promise<void> struck;
      const auto disk = std::make_shared<MemoryDisk>();
      const auto wait = [done = struck.get_future().share()](const MemoryDisk::Operation& operation) {
        if (operation.name == "append") done.wait();
      };
      store_on(disk).init();
      const Checkpointer checkpointer(store_on(disk->handle(wait)), device(), options);
      const PendingSave pending = checkpointer.save_async(state, own, {"one"});
      hazard.strike(native);
      EXPECT_FALSE(pending.done());
      struck.set_value();
      pending.wait();
      EXPECT_TRUE(load("one", disk) == model);
    }
  }
  EXPECT_EQ(cudaStreamDestroy(native), cudaSuccess);
}

}  // namespace
}  // namespace headrace::test
