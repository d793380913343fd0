#include <algorithm>
#include <exception>
#include <utility>

#include "base/error.hpp"
#include "headrace/mpi.hpp"
#include "transfer/mpi/calls.hpp"
#include "transfer/mpi/channel.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace {

using transfer::Operation;

namespace {

// Pitched spans may interleave, so only those without gaps are checked.
void check_disjoint(const std::vector<transfer::Request>& requests) {
  std::vector<const transfer::Request*> solid;
  for (const transfer::Request& request : requests) {
    if (request.span.size() != 0 && !transfer::has_gaps(request.span)) solid.push_back(&request);
  }
  const auto start_of = [](const auto* request) {
    return reinterpret_cast<std::uintptr_t>(request->span.extent().data());
  };
  std::sort(solid.begin(), solid.end(),
            [&](const auto* left, const auto* right) { return start_of(left) < start_of(right); });
  std::uintptr_t end_of_any = 0;
  std::uintptr_t end_of_received = 0;
  for (const transfer::Request* request : solid) {
    const bool receive = request->operation == Operation::receive;
    if (start_of(request) < (receive ? end_of_any : end_of_received)) {
      fail(Errc::invalid_argument, "exchange: a span that is received into overlaps another");
    }
    end_of_any = std::max(end_of_any, start_of(request) + request->span.size());
    if (receive) end_of_received = end_of_any;
  }
}

}  // namespace

struct Communicator::State {
  State(Device device, std::shared_ptr<transfer::Channel> channel)
      : device(std::move(device)), channel(std::move(channel)) {}
  ~State() { std::uncaught_exceptions() > exceptions ? channel->abandon() : channel->close(); }

  // Whether this rank's side of a message allows IPC.
  [[nodiscard]] bool may_use_ipc(const ConstPitchedSpan& span, const Stream& stream) const {
    return span.size() > transfer::kMostWhole && span.extent().memory() == Memory::device &&
           stream.device().name() == device.name() && !stream.device().backend().shares_host_memory();
  }

  [[nodiscard]] transfer::Dispatcher& dispatcher_of(const Stream& stream) const {
    transfer::Dispatcher& dispatcher = transfer::Dispatcher::of(stream);
    channel->watch(dispatcher);
    return dispatcher;
  }

  Device device;
  std::shared_ptr<transfer::Channel> channel;
  int exceptions = std::uncaught_exceptions();
};

Communicator Communicator::attach(MPI_Comm communicator, const Device& device, const CommunicatorOptions& options) {
  transfer::require_threaded_mpi();
  transfer::require_one_group(communicator, "attach");
  if (options.ipc_bytes != 0 && options.ipc_bytes < kMiB) {
    fail(Errc::invalid_argument, "attach with {} bytes for IPC: give 0, or at least 1 MiB", options.ipc_bytes);
  }
  // Now, while no stream can be waiting for a peer.
  transfer::Dispatcher::of(device);
  return Communicator(
      std::make_unique<State>(device, transfer::Channel::open(communicator, &device, options.ipc_bytes)));
}

Communicator::Communicator(std::unique_ptr<State> state) : state_(std::move(state)) {}
Communicator::Communicator(Communicator&& other) noexcept = default;
Communicator& Communicator::operator=(Communicator&& other) noexcept = default;
Communicator::~Communicator() = default;

const Communicator::State& Communicator::state() const {
  if (!state_) fail(Errc::invalid_argument, "use a communicator that has been moved from");
  return *state_;
}

int Communicator::rank() const { return state().channel->rank(); }

int Communicator::size() const { return state().channel->size(); }

Transfer Communicator::send_async(ConstPitchedSpan from, int destination, int tag, const Stream& stream,
                                  const TransferOptions& options) const {
  return exchange_async({{from, destination, tag}}, {}, stream, options);
}

Transfer Communicator::receive_async(PitchedSpan into, int source, int tag, const Stream& stream,
                                     const TransferOptions& options) const {
  return exchange_async({}, {{into, source, tag}}, stream, options);
}

Transfer Communicator::exchange_async(const std::vector<Send>& sends, const std::vector<Receive>& receives,
                                      const Stream& stream, const TransferOptions& options) const {
  transfer::require_threaded_mpi();
  transfer::Channel& channel = *state().channel;
  std::vector<transfer::Request> requests;
  std::vector<transfer::Address> addresses;
  const auto add = [&](Operation operation, ConstPitchedSpan span, int rank, int tag, bool peer_has_ipc) {
    transfer::check_address(operation, rank, tag, channel.size());
    if (rank == MPI_PROC_NULL) span = {};
    requests.push_back(
        {.operation = operation, .span = span, .ipc = peer_has_ipc && state_->may_use_ipc(span, stream)});
    addresses.push_back({.rank = rank, .tag = tag, .own_rank = channel.rank(), .peer = rank});
  };
  for (const Send& send : sends) {
    add(Operation::send, send.from, send.destination, send.tag, channel.arena().can_send_to(send.destination));
  }
  for (const Receive& receive : receives) {
    add(Operation::receive, receive.into, receive.source, receive.tag,
        channel.arena().can_receive_from(receive.source));
  }
  check_disjoint(requests);
  return state_->dispatcher_of(stream).submit(stream, requests, options, [&](auto port) {
    channel.submit({std::move(port), std::move(addresses)});
  });
}

Transfer Communicator::wait_async(MPI_Request& request, const Stream& stream) const {
  transfer::require_threaded_mpi();
  transfer::Channel& channel = *state().channel;
  return state_->dispatcher_of(stream).submit(stream, {}, {}, [&](auto port) {
    channel.submit({std::move(port), {}, request});
    request = MPI_REQUEST_NULL;
  });
}

}  // namespace headrace
