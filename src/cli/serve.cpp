#include <chrono>
#include <thread>

#include <fmt/core.h>

#include <headrace/flow_server.hpp>
#include <headrace/text.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace headrace::cli {

Exit serve(const Arguments& arguments, const Execution& execution, Console& console) {
  flow::EngineOptions options = arguments.server.engine;
  for (const std::string& name : arguments.devices)
    options.devices.push_back(Device::open(name, {.threads = execution.threads}));
  if (options.devices.empty() && execution.device) options.devices.push_back(*execution.device);
  if (options.devices.empty() && execution.threads != 0) {
    options.devices.push_back(
        Device::open(list_devices().devices.size() > 1 ? "cuda" : "cpu", {.threads = execution.threads}));
  }
  const std::filesystem::path& socket = arguments.paths.front();
  const flow::Server server(socket, {options, arguments.server.client_space});

  const flow::Budgets& budgets = server.engine().budgets();
  Json json = {{"devices", Json::array()}, {"host_memory", budgets.host_memory}, {"spill_space", budgets.spill_space}};
  set_bytes(json, "socket", socket);
  std::string tiers;
  for (const std::string& name : server.engine().devices()) {
    const std::uint64_t bytes = budgets.device_memory[json["devices"].size()];
    json["devices"].push_back({{"name", name}, {"device_memory", bytes}});
    tiers += fmt::format("{} {}, ", name, format_size(bytes));
  }
  console.summary(printable(fmt::format("serving at {}: {}host {}, spill {}", socket.native(), tiers,
                                        format_size(budgets.host_memory), format_size(budgets.spill_space))));
  console.finish(json);
  try {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) execution.progress({});
  } catch (const Error&) {
    // A signal is how a server is meant to end.
    return Exit::done;
  }
}

}  // namespace headrace::cli
