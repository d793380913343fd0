#include "flow/serve/line.hpp"

#include "flow/packing.hpp"

namespace headrace::flow {
namespace {

Connection dial(const std::filesystem::path& path) {
  const SocketAddress address(path);
  if (std::optional<PosixFile> socket = address.connect()) return Connection(std::move(*socket));
  if (errno == ENOENT || errno == ECONNREFUSED) {
    fail(Errc::not_found, "connect to {}: no server listens there; start one with 'headrace serve'", path.string());
  }
  fail_system("connect to", path.string());
}

}  // namespace

Line::Line(const std::filesystem::path& path) : path_(path), connection_(dial(path)) {}

Bytes Line::ask(const Message& request, const Listener& listener, std::exception_ptr& stopped) {
  const std::lock_guard held(talking_);
  Message reply;
  try {
    const bool sent = succeeds_unless(Errc::peer_failed, [&] {
      tell_forgotten(true);
      connection_.send(request);
    });
    // A server that has hung up may have said why.
    if (!sent) hang_up();
    reply = await_reply(listener, stopped);
  } catch (const Error& error) {
    if (error.code() != Errc::peer_failed) throw;
    fail(Errc::peer_failed, "the server at {} has gone, and with it all that was kept; make a new engine", path_);
  }
  if (reply.verb == Verb::result) return std::move(reply.body);
  if (stopped) std::rethrow_exception(stopped);
  Unpacker unpacker(reply.body);
  const auto code = unpacker.next<Errc>();
  throw Error(code, unpacker.next<std::string>());
}

Message Line::await_reply(const Listener& listener, std::exception_ptr& stopped) {
  std::string stage = "waiting";
  Progress progress;
  for (;;) {
    if (connection_.has_news(150)) {
      Message message = connection_.receive();
      if (message.verb != Verb::progress) return message;
      Unpacker(message.body)(stage, progress.done_bytes, progress.total_bytes);
    }
    progress.stage = stage;
    try {
      if (listener && !stopped) listener(progress);
    } catch (...) {
      stopped = std::current_exception();
      connection_.send({Verb::cancel});
    }
  }
}

void Line::forget(std::uint64_t number) noexcept {
  if (::getpid() != process_) return;
  {
    const std::lock_guard lock(mutex_);
    forgotten_.push_back(number);
  }
  flush();
}

void Line::flush() noexcept {
  const std::unique_lock held(talking_, std::try_to_lock);
  if (!held) return;
  try {
    tell_forgotten(false);
  } catch (const Error&) {
    // The next request finds that the server has gone.
  }
}

void Line::tell_forgotten(bool may_wait) {
  constexpr std::size_t kFew = 256;
  while (may_wait || connection_.has_room()) {
    std::vector<std::uint64_t> numbers;
    for (const std::lock_guard lock(mutex_); !forgotten_.empty() && numbers.size() < kFew; forgotten_.pop_back()) {
      numbers.push_back(forgotten_.back());
    }
    if (numbers.empty()) return;
    connection_.send({Verb::forget, pack(numbers)});
  }
}

}  // namespace headrace::flow
