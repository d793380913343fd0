#include <fstream>

#include <gtest/gtest.h>

#include "base/sizes.hpp"
#include "headrace/internal/calibration.hpp"
#include "store/input/choose_device.hpp"
#include "store/model/costs.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

using model::Forecast;
using model::forecast;
using model::kAllWork;
using model::Work;

class Model : public testing::Test {
 protected:
  static void remember(bool gpu, const store::Costs& costs) { store::remember_costs({Work::gear, gpu, 2}, costs); }

  const TempFolder folder_;
  const ScopedVariable variable_{"HEADRACE_TUNING", folder_ / "tuning"};
};

TEST_F(Model, StagesAddUpOnTheCpuAndOverlapOnAGpu) {
  const store::Costs costs{1, 0.5, 0.25, 4e-9, 3e-9, 2e-9, 1e-9, 5e-10};
  remember(false, costs);
  remember(true, costs);
  const Forecast gpu = forecast(Work::gear, 1'000'000'000, "cuda", 2);
  EXPECT_DOUBLE_EQ(gpu.preprocessing, 4.75);
  EXPECT_DOUBLE_EQ(gpu.copy_in + gpu.kernel + gpu.copy_out + gpu.postprocessing, 6.5);
  EXPECT_DOUBLE_EQ(gpu.total, 1 + 4.75);
  EXPECT_DOUBLE_EQ(forecast(Work::gear, 1'000'000'000, "cpu", 2).total, 1 + 4.75 + 3.5);
  EXPECT_DOUBLE_EQ(forecast(Work::gear, 0, "cuda", 2).total, 1.5);
}

TEST_F(Model, ACalibrationHoldsOnlyForItsOwnWorkDeviceAndThreads) {
  remember(true, {.start_up = 3});
  remember(true, {.start_up = 7});
  EXPECT_EQ(forecast(Work::gear, 1, "cuda", 2).start_up, 7);
  EXPECT_TRUE(forecast(Work::gear, 1, "cuda", 2).calibrated);
  EXPECT_FALSE(forecast(Work::gear, 1, "cuda", 12).calibrated);
  EXPECT_FALSE(forecast(Work::gear, 1, "cpu", 2).calibrated);
  EXPECT_FALSE(forecast(Work::blake3, 1, "cuda", 2).calibrated);
}

TEST_F(Model, AGarbledCalibrationIsNotBelieved) {
  remember(true, {.start_up = 3});
  std::string line;
  std::getline(std::ifstream(folder_ / "tuning-model"), line);
  for (const char* start : {"", "-3", "nan", "3,5", "1e999"}) {
    std::ofstream(folder_ / "tuning-model") << start << line.substr(1) << '\n';
    EXPECT_FALSE(forecast(Work::gear, 1, "cuda", 2).calibrated) << start;
  }
}

TEST_F(Model, AGpuIsPreferredFromWhereItRepaysItsStart) {
  remember(false, {.kernel = 1.1e-9});
  remember(true, {.start_up = 1, .read = 1e-10});
  EXPECT_FALSE(store::gpu_is_faster({Work::gear, 990'000'000}, 2, false));
  EXPECT_TRUE(store::gpu_is_faster({Work::gear, 1'010'000'000}, 2, false));
  EXPECT_TRUE(store::gpu_is_faster({Work::gear, 100'000'000}, 2, true));
  EXPECT_TRUE(store::gpu_is_faster({Work::gear, 100'000'000, 10}, 2, false));
}

TEST_F(Model, TypicalFiguresKeepSmallJobsOnTheCpuAndHugeOnesOffIt) {
  for (const Work work : kAllWork) {
    EXPECT_FALSE(store::gpu_is_faster({work, kMiB}, 2, false)) << to_string(work);
    EXPECT_TRUE(store::gpu_is_faster({work, 1024 * kGiB}, 2, false)) << to_string(work);
  }
}

}  // namespace
}  // namespace headrace::test
