#include <cstdio>
#include <mutex>

#include "base/environment.hpp"
#include "headrace/cl_data_transfer.h"
#include "transfer/files/crew.hpp"
#include "transfer/opencl/host_messages.hpp"
#include "transfer/opencl/host_port.hpp"
#include "transfer/opencl/queue_port.hpp"
#include "transfer/opencl/stdio_end.hpp"
#include "transfer/opencl/world.hpp"

namespace headrace::transfer::opencl {
namespace {

struct Range {
  Operation operation;
  std::size_t offset;
  std::size_t size;
  // For a message.
  int rank = 0;
  int tag = 0;
};

// Never destroyed: its threads may still be waiting for a command's turn when the program exits.
FileCrew& file_crew() {
  static auto& crew = *new FileCrew(usable_cores());
  return crew;
}

bool wants_direct_io() { return environment_switch("HEADRACE_CL_DIRECT_IO").value_or(false); }

void require(bool condition, cl_int status) {
  if (!condition) throw StatusError(status, "");
}

void check_wait_list(const Call& call, cl_context context) {
  require((call.num_events == 0) == (call.wait_list == nullptr), CL_INVALID_EVENT_WAIT_LIST);
  for (cl_uint i = 0; i < call.num_events; ++i) {
    require(call.wait_list[i] != nullptr, CL_INVALID_EVENT_WAIT_LIST);
    require(info<cl_context>(clGetEventInfo, call.wait_list[i], CL_EVENT_CONTEXT) == context, CL_INVALID_CONTEXT);
  }
}

// With the errors that clEnqueueReadBuffer and clEnqueueWriteBuffer give.
std::shared_ptr<Session> check_call(const Call& call, const std::vector<Range>& ranges) {
  require(call.queue != nullptr, CL_INVALID_COMMAND_QUEUE);
  require(call.buffer != nullptr, CL_INVALID_MEM_OBJECT);
  auto* const context = info<cl_context>(clGetCommandQueueInfo, call.queue, CL_QUEUE_CONTEXT);
  require(info<cl_mem_object_type>(clGetMemObjectInfo, call.buffer, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
          CL_INVALID_MEM_OBJECT);
  require(info<cl_context>(clGetMemObjectInfo, call.buffer, CL_MEM_CONTEXT) == context, CL_INVALID_CONTEXT);
  const auto size = info<std::size_t>(clGetMemObjectInfo, call.buffer, CL_MEM_SIZE);
  const auto flags = info<cl_mem_flags>(clGetMemObjectInfo, call.buffer, CL_MEM_FLAGS);
  for (const Range& range : ranges) {
    require(range.offset <= size && range.size <= size - range.offset, CL_INVALID_VALUE);
    const cl_mem_flags other_way = is_inward(range.operation) ? CL_MEM_HOST_READ_ONLY : CL_MEM_HOST_WRITE_ONLY;
    require((flags & (CL_MEM_HOST_NO_ACCESS | other_way)) == 0, CL_INVALID_OPERATION);
  }
  check_wait_list(call, context);
  return Session::of(context, info<cl_device_id>(clGetCommandQueueInfo, call.queue, CL_QUEUE_DEVICE));
}

// An event that is awaited by polling must be on its way.
void flush_wait_list(const Call& call) {
  for (cl_uint i = 0; i < call.num_events; ++i) {
    auto* const queue = info<cl_command_queue>(clGetEventInfo, call.wait_list[i], CL_EVENT_COMMAND_QUEUE);
    if (queue != nullptr && status_of(call.wait_list[i]) == CL_QUEUED) check(clFlush(queue), "flush a queue");
  }
}

cl_int enqueue(const Call& call, const std::vector<Range>& ranges, bool direct_io,
               const std::function<void(std::shared_ptr<Port>)>& start) {
  const std::shared_ptr<Session> session = check_call(call, ranges);
  const TransferOptions options = resolve({});
  std::vector<Plan> plans;
  std::vector<std::size_t> offsets;
  for (const Range& range : ranges) {
    const bool message = is_message(range.operation);
    const Need need{.operation = range.operation,
                    .size = message && range.rank == MPI_PROC_NULL ? 0 : range.size,
                    .reach = session->reach(),
                    .direct_io = direct_io,
                    .alone = ranges.size() == 1,
                    .most_window = message ? 8 * kMiB : 32 * kMiB,
                    .threads = file_crew().threads()};
    plans.push_back(make_plan(need, options, *session->tuner()));
    offsets.push_back(range.offset);
  }
  flush_wait_list(call);

  // Threads that share a queue must reach it and the engine in the same order.
  static std::recursive_mutex order;
  std::unique_lock lock(order);
  auto port = std::make_shared<QueuePort>(call, session, std::move(plans), offsets);
  std::future<cl_int> status = port->completion().status();
  Handle<cl_event> event = retained(clRetainEvent, port->completion().event());
  start(std::move(port));
  lock.unlock();
  if (call.event != nullptr) *call.event = event.release();
  return call.blocking ? status.get() : CL_SUCCESS;
}

// Inside a catch block.
cl_int refusal() {
  try {
    throw;
  } catch (const StatusError& error) {
    return error.status();
  } catch (const std::exception&) {
    // A status cannot say what is wrong with MPI or the environment.
    const Error error = current_error();
    std::fprintf(stderr, "headrace: %s\n", error.what());
    return status_for(error);
  }
}

cl_int enqueue_file(const Call& call, const Range& range, std::FILE* file) try {
  require(file != nullptr, CL_INVALID_VALUE);
  const bool direct_io = wants_direct_io();
  return enqueue(call, {range}, direct_io, [&](std::shared_ptr<Port> port) {
    auto end = std::make_shared<StdioEnd>(file, port->plans()[0], direct_io);
    file_crew().submit(file, std::move(port), std::move(end));
  });
} catch (const std::exception&) {
  return refusal();
}

bool overlap(const Range& send, const Range& receive) {
  if (send.rank == MPI_PROC_NULL || receive.rank == MPI_PROC_NULL || send.size == 0 || receive.size == 0) return false;
  return send.offset < receive.offset ? receive.offset - send.offset < send.size
                                      : send.offset - receive.offset < receive.size;
}

cl_int enqueue_messages(const Call& call, const std::vector<Range>& ranges, MPI_Comm communicator) try {
  std::vector<Address> addresses;
  addresses.reserve(ranges.size());
  for (const Range& range : ranges) {
    addresses.push_back(address_in(communicator, range.operation, range.rank, range.tag));
  }
  if (ranges.size() == 2 && overlap(ranges[0], ranges[1])) {
    check_call(call, ranges);
    return CL_MEM_COPY_OVERLAP;
  }
  return enqueue(call, ranges, false, [&](std::shared_ptr<Port> port) {
    world_channel().submit({std::move(port), std::move(addresses)});
  });
} catch (const std::exception&) {
  return refusal();
}

cl_event event_from(cl_context context, MPI_Request* request) {
  require(context != nullptr, CL_INVALID_CONTEXT);
  require(request != nullptr, CL_INVALID_VALUE);
  Channel& channel = world_channel();
  const auto completion = std::make_shared<Completion>(context, true);
  Handle<cl_event> event = retained(clRetainEvent, completion->event());
  const auto on_end = [completion, own = take_over_failure(*request)](const Outcome& outcome) {
    const std::optional<Error>& failure = own && !outcome.failure ? own->failure : outcome.failure;
    completion->publish(failure, failure ? status_for(*failure) : CL_SUCCESS);
  };
  channel.submit({std::make_shared<HostPort>(std::vector<HostPort::Part>(), on_end), {}, *request});
  *request = MPI_REQUEST_NULL;
  return event.release();
}

}  // namespace
}  // namespace headrace::transfer::opencl

using headrace::transfer::Operation;
using namespace headrace::transfer::opencl;

cl_int clEnqueueWriteBufferFromStdioFile(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                         size_t size, FILE* file, cl_uint num_events, const cl_event* wait_list,
                                         cl_event* event) {
  return enqueue_file({queue, buffer, blocking != 0, num_events, wait_list, event}, {Operation::read, offset, size},
                      file);
}

cl_int clEnqueueReadBufferToStdioFile(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                      size_t size, FILE* file, cl_uint num_events, const cl_event* wait_list,
                                      cl_event* event) {
  return enqueue_file({queue, buffer, blocking != 0, num_events, wait_list, event}, {Operation::write, offset, size},
                      file);
}

cl_int clEnqueueSendBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           int dest, int tag, MPI_Comm comm, cl_uint num_events, const cl_event* wait_list,
                           cl_event* event) {
  return enqueue_messages({queue, buffer, blocking != 0, num_events, wait_list, event},
                          {{Operation::send, offset, size, dest, tag}}, comm);
}

