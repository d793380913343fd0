#ifndef HEADRACE_CL_DATA_TRANSFER_H
#define HEADRACE_CL_DATA_TRANSFER_H

/* File and MPI transfers as commands of an OpenCL queue, for any implementation of OpenCL 1.2 or later. The interface
   is that of Takizawa et al., "Optimized Data Transfers Based on the OpenCL Event Management Mechanism" (2015). Build
   with `pkg-config --cflags --libs headrace-cl`.

   `blocking`, `num_events`, `wait_list` and `event` mean what they do for clEnqueueReadBuffer, except that the event
   is a user event. The queue, the buffer, the events and the communicator may be released while a command is pending.
   Any thread may call.

   A command that fails lets its queue go on. Its event then has one of the negative statuses below, or
   CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, or the error that OpenCL gave for a copy; a blocking call returns the
   same, and still gives the event. Where there is neither, the cause is written to standard error. */

#include <CL/cl.h>
#include <mpi.h>
#include <stdio.h> /* NOLINT(modernize-deprecated-headers): this is C. */

#define HEADRACE_CL_END_OF_FILE (-7001)
#define HEADRACE_CL_NO_SPACE (-7002)   /* The disk or the quota is full. */
#define HEADRACE_CL_FILE_ERROR (-7003) /* Any other: its descriptor is closed, or not open for that, or unreadable. */
#define HEADRACE_CL_MESSAGE_TOO_LONG (-7004) /* For the buffer, which is left as it was. The send succeeds. */
#define HEADRACE_CL_PEER_FAILED (-7005) /* The matching send or the MPI request failed, or the peer has finalized. */

/* The datatype, counted in bytes, with which MPI_Send, MPI_Recv, MPI_Isend, MPI_Irecv and MPI_Sendrecv on a host buffer
   talk to a peer's commands. Such messages match only each other and those commands, never the program's other
   messages. MPI_Probe does not see them. It exists once MPI has started. */
#define MPI_CL_MEM (headrace_cl_mem_datatype())

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* These use and advance the position of `file`, as fread and fwrite would. Commands on one file take effect in the
   order of the calls. Leave the file alone, and open, until they have ended; a write is flushed by then. */
cl_int clEnqueueWriteBufferFromStdioFile(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                         size_t size, FILE* file, cl_uint num_events, const cl_event* wait_list,
                                         cl_event* event);
cl_int clEnqueueReadBufferToStdioFile(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                      size_t size, FILE* file, cl_uint num_events, const cl_event* wait_list,
                                      cl_event* event);

/* These need MPI_THREAD_MULTIPLE, and return CL_INVALID_OPERATION without it. Commands with one peer, tag and
   communicator take effect in the order of the calls. As with MPI_Send, a send may end only once its receive has
   started. A message that is shorter than `size` leaves the rest of the range alone. */
cl_int clEnqueueSendBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           int dest, int tag, MPI_Comm comm, cl_uint num_events, const cl_event* wait_list,
                           cl_event* event);
cl_int clEnqueueRecvBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           int source, int tag, MPI_Comm comm, cl_uint num_events, const cl_event* wait_list,
                           cl_event* event);
/* Both at once, on ranges that do not overlap. */
cl_int clEnqueueSendrecvBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t send_offset,
                               size_t send_size, int dest, int send_tag, size_t recv_offset, size_t recv_size,
                               int source, int recv_tag, MPI_Comm comm, cl_uint num_events, const cl_event* wait_list,
                               cl_event* event);

/* An event that completes with the request, which may be of any kind. Takes the request over, leaving MPI_REQUEST_NULL:
   wait for the event instead. MPI_Finalize waits for it too. `error` may be null. */
cl_event clCreateEventFromMPIRequest(cl_context context, MPI_Request* request, cl_int* error);

/* For MPI_CL_MEM. */
MPI_Datatype headrace_cl_mem_datatype(void); /* NOLINT(modernize-redundant-void-arg): this is C. */

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
