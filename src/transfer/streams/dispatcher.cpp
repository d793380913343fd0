#include "transfer/streams/dispatcher.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "transfer/streams/receipt.hpp"

namespace headrace::transfer {
namespace {

constexpr std::size_t kMostLanes = 4096;
constexpr std::size_t kCounterBytes = sizeof(Counters);
constexpr std::size_t kSignalsPerBlock = 256;
constexpr std::uint64_t kLeastAllowance = kMiB;

Reach reach_of(const ConstPitchedSpan& span, const device::Backend& backend) {
  if (has_gaps(span)) return Reach::pitched;
  return span.extent().memory() == Memory::host || backend.shares_host_memory() ? Reach::shared : Reach::copy;
}

// Whether the stream has passed a command, or never will.
bool has_passed(const Event& passed, Port& port) {
  try {
    return passed.done();
  } catch (const std::exception&) {
    port.fail(current_error());
    return true;
  }
}

void check_span(const Request& request, const device::Backend& backend) {
  const ConstSpan extent = request.span.extent();
  if (extent.empty()) return;
  if (extent.data() == nullptr || (extent.memory() == Memory::device && !backend.may_hold(extent))) {
    fail(Errc::invalid_argument, "{} {} bytes at {}: they do not lie within one allocation of {}",
         to_string(request.operation), extent.size(), static_cast<const void*>(extent.data()),
         extent.memory() == Memory::device ? backend.name() : "the host");
  }
}

}  // namespace

// Keeps a lane from being taken for idle while a call is on its way to it.
class Dispatcher::Caller {
 public:
  Caller(Dispatcher& dispatcher, const Stream& stream) : dispatcher_(dispatcher) {
    const std::lock_guard lock(dispatcher_.mutex_);
    dispatcher_.take_back_ended();
    lane_ = &dispatcher_.lane_of(stream);
    ++lane_->callers;
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() {
    const std::lock_guard lock(dispatcher_.mutex_);
    --lane_->callers;
  }

  [[nodiscard]] Lane& lane() const { return *lane_; }

 private:
  Dispatcher& dispatcher_;
  Lane* lane_;
};

Dispatcher& Dispatcher::of(const Device& device) {
  device::Extensions& extensions = device.extensions();
  const std::lock_guard lock(extensions.mutex);
  if (!extensions.transfers) extensions.transfers = std::make_shared<Dispatcher>(device);
  return *static_cast<Dispatcher*>(extensions.transfers.get());
}

Dispatcher& Dispatcher::of(const Stream& stream) {
  // First, because most calls would spoil the capture.
  if (stream.queue().capturing()) fail(Errc::unsupported, "a transfer cannot be captured into a CUDA graph");
  return of(stream.device());
}

Dispatcher::Dispatcher(const Device& device)
    : counters_(device, device.backend().shares_host_memory() ? 0 : kMostLanes * kCounterBytes),
      crew_(device.backend().workers().size()),
      device_tuner_(std::make_shared<Tuner>(fmt::format("{}, {} threads", device.backend().model(), crew_.threads()))),
      host_tuner_(std::make_shared<Tuner>(fmt::format("host memory, {} threads", crew_.threads()))) {
  if (device.backend().kind() == device::Kind::cuda) load_cuda_copier(device);
}

Dispatcher::~Dispatcher() {
  poll_until([&] {
    take_back_ended();
    return lanes_.empty();
  });
}

void Dispatcher::spread_failure() {
  const std::lock_guard lock(mutex_);
  for (const auto& [identity, lane] : lanes_) {
    for (const Pending& pending : lane->pending) has_passed(pending.passed, *pending.port);
  }
}

void Dispatcher::take_back_ended() {
  for (auto each = lanes_.begin(); each != lanes_.end();) {
    Lane& lane = *each->second;
    for (; !lane.pending.empty(); lane.pending.pop_front()) {
      const Pending& oldest = lane.pending.front();
      if (!has_passed(oldest.passed, *oldest.port) || !*oldest.port->retired()) break;
      idle_signals_.push_back(oldest.signals);
    }
    if (!lane.pending.empty() || lane.callers != 0) {
      ++each;
      continue;
    }
    lane.staging = {};
    idle_lanes_.push_back(std::move(each->second));
    each = lanes_.erase(each);
  }
}

Dispatcher::Lane& Dispatcher::lane_of(const Stream& stream) {
  const std::uint64_t identity = stream.queue().identity();
  if (const auto found = lanes_.find(identity); found != lanes_.end()) return *found->second;
  if (idle_lanes_.empty()) {
    if (lanes_.size() == kMostLanes) {
      fail(Errc::unsupported, "queue a transfer: {} streams already have some pending", kMostLanes);
    }
    auto lane = std::make_unique<Lane>();
    lane->ring = {stream.device(), 1};
    lane->ring[0].zeros = {};
    if (counters_.size() != 0) lane->counters = counters_.span().subspan(lanes_.size() * kCounterBytes, kCounterBytes);
    idle_lanes_.push_back(std::move(lane));
  }
  Lane& lane = *(lanes_[identity] = std::move(idle_lanes_.back()));
  idle_lanes_.pop_back();
  return lane;
}

std::vector<Plan> Dispatcher::plan(const Device& device, const Lane& lane, const std::vector<Request>& requests,
                                   const TransferOptions& options, std::shared_ptr<Tuner>& timer) {
  // Rings shrink as more streams have one, so that together they stay near a quarter of the pinned budget.
  std::uint64_t spare = device.backend().pinned_limit() / 4;
  for (const auto& [identity, other] : lanes_) {
    if (other.get() != &lane) spare -= std::min<std::uint64_t>(spare, other->staging.size());
  }
  const std::uint64_t allowance = std::max({spare / 4, lane.staging.size(), kLeastAllowance});

  std::vector<Plan> plans;
  for (const Request& request : requests) {
    const Need need{request.operation,           request.span.size(), reach_of(request.span, device.backend()),
                    request.direct_io,           request.ipc,         requests.size() == 1,
                    allowance / requests.size(), crew_.threads()};
    timer = need.reach == Reach::shared ? host_tuner_ : device_tuner_;
    plans.push_back(make_plan(need, options, *timer));
  }
  return plans;
}

Signals* Dispatcher::take_signals(const Device& device) {
  if (idle_signals_.empty()) {
    const device::Pinned<Signals>& block = signal_blocks_.emplace_back(device, kSignalsPerBlock);
    for (std::size_t i = 0; i < block.size(); ++i) idle_signals_.push_back(&block[i]);
  }
  Signals* const signals = idle_signals_.back();
  idle_signals_.pop_back();
  return signals;
}

Transfer Dispatcher::submit(const Stream& stream, const std::vector<Request>& requests, const TransferOptions& options,
                            const std::function<void(std::shared_ptr<Port>)>& start) {
  const TraceScope trace("queue a transfer");
  const Device& device = stream.device();

  const TransferOptions resolved = resolve(options);
  std::vector<ConstPitchedSpan> spans;
  for (const Request& request : requests) {
    check_span(request, device.backend());
    spans.push_back(request.span);
  }

  const Caller caller(*this, stream);
  Lane& lane = caller.lane();
  const std::lock_guard queueing(lane.queueing);
  if (!lane.counters_cleared && !lane.counters.empty()) {
    stream.copy(lane.counters, {&lane.ring[0].zeros, kCounterBytes, Memory::host});
    lane.counters_cleared = true;
  }
  std::unique_lock lock(mutex_);
  std::shared_ptr<Tuner> timer;
  std::vector<Plan> plans = plan(device, lane, requests, resolved, timer);
  if (const std::uint64_t bytes = staging_bytes(plans); bytes > lane.staging.size()) {
    // Few sizes, so that the pool soon has one of each.
    lane.staging = {device, bytes > 64 * kMiB ? bytes : std::bit_ceil(bytes)};
  }
  Pending pending{nullptr, {}, take_signals(device), lane.staging};
  const auto previous_retired = lane.pending.empty() ? nullptr : lane.pending.back().port->retired();
  lock.unlock();

  const Lease lease{&lane,           lane.ring.data(),       reinterpret_cast<Counters*>(lane.counters.data()),
                    pending.signals, pending.staging.data(), previous_retired};
  auto verdict = std::make_shared<Verdict>();
  const auto port = pending.port = std::make_shared<StreamPort>(spans, std::move(plans), timer, lease,
                                                                device.backend().shares_host_memory(), verdict);
  start(port);
  std::optional<Error> unqueued;
  try {
    port->queue_on(stream);
    pending.passed = stream.record();
  } catch (const std::exception&) {
    unqueued = current_error();
    port->fail(*unqueued);
    device::settle(stream);
    lane.counters_cleared = false;
  }
  Transfer transfer(std::make_shared<Receipt>(Receipt{device, pending.passed, std::move(verdict), unqueued}));
  lock.lock();
  lane.pending.push_back(std::move(pending));
  return transfer;
}

Transfer Dispatcher::submit_file(const Stream& stream, const Request& request, const TransferOptions& options,
                                 std::shared_ptr<FileEnd> file) {
  return submit(stream, {request}, options,
                [&](const std::shared_ptr<Port>& port) { crew_.submit(port->queue(), port, std::move(file)); });
}

}  // namespace headrace::transfer
