#include "flow/plan/own_part.hpp"

namespace headrace::flow {

Draft own_part(Draft all, const TaskGraph& graph, const Machine& machine) {
  std::copy_if(graph.residents.begin(), graph.residents.end(), std::back_inserter(all.residents),
               [&](const Resident& resident) { return resident.rank == machine.rank; });
  if (machine.ranks() == 1) return all;
  const std::size_t first = machine.first_device(machine.rank);
  std::vector<Command> own;
  std::vector<CommandId> renumbered(all.commands.size(), kNone);
  for (CommandId id = 0; id < all.commands.size(); ++id) {
    Command command = all.commands[id];
    for (const std::uint32_t part : {command.value, command.rank, command.peer}) {
      if (command.peer != kNone) all.messages_hash = (all.messages_hash + part + 1) * 0x9e3779b97f4a7c15;
    }
    if (command.rank != machine.rank && command.peer != machine.rank) continue;
    if (command.peer == machine.rank) {
      std::swap(command.peer, command.rank);
      std::swap(command.from, command.to);
    }
    for (Place* place : {&command.from, &command.to}) place->tier -= place->tier >= kFirstDevice ? first : 0;
    if (command.gate != kNone) command.gate = renumbered[command.gate];
    renumbered[id] = own.size();
    own.push_back(command);
  }
  all.commands = std::move(own);
  all.peaks.erase(all.peaks.begin(), all.peaks.begin() + first);
  all.peaks.resize(machine.own_processors().size());
  return all;
}

}  // namespace headrace::flow
