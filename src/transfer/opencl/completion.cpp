#include "transfer/opencl/completion.hpp"

#include <atomic>
#include <chrono>
#include <cstdlib>

#include "base/threads.hpp"
#include "headrace/cl_data_transfer.h"
#include "transfer/port.hpp"

namespace headrace::transfer::opencl {
namespace {

std::atomic<int> publishing = 0;

// A program may exit the moment that it sees its last command end, while our thread is still inside OpenCL.
void let_publishers_leave() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  poll_until([&] { return publishing == 0 || std::chrono::steady_clock::now() > deadline; });
}

}  // namespace

cl_int status_for(const Error& failure) {
  switch (failure.code()) {
    case Errc::truncated:
      return HEADRACE_CL_END_OF_FILE;
    case Errc::no_space:
      return HEADRACE_CL_NO_SPACE;
    case Errc::message_too_long:
      return HEADRACE_CL_MESSAGE_TOO_LONG;
    case Errc::peer_failed:
    case Errc::cancelled:
      return HEADRACE_CL_PEER_FAILED;
    case Errc::out_of_memory:
      return CL_OUT_OF_HOST_MEMORY;
    case Errc::invalid_argument:
      return CL_INVALID_VALUE;
    case Errc::unsupported:
      return CL_INVALID_OPERATION;
    default:
      return HEADRACE_CL_FILE_ERROR;
  }
}

Completion::Completion(cl_context context, bool observed)
    : event_(make_user_event(context)), gate_(make_user_event(context)), observed_(observed) {
  // After OpenCL has started, so that it runs before OpenCL's own handlers.
  [[maybe_unused]] static const int registered = std::atexit(let_publishers_leave);
}

void Completion::publish(const std::optional<Error>& failure, cl_int status) {
  if (failure && !observed_) warn_of_unseen(*failure);
  ++publishing;
  // In this order, so that the event has its status when clFinish returns.
  clSetUserEventStatus(event_.get(), failure ? status : CL_COMPLETE);
  clSetUserEventStatus(gate_.get(), CL_COMPLETE);
  event_.reset();
  gate_.reset();
  --publishing;
  status_.set_value(failure ? status : CL_SUCCESS);
}

}  // namespace headrace::transfer::opencl
