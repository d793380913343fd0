#include "transfer/opencl/host_messages.hpp"

#include <future>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "transfer/opencl/host_port.hpp"
#include "transfer/opencl/world.hpp"

namespace headrace::transfer::opencl {
namespace {

// What a generalized request keeps.
struct Pending {
  MPI_Request request = MPI_REQUEST_NULL;
  Outcome outcome;
  std::shared_ptr<std::atomic<bool>> cancel;
  std::atomic<bool> taken_over = false;
};

// Those that MPI has not freed. Never destroyed, since the channel's thread may outlive main.
struct Registry {
  static Registry& get() {
    static auto& registry = *new Registry;
    return registry;
  }

  std::mutex mutex;
  std::map<MPI_Request, std::shared_ptr<Pending>> pending;
};

int describe(const Outcome& outcome, MPI_Status* status) {
  const bool cancelled = outcome.failure && outcome.failure->code() == Errc::cancelled;
  const int error = !outcome.failure || cancelled                       ? MPI_SUCCESS
                    : outcome.failure->code() == Errc::message_too_long ? MPI_ERR_TRUNCATE
                                                                        : MPI_ERR_OTHER;
  if (status == MPI_STATUS_IGNORE) return error;
  const ReceivedMessage message = outcome.report.received.empty() ? ReceivedMessage{} : outcome.report.received[0];
  status->MPI_SOURCE = message.source;
  status->MPI_TAG = message.tag;
  status->MPI_ERROR = error;
  MPI_Status_set_elements_x(status, MPI_BYTE, static_cast<MPI_Count>(message.bytes));
  MPI_Status_set_cancelled(status, cancelled ? 1 : 0);
  return error;
}

// MPI's error classes cannot carry the cause, so where they say nothing it goes to standard error.
void explain(const std::optional<Error>& failure) {
  if (failure && failure->code() != Errc::cancelled && failure->code() != Errc::message_too_long) {
    warn_of_unseen(*failure);
  }
}

int raise(MPI_Comm communicator, int error) {
  if (error != MPI_SUCCESS) {
    MPI_Comm_call_errhandler(communicator == MPI_COMM_NULL ? MPI_COMM_WORLD : communicator, error);
  }
  return error;
}

Errand make_errand(const std::vector<HostMessage>& messages, MPI_Comm communicator,
                   std::function<void(const Outcome&)> on_end) {
  Errand errand;
  std::vector<HostPort::Part> parts;
  for (const HostMessage& message : messages) {
    if (message.count < 0 || (message.buffer == nullptr && message.count != 0)) {
      fail(Errc::invalid_argument, "{} {} bytes at {}", to_string(message.operation), message.count, message.buffer);
    }
    errand.addresses.push_back(address_in(communicator, message.operation, message.rank, message.tag));
    auto* const bytes = static_cast<std::byte*>(const_cast<void*>(message.buffer));
    parts.push_back({message.operation, {bytes, static_cast<std::size_t>(message.count)}});
  }
  errand.port = std::make_shared<HostPort>(std::move(parts), std::move(on_end));
  return errand;
}

int refuse(MPI_Comm communicator) {
  const Error error = current_error();
  explain(error);
  return raise(communicator, error.code() == Errc::invalid_argument ? MPI_ERR_ARG : MPI_ERR_OTHER);
}

}  // namespace

int start_message(const HostMessage& message, MPI_Comm communicator, MPI_Request* request) try {
  const auto pending = std::make_shared<Pending>();
  Errand errand = make_errand({message}, communicator, [pending](const Outcome& outcome) {
    if (!pending->taken_over) explain(outcome.failure);
    pending->outcome = outcome;
    MPI_Grequest_complete(pending->request);
  });
  // MPI may always decline to cancel a send.
  if (message.operation == Operation::receive) errand.cancel = pending->cancel = std::make_shared<std::atomic<bool>>();

  const auto query = [](void* kept, MPI_Status* status) {
    const Pending& asked = *static_cast<Pending*>(kept);
    return describe(asked.taken_over ? Outcome() : asked.outcome, status);
  };
  const auto free = [](void* kept) {
    const std::lock_guard lock(Registry::get().mutex);
    Registry::get().pending.erase(MPI_Request{static_cast<Pending*>(kept)->request});
    return MPI_SUCCESS;
  };
  const auto cancel = [](void* kept, int /*complete*/) {
    if (const auto& flag = static_cast<Pending*>(kept)->cancel) *flag = true;
    return MPI_SUCCESS;
  };
  MPI_Grequest_start(query, free, cancel, pending.get(), &pending->request);
  *request = pending->request;
  {
    const std::lock_guard lock(Registry::get().mutex);
    Registry::get().pending[*request] = pending;
  }
  world_channel().submit(std::move(errand));
  return MPI_SUCCESS;
} catch (const std::exception&) {
  return refuse(communicator);
}

std::shared_ptr<const Outcome> take_over_failure(MPI_Request request) {
  const std::lock_guard lock(Registry::get().mutex);
  const auto found = Registry::get().pending.find(request);
  if (found == Registry::get().pending.end()) return nullptr;
  found->second->taken_over = true;
  return {found->second, &found->second->outcome};
}

int refuse_datatype(const char* call, MPI_Comm communicator) {
  explain(Error(Errc::unsupported, fmt::format("{} does not take MPI_CL_MEM; use MPI_Isend or MPI_Irecv", call)));
  return raise(communicator, MPI_ERR_TYPE);
}

int move_messages(const std::vector<HostMessage>& messages, MPI_Comm communicator, MPI_Status* status) try {
  const auto promise = std::make_shared<std::promise<Outcome>>();
  std::future<Outcome> ended = promise->get_future();
  Errand errand =
      make_errand(messages, communicator, [promise](const Outcome& outcome) { promise->set_value(outcome); });
  world_channel().submit(std::move(errand));
  const Outcome outcome = ended.get();
  explain(outcome.failure);
  return raise(communicator, describe(outcome, status));
} catch (const std::exception&) {
  return refuse(communicator);
}

}  // namespace headrace::transfer::opencl
