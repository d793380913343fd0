#include "transfer/files/crew.hpp"

#include <algorithm>

#include "transfer/files/pump.hpp"

namespace headrace::transfer {
namespace {

// More threads than this only contend for the page cache, and each costs two pieces of pinned memory.
constexpr unsigned kMostThreads = 16;

}  // namespace

FileCrew::FileCrew(unsigned threads) : helpers_(std::min(threads, kMostThreads)) {}

void FileCrew::submit(const void* line, std::shared_ptr<Port> port, std::shared_ptr<FileEnd> file) {
  const std::lock_guard lock(mutex_);
  if (!lines_.contains(line)) leaders_.submit([this, line] { serve(line); });
  lines_[line].push_back({std::move(port), std::move(file)});
}

void FileCrew::serve(const void* line) {
  while (true) {
    std::unique_lock lock(mutex_);
    std::deque<Command>& waiting = lines_[line];
    if (waiting.empty()) {
      lines_.erase(line);
      return;
    }
    Command command = std::move(waiting.front());
    waiting.pop_front();
    lock.unlock();

    Port& port = *command.port;
    poll_until([&] { return port.started(); });
    Outcome outcome = pump(port, *command.file, helpers_);
    // Whoever sees the command end may expect the file to be closed.
    command.file.reset();
    poll_until([&] { return port.finish(outcome); });
  }
}

}  // namespace headrace::transfer
