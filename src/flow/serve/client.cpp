#include "flow/serve/client.hpp"

#include "flow/serve/request.hpp"

namespace headrace::flow {
namespace {

Message describe_failure(const Error& error) { return {Verb::failure, pack(error.code(), std::string(error.what()))}; }

class Client {
 public:
  Client(const Connection& connection, const std::shared_ptr<LocalRuntime>& runtime)
      : connection_(connection), runtime_(runtime) {}

  // Nothing here waits for the client while it has the engine's turn.
  void answer(const Message& message) {
    if (message.verb == Verb::cancel) return;
    if (message.verb == Verb::forget) {
      for (const std::uint64_t number : unpack<std::vector<std::uint64_t>>(message.body)) kept_.erase(number);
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
    if (message.verb == Verb::hello) return pack(runtime_->traits());
    if (message.verb == Verb::plan || message.verb == Verb::run) return run(message);
    if (message.verb != Verb::trim)
      fail(Errc::invalid_argument, "the request is malformed: it asks for nothing that a server does");
    runtime_->trim();
    return {};
  }

  Bytes run(const Message& message) {
    const Request request = read_request(message, runtime_, kept_);
    const RunOptions options{request.scheduler, [&](const Progress& progress) { report(progress); }};
    const Report report = message.verb == Verb::run ? runtime_->run(request.arrays, request.sinks, options)
                                                    : runtime_->plan(request.arrays, request.sinks, options);
    std::vector<NewlyKept> made;
    for (std::uint32_t index = 0; index < request.nodes.size(); ++index) {
      const auto* const keep = request.nodes[index]->as<Keep>();
      if (keep != nullptr && keep->kept && kept_.emplace(keep->kept->number, request.nodes[index]).second) {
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
  KeptByNumber kept_;
};

}  // namespace

void serve_client(const Connection& connection, const std::shared_ptr<LocalRuntime>& runtime) noexcept {
  try {
    for (Client client(connection, runtime);;) client.answer(connection.receive());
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
