#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "headrace/export.hpp"
#include "headrace/flow.hpp"

namespace headrace::flow {

struct ServerOptions {
  EngineOptions engine = {};
  // What one client may keep, the phases of its pairs included. By default half of the largest budget, so that none can
  // leave the others no room.
  std::optional<std::uint64_t> client_space = {};
};

// Lets this user's programs share one engine, through Engine::connect. Their runs take turns in the order in which they
// come. What a client has kept goes when it does.
class HEADRACE_API Server {
 public:
  // Listens from now on, at a Unix socket of mode 0600. One that a dead server has left is replaced.
  explicit Server(const std::filesystem::path& socket, const ServerOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Ends any run and every connection, and removes the socket.
  ~Server();

  [[nodiscard]] const Engine& engine() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace headrace::flow
