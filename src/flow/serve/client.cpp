#include "flow/serve/client.hpp"

#include <sys/uio.h>

#include "flow/serve/request.hpp"

namespace headrace::flow {
namespace {

Message describe_failure(const Error& error) { return {Verb::failure, pack(error.code(), std::string(error.what()))}; }

// Whether it may not copy that process's memory by its id. Nothing lies at the address that it tries.
bool is_barred_from(pid_t process) {
  std::byte byte{};
  const iovec here{&byte, 1};
  const iovec there{nullptr, 1};
  return ::process_vm_readv(process, &here, 1, &there, 1, 0) < 0 && errno == EPERM;
}

class Client {
 public:
  Client(const Connection& connection, const std::shared_ptr<LocalRuntime>& runtime, std::uint64_t client_space)
      : connection_(connection), runtime_(runtime), holdings_(client_space) {}

  // Nothing here waits for the client while it has the engine's turn.
  void answer(const Message& message) {
    if (message.verb == Verb::cancel) return;
    if (message.verb == Verb::forget) {
      for (const std::uint64_t number : unpack<std::vector<std::uint64_t>>(message.body)) holdings_.forget(number);
      return;
    }
    Message reply{Verb::result};
    try {
      reply.body = carry_out(message);
    } catch (...) {
      reply = describe_failure(current_error());
    }
    connection_.send(reply);
  }

 private:
  Bytes carry_out(const Message& message) {
    if (message.verb == Verb::hello) return pack(runtime_->traits(), is_barred_from(message.sender));
    if (message.verb == Verb::plan || message.verb == Verb::run) return run(message);
    if (message.verb != Verb::trim)
      fail(Errc::invalid_argument, "the request is malformed: it asks for nothing that a server does");
    runtime_->trim();
    return {};
  }

  Bytes run(const Message& message) {
    const Request request = read_request(message, runtime_, holdings_);
    holdings_.check_room(request.nodes);
    const RunOptions options{request.scheduler, [&](const Progress& progress) { report(progress); }};
    const Report report = message.verb == Verb::run ? runtime_->run(request.arrays, request.sinks, options)
                                                    : runtime_->plan(request.arrays, request.sinks, options);
    std::vector<NewlyKept> made;
    for (std::uint32_t index = 0; index < request.nodes.size(); ++index) {
      const auto* const keep = request.nodes[index]->as<Keep>();
      if (keep != nullptr && keep->kept && holdings_.add(request.nodes[index])) {
        made.push_back({index, keep->kept->number});
      }
    }
    return pack(report, made);
  }

  void report(const Progress& progress) const {
    if (connection_.has_news(0)) fail(Errc::peer_failed, "the server is stopping, or the client has stopped the run");
    if (connection_.has_room())
      connection_.send({Verb::progress, pack(std::string(progress.stage), progress.done_bytes, progress.total_bytes)});
  }

  const Connection& connection_;
  const std::shared_ptr<LocalRuntime>& runtime_;
  Holdings holdings_;
};

}  // namespace

void serve_client(const Connection& connection, const std::shared_ptr<LocalRuntime>& runtime,
                  std::uint64_t client_space) noexcept {
  try {
    for (Client client(connection, runtime, client_space);;) client.answer(connection.receive());
  } catch (...) {
    const Error error = current_error();
    if (error.code() != Errc::peer_failed) refuse_client(connection, error);
  }
  connection.shut_down();
  runtime->trim_spill();
}

void refuse_client(const Connection& connection, const Error& why) noexcept {
  try {
    if (connection.has_room()) connection.send(describe_failure(why));
  } catch (const Error&) {
    // It has gone already.
  }
}

}  // namespace headrace::flow
