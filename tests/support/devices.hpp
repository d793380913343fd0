#pragma once

#include <functional>
#include <optional>
#include <string>

#include <gtest/gtest.h>

#include "base/bytes.hpp"
#include "device/scratch.hpp"
#include "headrace/device.hpp"
#include "headrace/transfer.hpp"

namespace headrace::test {

// A host device that behaves as badly as a GPU may: commands start late, new memory holds rubbish, and host code that
// touches device memory faults.
Device open_strict_device(const DeviceOptions& options = {});

// Holds a stream until it is opened or destroyed.
class Gate {
 public:
  explicit Gate(const Stream& stream, std::uint32_t closed = 0)
      : stream_(stream), flag_(stream.device(), 1), open_(closed + 2) {
    flag_[0] = closed;
    stream.queue().wait_flag(flag_.data(), closed + 1);
  }
  ~Gate() {
    open();
    device::settle(stream_);
  }
  void open() { device::set_flag(flag_[0], open_); }

 private:
  Stream stream_;
  device::Pinned<std::uint32_t> flag_;
  std::uint32_t open_;
};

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

  // Those that can be asked for on this device's memory.
  [[nodiscard]] std::vector<Route> routes() const;

  // On the plain host device, once for each instruction set that this CPU has. Elsewhere just once.
  static void on_every_dispatch_path(const std::function<void()>& body);

 private:
  std::optional<Stream> stream_;
};

}  // namespace headrace::test

#define HEADRACE_TEST_ON_EVERY_DEVICE(Suite)                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("host", "strict", "cuda"), \
                           [](const auto& parameter) { return parameter.param; })
