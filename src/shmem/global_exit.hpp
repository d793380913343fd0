#pragma once

#include <thread>

#include "shmem/access.hpp"

namespace headrace::shmem {

// Lets one PE end the job without losing what the others have written but not flushed, wherever they are at the time.
class GlobalExit {
 public:
  explicit GlobalExit(Access& access);

  // Returns once they have written it out. The job then ends within seconds, whatever the caller's exit handlers do.
  void begin(int status);

 private:
  void watch(const std::stop_token& stop);

  Access& access_;
  std::jthread thread_;
};

}  // namespace headrace::shmem
