// The contract that every back end keeps.

#include <thread>

#include "base/sizes.hpp"
#include "device/host/host.hpp"
#include "device/scratch.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

class DeviceContract : public DeviceTest {};
HEADRACE_TEST_ON_EVERY_DEVICE(DeviceContract);

TEST_P(DeviceContract, CopiesRunInOrderAtAnyOffset) {
  for (const std::size_t size : sizes_around({16, 4096, kMiB})) {
    const Bytes bytes = random_bytes(size, size);
    const Buffer first(device(), size + 3);
    const Buffer second(device(), size + 8);
    stream().copy(first.span().subspan(3), on_host(bytes));
    stream().copy(second.span().subspan(8), first.span().subspan(3));
    EXPECT_EQ(download(second.span().subspan(8)), bytes);
  }
}

TEST_P(DeviceContract, AFlagHoldsTheStreamButNotTheCaller) {
  for (const std::uint32_t closed : {0U, UINT32_MAX}) {
    Gate gate(stream(), closed);
    const Event passed = stream().record();
    std::this_thread::sleep_for(20ms);
    EXPECT_FALSE(passed.done());
    gate.open();
    passed.wait();
    EXPECT_TRUE(passed.done());
  }
}

TEST_P(DeviceContract, AStreamWritesAFlagInItsTurn) {
  const device::Pinned<std::uint32_t> flag(device(), 1);
  flag[0] = 0;
  Gate gate(stream());
  stream().queue().write_flag(flag.data(), 7);
  std::this_thread::sleep_for(20ms);
  EXPECT_FALSE(device::flag_reached(flag[0], 1));
  gate.open();
  stream().synchronize();
  EXPECT_EQ(flag[0], 7);
}

TEST_P(DeviceContract, AnEventOrdersTwoStreams) {
  const Buffer buffer = upload(Bytes(1));
  const device::Pinned<std::byte> values(device(), 2);
  values[0] = std::byte{42};
  values[1] = {};
  const Stream other(device());
  Gate gate(stream());
  stream().copy(buffer.span(), values.span().subspan(0, 1));
  other.wait(stream().record());
  other.copy(values.span().subspan(1), buffer.span());
  std::this_thread::sleep_for(20ms);
  gate.open();
  other.synchronize();
  EXPECT_EQ(values[1], std::byte{42});
}

TEST_P(DeviceContract, TheMemoryBudgetIsHardAndComesBack) {
  const Device small = open({.memory_bytes = kMiB});
  Buffer most(small, kMiB - 10);
  EXPECT_EQ(failure_of([&] { Buffer(small, 11); }), Errc::out_of_memory);
  EXPECT_EQ(failure_of([&] { Buffer(small, UINT64_MAX); }), Errc::out_of_memory);
  most = {};
  EXPECT_EQ(Buffer(small, kMiB).size(), kMiB);
}

TEST_P(DeviceContract, PinnedBlocksAreReusedWithinTheirBudget) {
  const Device small = open({.pinned_bytes = kMiB});
  const std::byte* first = device::Pinned<std::byte>(small, 500 * kKiB).data();
  EXPECT_EQ(device::Pinned<std::byte>(small, 499 * kKiB).data(), first);
  // The idle block makes way.
  const device::Pinned<std::byte> all(small, kMiB);
  EXPECT_EQ(failure_of([&] { device::Pinned<std::byte>(small, 1); }), Errc::out_of_memory);
}

TEST_P(DeviceContract, RefusesRangesThatDoNotFit) {
  const Buffer buffer(device(), 10);
  EXPECT_EQ(failure_of([&] { stream().copy(buffer.span().subspan(0, 4), buffer.span().subspan(5)); }),
            Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { (void)buffer.span().subspan(11); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { (void)buffer.span().subspan(5, UINT64_MAX); }), Errc::invalid_argument);
}

TEST(HostDevice, AFailureSticksAndReachesEveryWaiter) {
  const Stream stream(Device::open("cpu"));
  const Stream other(stream.device());
  bool ran = false;
  device::launch(stream, [](device::HostBackend&) { throw Error(Errc::io, "first"); });
  device::launch(stream, [&](device::HostBackend&) { ran = true; });
  other.wait(stream.record());
  EXPECT_EQ(failure_of([&] { other.synchronize(); }), Errc::io);
  EXPECT_EQ(failure_of([&] { stream.synchronize(); }), Errc::io);
  EXPECT_FALSE(ran);
}

TEST(StrictDeviceDeathTest, HostCodeCannotTouchItsMemory) {
  const Buffer buffer(open_strict_device(), 16);
  EXPECT_DEATH(*reinterpret_cast<volatile char*>(buffer.span().data()) = 1, "");
}

TEST(DeviceNames, AreChecked) {
  EXPECT_EQ(Device::open("cpu").name(), "cpu");
  for (const char* name : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cpu:0"}) {
    EXPECT_EQ(failure_of([&] { Device::open(name); }), Errc::invalid_argument) << name;
  }
  EXPECT_EQ(failure_of([] { Device::open("cuda:999"); }), Errc::no_device);
}

}  // namespace
}  // namespace headrace::test
