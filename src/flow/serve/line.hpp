#pragma once

#include <unistd.h>

#include <exception>
#include <functional>
#include <mutex>

#include "base/threads.hpp"
#include "flow/serve/connection.hpp"
#include "headrace/progress.hpp"

namespace headrace::flow {

// A client's connection. Its kept arrays share it, so that they can say when they go.
class Line {
 public:
  using Listener = std::function<void(const Progress&)>;

  explicit Line(const std::filesystem::path& path);

  // One at a time. Gives the result's body. Once the listener has thrown, the server is asked to stop, but is still
  // waited for, since until then it may write to the caller's memory. If a result comes after all, what was thrown is
  // left in `stopped`.
  Bytes ask(const Message& request, const Listener& listener, std::exception_ptr& stopped);
  [[nodiscard]] pid_t server() const { return connection_.peer(); }
  void hang_up() const { connection_.shut_down(); }

  // From any thread. These never wait: what cannot be told now goes before the next request.
  void forget(std::uint64_t number) noexcept;
  void flush() noexcept;

 private:
  void tell_forgotten(bool may_wait);
  Message await_reply(const Listener& listener, std::exception_ptr& stopped);

  const std::string path_;
  const pid_t process_ = ::getpid();
  const Connection connection_;
  // Not a mutex, since a listener may drop an array on the thread that holds it.
  SpinLock talking_;
  std::mutex mutex_;
  std::vector<std::uint64_t> forgotten_;
};

}  // namespace headrace::flow
