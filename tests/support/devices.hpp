#pragma once

#include <functional>
#include <optional>
#include <string>

#include <gtest/gtest.h>

#include "base/bytes.hpp"
#include "headrace/device.hpp"

namespace headrace::test {

// A host device that behaves as badly as a GPU may: commands start late, new memory holds rubbish, and host code that
// touches device memory faults.
Device open_strict_device(const DeviceOptions& options = {});

// Runs a test on every back end. Without a GPU the CUDA case is a skip, or a failure if HEADRACE_REQUIRE_GPU is set.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  [[nodiscard]] static Device open(const DeviceOptions& options = {});
  [[nodiscard]] const Device& device() const { return stream_->device(); }
  [[nodiscard]] const Stream& stream() const { return *stream_; }

  // The bytes lie `skew` past the start of the buffer and reach its very end, so that reading too far shows.
  [[nodiscard]] Buffer upload(ByteView bytes, std::size_t skew = 0) const;
  [[nodiscard]] Bytes download(ConstSpan span) const;

  // On the plain host device, once for each instruction set that this CPU has. Elsewhere just once.
  static void on_every_dispatch_path(const std::function<void()>& body);

 private:
  std::optional<Stream> stream_;
};

}  // namespace headrace::test

#define HEADRACE_TEST_ON_EVERY_DEVICE(Suite)                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("host", "strict", "cuda"), \
                           [](const auto& parameter) { return parameter.param; })
