#include "transfer/plan.hpp"

#include <strings.h>

#include <string>

namespace headrace {

std::string_view to_string(Route route) {
  switch (route) {
    case Route::automatic:
      return "automatic";
    case Route::pinned:
      return "pinned";
    case Route::mapped:
      return "mapped";
    case Route::pipelined:
      return "pipelined";
    case Route::ipc:
      return "ipc";
  }
  return "unknown";
}

std::string_view transfer::to_string(Operation operation) {
  switch (operation) {
    case Operation::read:
      return "read";
    case Operation::write:
      return "write";
    case Operation::send:
      return "send";
    case Operation::receive:
      return "receive";
  }
  return "unknown";
}

std::optional<Route> transfer::parse_route(std::string_view name) {
  for (const Route route : {Route::automatic, Route::pinned, Route::mapped, Route::pipelined, Route::ipc}) {
    if (::strcasecmp(std::string(name).c_str(), headrace::to_string(route).data()) == 0) return route;
  }
  return std::nullopt;
}

}  // namespace headrace
