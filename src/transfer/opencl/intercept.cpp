// The MPI calls that headrace-cl stands in front of, through MPI's profiling interface.

#include <mpi.h>

#include "transfer/opencl/host_messages.hpp"
#include "transfer/opencl/world.hpp"

namespace {

using headrace::transfer::Operation;
using namespace headrace::transfer::opencl;

bool is_ours(MPI_Datatype type) { return type == memory_datatype() && type != MPI_DATATYPE_NULL; }

int started(int error) {
  if (error == MPI_SUCCESS) open_world();
  return error;
}

int made(int error, const MPI_Comm* communicator) {
  if (error == MPI_SUCCESS) give_context(*communicator);
  return error;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int MPI_Init(int* argc, char*** argv) { return started(PMPI_Init(argc, argv)); }

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return started(PMPI_Init_thread(argc, argv, required, provided));
}

int MPI_Send(const void* buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
  if (!is_ours(type)) return PMPI_Send(buffer, count, type, dest, tag, comm);
  return move_messages({{Operation::send, buffer, count, dest, tag}}, comm, MPI_STATUS_IGNORE);
}

int MPI_Recv(void* buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status* status) {
  if (!is_ours(type)) return PMPI_Recv(buffer, count, type, source, tag, comm, status);
  return move_messages({{Operation::receive, buffer, count, source, tag}}, comm, status);
}

int MPI_Isend(const void* buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
              MPI_Request* request) {
  if (!is_ours(type)) return PMPI_Isend(buffer, count, type, dest, tag, comm, request);
  return start_message({Operation::send, buffer, count, dest, tag}, comm, request);
}

int MPI_Irecv(void* buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request* request) {
  if (!is_ours(type)) return PMPI_Irecv(buffer, count, type, source, tag, comm, request);
  return start_message({Operation::receive, buffer, count, source, tag}, comm, request);
}

int MPI_Sendrecv(const void* from, int send_count, MPI_Datatype send_type, int dest, int send_tag, void* into,
                 int recv_count, MPI_Datatype recv_type, int source, int recv_tag, MPI_Comm comm, MPI_Status* status) {
  if (!is_ours(send_type) && !is_ours(recv_type)) {
    return PMPI_Sendrecv(from, send_count, send_type, dest, send_tag, into, recv_count, recv_type, source, recv_tag,
                         comm, status);
  }
  if (is_ours(send_type) && is_ours(recv_type)) {
    return move_messages(
        {{Operation::send, from, send_count, dest, send_tag}, {Operation::receive, into, recv_count, source, recv_tag}},
        comm, status);
  }
  MPI_Request sending = MPI_REQUEST_NULL;
  if (const int error = MPI_Isend(from, send_count, send_type, dest, send_tag, comm, &sending)) return error;
  const int received = MPI_Recv(into, recv_count, recv_type, source, recv_tag, comm, status);
  const int sent = MPI_Wait(&sending, MPI_STATUS_IGNORE);
  return received != MPI_SUCCESS ? received : sent;
}

// These would send plain bytes, for which the peer's command would wait for ever.
#define HEADRACE_REFUSE(call)                                                                            \
  int call(const void* buffer, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {         \
    return is_ours(type) ? refuse_datatype(#call, comm) : P##call(buffer, count, type, dest, tag, comm); \
  }
#define HEADRACE_REFUSE_WITH_REQUEST(call, Buffer)                                                                \
  int call(Buffer buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm, MPI_Request* request) { \
    return is_ours(type) ? refuse_datatype(#call, comm) : P##call(buffer, count, type, rank, tag, comm, request); \
  }
HEADRACE_REFUSE(MPI_Bsend)
HEADRACE_REFUSE(MPI_Rsend)
HEADRACE_REFUSE(MPI_Ssend)
HEADRACE_REFUSE_WITH_REQUEST(MPI_Ibsend, const void*)
HEADRACE_REFUSE_WITH_REQUEST(MPI_Irsend, const void*)
HEADRACE_REFUSE_WITH_REQUEST(MPI_Issend, const void*)
HEADRACE_REFUSE_WITH_REQUEST(MPI_Send_init, const void*)
HEADRACE_REFUSE_WITH_REQUEST(MPI_Bsend_init, const void*)
HEADRACE_REFUSE_WITH_REQUEST(MPI_Rsend_init, const void*)
HEADRACE_REFUSE_WITH_REQUEST(MPI_Ssend_init, const void*)
HEADRACE_REFUSE_WITH_REQUEST(MPI_Recv_init, void*)

int MPI_Sendrecv_replace(void* buffer, int count, MPI_Datatype type, int dest, int send_tag, int source, int recv_tag,
                         MPI_Comm comm, MPI_Status* status) {
  if (is_ours(type)) return refuse_datatype("MPI_Sendrecv_replace", comm);
  return PMPI_Sendrecv_replace(buffer, count, type, dest, send_tag, source, recv_tag, comm, status);
}

int MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm* out) {
  return made(PMPI_Comm_create(comm, group, out), out);
}

int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* out) {
  return made(PMPI_Comm_create_group(comm, group, tag, out), out);
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* out) {
  return made(PMPI_Comm_split(comm, color, key, out), out);
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* out) {
  return made(PMPI_Comm_split_type(comm, type, key, info, out), out);
}

int MPI_Cart_create(MPI_Comm comm, int count, const int* sizes, const int* periodic, int reorder, MPI_Comm* out) {
  return made(PMPI_Cart_create(comm, count, sizes, periodic, reorder, out), out);
}

int MPI_Cart_sub(MPI_Comm comm, const int* kept, MPI_Comm* out) { return made(PMPI_Cart_sub(comm, kept, out), out); }

int MPI_Graph_create(MPI_Comm comm, int count, const int* index, const int* edges, int reorder, MPI_Comm* out) {
  return made(PMPI_Graph_create(comm, count, index, edges, reorder, out), out);
}

int MPI_Dist_graph_create(MPI_Comm comm, int count, const int* nodes, const int* degrees, const int* targets,
                          const int* weights, MPI_Info info, int reorder, MPI_Comm* out) {
  return made(PMPI_Dist_graph_create(comm, count, nodes, degrees, targets, weights, info, reorder, out), out);
}

int MPI_Dist_graph_create_adjacent(MPI_Comm comm, int in_count, const int* sources, const int* source_weights,
                                   int out_count, const int* targets, const int* target_weights, MPI_Info info,
                                   int reorder, MPI_Comm* out) {
  return made(PMPI_Dist_graph_create_adjacent(comm, in_count, sources, source_weights, out_count, targets,
                                              target_weights, info, reorder, out),
              out);
}

int MPI_Intercomm_create(MPI_Comm local, int local_leader, MPI_Comm bridge, int remote_leader, int tag, MPI_Comm* out) {
  return made(PMPI_Intercomm_create(local, local_leader, bridge, remote_leader, tag, out), out);
}

int MPI_Intercomm_merge(MPI_Comm comm, int high, MPI_Comm* out) {
  return made(PMPI_Intercomm_merge(comm, high, out), out);
}

}  // extern "C"
#pragma GCC visibility pop
