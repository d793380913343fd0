#include "headrace/device.hpp"

#include <charconv>

#include "base/error.hpp"
#include "device/backend.hpp"

namespace headrace {

Device Device::open(std::string_view name, const DeviceOptions& options) {
  if (name == "cpu") return Device(device::open_host(options));
  if (name == "cuda") return Device(device::open_cuda(0, options));
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    int index = 0;
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + kPrefix.size(), end, index);
    if (parsed.ec == std::errc{} && parsed.ptr == end && index >= 0) return Device(device::open_cuda(index, options));
  }
  fail(Errc::invalid_argument, "'{}' is not a device; use cpu, cuda or cuda:N", name);
}

Device::Device(std::shared_ptr<device::Backend> backend)
    : backend_(std::move(backend)), extensions_(std::make_shared<device::Extensions>()) {}

const std::string& Device::name() const { return backend_->name(); }

DeviceList list_devices() {
  DeviceList list;
  list.devices.push_back(device::describe_host());
  try {
    for (DeviceInfo& gpu : device::describe_gpus()) list.devices.push_back(std::move(gpu));
  } catch (const Error& error) {
    list.why_no_gpu = error.what();
  }
  return list;
}

Buffer::Buffer(const Device& device, std::uint64_t size)
    : memory_(size == 0 ? nullptr : device.backend().allocate(size)), size_(size) {}

bool Event::done() const { return !marker_ || marker_->done(); }

void Event::wait() const {
  if (marker_) marker_->wait();
}

Stream::Stream(Device device) : device_(std::move(device)), queue_(device_.backend().make_queue()) {}

Stream::Stream(Device device, std::shared_ptr<device::Queue> queue)
    : device_(std::move(device)), queue_(std::move(queue)) {}

Stream Stream::from_cuda(Device device, void* cuda_stream) {
  auto queue = device.backend().adopt_queue(cuda_stream);
  return {std::move(device), std::move(queue)};
}

void Stream::copy(Span to, ConstSpan from) const {
  if (to.size() != from.size()) {
    fail(Errc::invalid_argument, "copy {} bytes into a span of {}: the sizes must be equal", from.size(), to.size());
  }
  if (!to.empty()) queue_->copy(to, from);
}

Event Stream::record() const {
  Event event;
  event.marker_ = queue_->record();
  return event;
}

void Stream::wait(const Event& event) const {
  if (event.marker_) queue_->wait(event.marker_);
}

void Stream::synchronize() const { record().wait(); }

}  // namespace headrace
