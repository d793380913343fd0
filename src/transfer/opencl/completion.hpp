#pragma once

#include <future>
#include <optional>

#include "transfer/opencl/handle.hpp"

namespace headrace::transfer::opencl {

// The status that stands for a failure which has none of OpenCL's own.
cl_int status_for(const Error& failure);

// How a command's end reaches the program.
class Completion {
 public:
  // Without `observed`, a failure goes to standard error.
  Completion(cl_context context, bool observed);

  // The program's. It carries any failure.
  [[nodiscard]] cl_event event() const { return event_.get(); }
  // What the queue waits for. It always succeeds, because OpenCL leaves open what becomes of a queue whose command
  // waits for an event that fails.
  [[nodiscard]] cl_event gate() const { return gate_.get(); }
  [[nodiscard]] std::future<cl_int> status() { return status_.get_future(); }

  // Once. `status` is that of the failure, if there is one.
  void publish(const std::optional<Error>& failure, cl_int status);

 private:
  Handle<cl_event> event_;
  Handle<cl_event> gate_;
  const bool observed_;
  std::promise<cl_int> status_;
};

}  // namespace headrace::transfer::opencl
