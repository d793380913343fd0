#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "shmem/access.hpp"

namespace headrace::shmem {

// Lets one PE end the job without losing what the others have written but not flushed, wherever they are at the time.
class GlobalExit {
 public:
  explicit GlobalExit(Access& access);
  ~GlobalExit();

  // Returns once they have written it out. The job then ends within seconds, whatever the caller's exit handlers do.
  void begin(int status);

 private:
  void watch();

  Access& access_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace headrace::shmem
