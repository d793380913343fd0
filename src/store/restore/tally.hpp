#pragma once

#include <algorithm>
#include <mutex>

#include "headrace/store.hpp"

namespace headrace::store {

// Collects a restore's report from any thread.
class Tally {
 public:
  void restored_file(std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    ++report_.files;
    report_.bytes += size;
  }
  void damaged(const std::string& path, std::string reason) { note(report_.damaged, path, std::move(reason)); }
  void warn(const std::string& path, std::string reason) { note(report_.warnings, path, std::move(reason)); }

  // Problems come by path.
  RestoreReport report() {
    const std::lock_guard lock(mutex_);
    for (std::vector<Problem>* problems : {&report_.damaged, &report_.warnings}) {
      std::stable_sort(problems->begin(), problems->end(),
                       [](const Problem& a, const Problem& b) { return a.path < b.path; });
    }
    return report_;
  }

 private:
  void note(std::vector<Problem>& problems, const std::string& path, std::string reason) {
    const std::lock_guard lock(mutex_);
    problems.push_back({path, std::move(reason)});
  }

  std::mutex mutex_;
  RestoreReport report_;
};

}  // namespace headrace::store
