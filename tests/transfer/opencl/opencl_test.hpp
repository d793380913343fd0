#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include "base/sizes.hpp"
#include "headrace/cl_data_transfer.h"
#include "support/data.hpp"

namespace headrace::test {

// On the first OpenCL device, which must be a GPU if HEADRACE_REQUIRE_GPU is set. The parameters are the route, and
// whether the queue is in order. The fixture releases what it makes.
class OpenClTest : public testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  static constexpr std::array<std::size_t, 3> kSizes{1000, 300 * kKiB, 9 * kMiB + 1};

  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] static bool in_order() { return std::get<1>(GetParam()); }
  [[nodiscard]] static int rank();

  [[nodiscard]] cl_command_queue make_queue() const;
  // Whether a command really passes one that waits. NVIDIA's out-of-order queues run in order, as OpenCL allows.
  bool overtakes();
  cl_mem upload(ByteView bytes, cl_mem_flags flags = 0);
  // After everything on the queue.
  [[nodiscard]] Bytes download(cl_mem buffer) const;
  // Adds one to every byte.
  void enqueue_increment(cl_mem buffer, std::size_t size, cl_event after, cl_event* event);

  // Room for an event that a call is about to give.
  cl_event* new_event() { return &events_.emplace_back(); }
  cl_event user_event();
  [[nodiscard]] static cl_int status_of(cl_event event);
  // Waits for it first.
  [[nodiscard]] static cl_int outcome_of(cl_event event);

  cl_device_id device_ = nullptr;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;

 private:
  std::optional<ScopedVariable> route_;
  cl_program program_ = nullptr;
  std::vector<cl_mem> buffers_;
  std::deque<cl_event> events_;
};

}  // namespace headrace::test

#define EXPECT_CL(call) EXPECT_EQ(call, CL_SUCCESS)

#define HEADRACE_TEST_ON_EVERY_ROUTE_AND_QUEUE(Suite)                                                            \
  INSTANTIATE_TEST_SUITE_P(                                                                                      \
      , Suite, testing::Combine(testing::Values("automatic", "pinned", "mapped", "pipelined"), testing::Bool()), \
      [](const auto& each) {                                                                                     \
        return std::get<0>(each.param) + (std::get<1>(each.param) ? "_in_order" : "_out_of_order");              \
      })
