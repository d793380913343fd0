#pragma once

#include "flow/run/local_runtime.hpp"
#include "flow/serve/connection.hpp"

namespace headrace::flow {

// Answers one client until it goes or breaks the protocol, and then lets go of what it has kept.
void serve_client(const Connection& connection, const std::shared_ptr<LocalRuntime>& runtime,
                  std::uint64_t client_space) noexcept;
// Never waits.
void refuse_client(const Connection& connection, const Error& why) noexcept;

}  // namespace headrace::flow
