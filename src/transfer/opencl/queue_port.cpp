#include "transfer/opencl/queue_port.hpp"

#include <utility>

namespace headrace::transfer::opencl {
namespace {

bool in_order(cl_command_queue queue) {
  return (info<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
          CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

// PoCL frees an event in the middle of failing it, unless somebody else holds it. The failure may still be spreading,
// on another thread, when the command ends.
void keep_a_while(std::vector<Handle<cl_event>> events) {
  constexpr std::size_t kMostKept = 1024;
  static auto& kept = *new std::deque<std::vector<Handle<cl_event>>>;
  static auto& mutex = *new std::mutex;
  const std::lock_guard lock(mutex);
  if (kept.size() == kMostKept) kept.pop_front();
  kept.push_back(std::move(events));
}

}  // namespace

QueuePort::QueuePort(const Call& call, std::shared_ptr<Session> session, std::vector<Plan> plans,
                     const std::vector<std::size_t>& offsets)
    : Port(std::move(plans), session->tuner(), in_order(call.queue) ? call.queue : nullptr),
      session_(std::move(session)),
      queue_(retained(clRetainCommandQueue, call.queue)),
      buffer_(retained(clRetainMemObject, call.buffer)),
      parts_(offsets.size()),
      completion_(session_->context(), call.blocking || call.event != nullptr) {
  for (std::size_t part = 0; part < parts_.size(); ++part) parts_[part].offset = offsets[part];
  // They are polled, and not given to the marker: one that failed would take the rest of the queue with it.
  for (cl_uint i = 0; i < call.num_events; ++i) {
    awaited_.push_back(retained(clRetainEvent, call.wait_list[i]));
  }
  hold_queue(call.queue);
}

QueuePort::~QueuePort() {
  if (completion_.gate() != nullptr) clSetUserEventStatus(completion_.gate(), CL_COMPLETE);
}

void QueuePort::hold_queue(cl_command_queue queue) {
  cl_event gate = completion_.gate();
  cl_event turn = nullptr;
  cl_event hold = nullptr;
  if (this->queue() != nullptr) {
    check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &turn), "queue a marker");
    own_events_.emplace_back(turn);
    check(clFlush(queue), "flush a queue");
    check(clEnqueueBarrierWithWaitList(queue, 1, &gate, &hold), "queue a barrier");
  } else {
    // Only barriers should come before it or wait for it, but some implementations make any marker wait for every
    // earlier command. Two commands that do next to nothing serve instead.
    cl_int status = CL_SUCCESS;
    const Handle<cl_mem> word(clCreateBuffer(session_->context(), CL_MEM_READ_WRITE, sizeof status, nullptr, &status));
    check(status, "create a buffer");
    check(clEnqueueFillBuffer(queue, word.get(), &status, sizeof status, 0, sizeof status, 0, nullptr, &turn),
          "queue a marker");
    own_events_.emplace_back(turn);
    check(clFlush(queue), "flush a queue");
    check(clEnqueueFillBuffer(queue, word.get(), &status, sizeof status, 0, sizeof status, 1, &gate, &hold),
          "queue a marker");
  }
  own_events_.emplace_back(hold);
  awaited_.push_back(retained(clRetainEvent, turn));
  clFlush(queue);
}

// Port keeps only the Error.
void QueuePort::check(cl_int status, const char* action) {
  cl_int none = CL_SUCCESS;
  if (status < 0) failed_status_.compare_exchange_strong(none, status);
  opencl::check(status, action);
}

bool QueuePort::has_started() {
  std::erase_if(awaited_, [&](const Handle<cl_event>& event) {
    const cl_int status = status_of(event.get());
    if (status >= 0) return status == CL_COMPLETE;
    failed_status_ = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    fail(Error(Errc::cancelled, fmt::format("an event that the command waited for failed with status {}", status)));
    return true;
  });
  return awaited_.empty() || failed();
}

bool QueuePort::is_ready(std::size_t part) {
  const Plan& plan = plans()[part];
  Part& state = parts_[part];
  if (plan.size == 0) return true;
  if (plan.route != Route::mapped) {
    if (!state.staging) state.staging = session_->allocate_staging(plan.window);
    state.window = {state.staging.get(), plan.window};
    return true;
  }
  if (!state.mapping) {
    cl_int status = CL_SUCCESS;
    cl_event mapping = nullptr;
    // Not CL_MAP_WRITE_INVALIDATE_REGION: a short message or file must leave the rest as it was.
    void* const memory = clEnqueueMapBuffer(session_->queue(plan.inward()), buffer_.get(), CL_FALSE,
                                            plan.inward() ? CL_MAP_WRITE : CL_MAP_READ, state.offset, plan.size, 0,
                                            nullptr, &mapping, &status);
    check(status, "map a buffer");
    state.mapping.reset(mapping);
    state.window = {static_cast<std::byte*>(memory), plan.size};
    start_copies(false);
  }
  const cl_int status = status_of(state.mapping.get());
  check(status, "map a buffer");
  return status == CL_COMPLETE;
}

Ticket QueuePort::post_copy(const Copy& copy) {
  const Plan& plan = plans()[copy.part];
  if (plan.route == Route::mapped) return 0;
  const std::size_t offset = parts_[copy.part].offset + copy.offset;
  cl_command_queue queue = session_->queue(plan.inward());
  cl_event event = nullptr;
  const std::lock_guard lock(mutex_);
  check(plan.inward()
            ? clEnqueueWriteBuffer(queue, buffer_.get(), CL_FALSE, offset, copy.size, copy.staging, 0, nullptr, &event)
            : clEnqueueReadBuffer(queue, buffer_.get(), CL_FALSE, offset, copy.size, copy.staging, 0, nullptr, &event),
        "copy a piece");
  copies_.emplace_back(event);
  return retired_ + copies_.size();
}

void QueuePort::start_copies(bool /*pause*/) {
  for (const Plan& plan : plans()) check(clFlush(session_->queue(plan.inward())), "flush a queue");
}

bool QueuePort::has_copied(Ticket ticket) {
  if (retired_ >= ticket) return true;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  for (; lock && retired_ < ticket; copies_.pop_front(), ++retired_) {
    const cl_int status = status_of(copies_.front().get());
    check(status, "copy a piece");
    if (status != CL_COMPLETE) break;
  }
  return retired_ >= ticket;
}

void QueuePort::unmap() {
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    if (!std::exchange(parts_[part].mapping, nullptr)) continue;
    cl_event event = nullptr;
    check(clEnqueueUnmapMemObject(session_->queue(plans()[part].inward()), buffer_.get(), parts_[part].window.base, 0,
                                  nullptr, &event),
          "unmap a buffer");
    copies_.emplace_back(event);
    start_copies(false);
  }
}

bool QueuePort::release(Outcome& outcome) {
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const std::exception&) {
      if (!outcome.failure) outcome.failure = current_error();
    }
  };
  attempt([&] { unmap(); });
  // Even after a failure, no copy may outlast the command.
  if (failed()) attempt([&] { start_copies(false); });
  for (; !copies_.empty(); copies_.pop_front()) {
    cl_int status = CL_COMPLETE;
    attempt([&] { check(status = status_of(copies_.front().get()), "finish a copy"); });
    if (status > CL_COMPLETE) return false;
  }
  parts_.clear();
  awaited_.clear();
  if (failed_status_ == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) keep_a_while(std::move(own_events_));
  own_events_.clear();
  buffer_.reset();
  queue_.reset();
  session_.reset();
  const cl_int own = failed_status_;
  completion_.publish(outcome.failure, own != CL_SUCCESS || !outcome.failure ? own : status_for(*outcome.failure));
  return true;
}

}  // namespace headrace::transfer::opencl
