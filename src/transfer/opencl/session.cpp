#include "transfer/opencl/session.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <string>
#include <vector>

#include "base/threads.hpp"

namespace headrace::transfer::opencl {
namespace {

constexpr std::uint64_t kMostPinnedBytes = 256 * kMiB;
// As many as a node has GPUs, if all are in use.
constexpr std::size_t kMostIdleSessions = 8;
constexpr std::chrono::seconds kLongestIdle(2);

std::string name_of(cl_device_id device) {
  std::size_t size = 0;
  check(clGetDeviceInfo(device, CL_DEVICE_NAME, 0, nullptr, &size), "name a device");
  std::vector<char> name(size + 1);
  check(clGetDeviceInfo(device, CL_DEVICE_NAME, size, name.data(), nullptr), "name a device");
  return name.data();
}

Handle<cl_command_queue> make_queue(cl_context context, cl_device_id device) {
  cl_int status = CL_SUCCESS;
  Handle<cl_command_queue> queue(clCreateCommandQueue(context, device, 0, &status));
  check(status, "create a queue");
  return queue;
}

}  // namespace

std::shared_ptr<Session> Session::of(cl_context context, cl_device_id device) {
  struct Kept {
    cl_device_id device;
    std::shared_ptr<Session> session;
    std::chrono::steady_clock::time_point used;
  };
  // Never destroyed: OpenCL may be gone by then.
  static auto& kept = *new std::vector<Kept>;
  static auto& mutex = *new std::mutex;
  const std::lock_guard lock(mutex);
  const auto now = std::chrono::steady_clock::now();
  for (Kept& each : kept) {
    if (each.device != device || each.session->context() != context) continue;
    each.used = now;
    return each.session;
  }
  // A pending command keeps its own session alive.
  std::erase_if(kept, [&](const Kept& each) { return now - each.used > kLongestIdle; });
  if (kept.size() == kMostIdleSessions) kept.erase(kept.begin());
  return kept.emplace_back(Kept{device, std::make_shared<Session>(context, device), now}).session;
}

Session::Session(cl_context context, cl_device_id device)
    : PinnedPool(name_of(device), kMostPinnedBytes),
      context_(retained(clRetainContext, context)),
      inward_(make_queue(context, device)),
      outward_(make_queue(context, device)),
      reach_((info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0
                 ? Reach::shared
                 : Reach::mappable),
      tuner_(std::make_shared<Tuner>(fmt::format("{} with OpenCL, {} cores", name(), usable_cores()))) {}

std::shared_ptr<std::byte> Session::allocate_staging(std::uint64_t size) {
  try {
    return allocate_pinned(std::bit_ceil(size));
  } catch (const Error&) {
    constexpr std::align_val_t kPage{4 * kKiB};
    return {static_cast<std::byte*>(operator new(size, kPage)),
            [](std::byte* block) { operator delete(block, kPage); }};
  }
}

// OpenCL has no call that pins memory, but implementations do pin a buffer like this one.
std::byte* Session::take_pinned(std::uint64_t size) {
  cl_int status = CL_SUCCESS;
  Handle<cl_mem> buffer(clCreateBuffer(context(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size, nullptr, &status));
  check(status, "pin host memory");
  auto* const memory = static_cast<std::byte*>(clEnqueueMapBuffer(
      inward_.get(), buffer.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, nullptr, nullptr, &status));
  check(status, "pin host memory");
  const std::lock_guard lock(mutex_);
  pinned_buffers_.emplace(memory, std::move(buffer));
  return memory;
}

void Session::give_pinned(std::byte* memory) noexcept {
  const std::lock_guard lock(mutex_);
  const auto buffer = pinned_buffers_.extract(memory);
  clEnqueueUnmapMemObject(inward_.get(), buffer.mapped().get(), memory, 0, nullptr, nullptr);
  clFinish(inward_.get());
}

}  // namespace headrace::transfer::opencl
