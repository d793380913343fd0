#pragma once

#include <optional>
#include <span>
#include <vector>

#include "flow/lower/job.hpp"
#include "flow/packing.hpp"
#include "flow/runtime.hpp"
#include "flow/serve/connection.hpp"
#include "flow/serve/holdings.hpp"

// A job on its way to a server. No elements travel: the server gets a descriptor for each file, and one for the
// client's memory, and reads and writes those itself. So a client that stalls holds nobody up.
namespace headrace::flow {

struct Request {
  std::vector<NodePtr> nodes;  // As list_nodes gives them.
  std::vector<Array> arrays;
  std::vector<Sink> sinks;
  std::optional<Scheduler> scheduler;
};

// A kept array that a run has made: its place among the request's nodes, and the number that it goes by from now on.
struct NewlyKept {
  std::uint32_t node;
  std::uint64_t number;
};
void transcribe(auto& archive, Like<NewlyKept> auto& it) { archive(it.node, it.number); }

// A kernel's types, without its functions.
void transcribe(auto& archive, Like<detail::NamedKernel> auto& it) {
  archive(it.name, it.map.inputs, it.map.output, it.stencil.inputs, it.stencil.output, it.halo);
}
void transcribe(auto& archive, Like<Runtime::Traits> auto& it) {
  archive(it.devices, it.budgets.device_memory, it.budgets.host_memory, it.budgets.spill_space, it.sizing.device_memory,
          it.sizing.host_memory, it.sizing.tile_size, it.sizing.devices, it.kernels);
}

// Memory is packed. Throws where the job has a function of the client's own.
Message write_request(Verb verb, const Request& request, const std::shared_ptr<const PosixFile>& own_memory);

// Throws Errc::invalid_argument unless it is a job that the operators could have made.
Request read_request(const Message& message, const std::shared_ptr<Runtime>& runtime, Holdings& holdings);

}  // namespace headrace::flow