cl_int clEnqueueRecvBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           int source, int tag, MPI_Comm comm, cl_uint num_events, const cl_event* wait_list,
                           cl_event* event) {
  return enqueue_messages({queue, buffer, blocking != 0, num_events, wait_list, event},
                          {{Operation::receive, offset, size, source, tag}}, comm);
}

cl_int clEnqueueSendrecvBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t send_offset,
                               size_t send_size, int dest, int send_tag, size_t recv_offset, size_t recv_size,
                               int source, int recv_tag, MPI_Comm comm, cl_uint num_events, const cl_event* wait_list,
                               cl_event* event) {
  return enqueue_messages({queue, buffer, blocking != 0, num_events, wait_list, event},
                          {{Operation::send, send_offset, send_size, dest, send_tag},
                           {Operation::receive, recv_offset, recv_size, source, recv_tag}},
                          comm);
}

cl_event clCreateEventFromMPIRequest(cl_context context, MPI_Request* request, cl_int* error) {
  cl_event event = nullptr;
  cl_int status = CL_SUCCESS;
  try {
    event = event_from(context, request);
  } catch (const std::exception&) {
    status = refusal();
  }
  if (error != nullptr) *error = status;
  return event;
}

MPI_Datatype headrace_cl_mem_datatype() { return memory_datatype(); }
