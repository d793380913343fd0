#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "transfer/opencl/completion.hpp"
#include "transfer/opencl/session.hpp"
#include "transfer/port.hpp"

namespace headrace::transfer::opencl {

// The arguments that every command has.
struct Call {
  cl_command_queue queue;
  cl_mem buffer;
  bool blocking;
  cl_uint num_events;
  const cl_event* wait_list;
  cl_event* event;
};

// A command on an OpenCL queue: a marker that says when it may start, and a barrier that holds later work until it
// ends. Its copies go to the session's queues.
class QueuePort final : public Port {
 public:
  // Puts the marker and the barrier on the queue. Part i starts at offsets[i] of the buffer.
  QueuePort(const Call& call, std::shared_ptr<Session> session, std::vector<Plan> plans,
            const std::vector<std::size_t>& offsets);
  // Lets the queue go on, if the command never ran.
  ~QueuePort() override;

  [[nodiscard]] Completion& completion() { return completion_; }
  [[nodiscard]] Window window(std::size_t part) const override { return parts_[part].window; }

 private:
  struct Part {
    std::size_t offset = 0;
    Window window;
    std::shared_ptr<std::byte> staging;
    Handle<cl_event> mapping;
  };

  void hold_queue(cl_command_queue queue);
  void check(cl_int status, const char* action);
  void unmap();

  bool has_started() override;
  bool is_ready(std::size_t part) override;
  Ticket post_copy(const Copy& copy) override;
  void start_copies(bool pause) override;
  bool has_copied(Ticket ticket) override;
  bool release(Outcome& outcome) override;

  std::shared_ptr<Session> session_;
  Handle<cl_command_queue> queue_;
  Handle<cl_mem> buffer_;
  std::vector<Handle<cl_event>> awaited_;
  std::vector<Handle<cl_event>> own_events_;  // Of the marker and the barrier.
  std::vector<Part> parts_;
  Completion completion_;
  std::atomic<cl_int> failed_status_ = CL_SUCCESS;
  std::mutex mutex_;
  std::deque<Handle<cl_event>> copies_;
  std::atomic<Ticket> retired_ = 0;
};

}  // namespace headrace::transfer::opencl
