#pragma once

#include <CL/cl.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "base/error.hpp"

namespace headrace::transfer::opencl {

// A failure for which OpenCL has a status of its own.
class StatusError : public Error {
 public:
  StatusError(cl_int status, std::string_view message) : Error(Errc::device_failure, message), status_(status) {}

  [[nodiscard]] cl_int status() const { return status_; }

 private:
  cl_int status_;
};

// `action` says what was tried, as in "copy a piece".
inline void check(cl_int status, const char* action) {
  if (status < 0) throw StatusError(status, fmt::format("OpenCL could not {}: error {}", action, status));
}

struct Release {
  void operator()(cl_event event) const { clReleaseEvent(event); }
  void operator()(cl_mem buffer) const { clReleaseMemObject(buffer); }
  void operator()(cl_command_queue queue) const { clReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { clReleaseContext(context); }
};

// One reference to an OpenCL object.
template <class Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Release>;

template <class Object>
Handle<Object> retained(cl_int (*retain)(Object), Object object) {
  check(retain(object), "keep an object");
  return Handle<Object>(object);
}

// Through one of the clGet...Info functions.
template <class Value, class Object>
Value info(cl_int (*get)(Object, cl_uint, std::size_t, void*, std::size_t*), Object object, cl_uint name) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some of the values are pointers.
  check(get(object, name, sizeof(Value), &value, nullptr), "examine an object");
  return value;
}

inline cl_int status_of(cl_event event) {
  return info<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

inline Handle<cl_event> make_user_event(cl_context context) {
  cl_int status = CL_SUCCESS;
  Handle<cl_event> event(clCreateUserEvent(context, &status));
  check(status, "create an event");
  return event;
}

}  // namespace headrace::transfer::opencl
