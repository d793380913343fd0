#include "store/state/save_queue.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <future>

#include "base/error.hpp"
#include "headrace/text.hpp"

namespace headrace {
namespace store {
namespace {

constexpr std::chrono::milliseconds kGrace{100};

std::atomic<std::uint64_t> unfinished = 0;

// CUDA has started by now, so this runs before it is shut down.
void finish_saves_at_exit() {
  static const bool registered = [] {
    ::pthread_atfork(nullptr, nullptr, [] { unfinished = 0; });
    return std::atexit([] { poll_until([] { return unfinished == 0; }); }) == 0;
  }();
  if (!registered) throw std::bad_alloc();
}

}  // namespace

void SaveOutcome::let_caller_go() {
  const std::lock_guard lock(mutex);
  let_go = true;
  changed.notify_all();
}

void SaveOutcome::wait_until_let_go() {
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return let_go; });
}

CheckpointReport SaveOutcome::wait() {
  std::unique_lock lock(mutex);
  awaited = true;
  changed.notify_all();
  changed.wait(lock, [&] { return ended; });
  // A copy would share its text by a count that ThreadSanitizer cannot see.
  if (failure) throw Error(failure->code(), failure->what());
  return report;
}

bool SaveOutcome::has_ended() {
  const std::lock_guard lock(mutex);
  return ended;
}

void SaveQueue::submit(const std::shared_ptr<SaveOutcome>& outcome, std::string name,
                       std::function<CheckpointReport()> work) {
  finish_saves_at_exit();
  ++unfinished;
  const std::shared_ptr<void> counted(nullptr, [](void* /*nothing*/) { --unfinished; });
  thread_.submit([counted, outcome, name = std::move(name), work = std::move(work)]() mutable {
    CheckpointReport report;
    std::optional<Error> failure;
    try {
      report = work();
    } catch (...) {
      failure = current_error();
    }
    work = nullptr;
    std::unique_lock lock(outcome->mutex);
    // A save may fail before even a caller that is about to wait gets there.
    if (failure && !outcome->changed.wait_for(lock, kGrace, [&] { return outcome->awaited; })) {
      std::fprintf(stderr, "headrace: saving '%s' failed: %s\n", printable(name).c_str(), failure->what());
    }
    outcome->report = std::move(report);
    outcome->failure = std::move(failure);
    outcome->ended = outcome->let_go = true;
    outcome->changed.notify_all();
  });
}

void SaveQueue::wait() {
  const auto reached = std::make_shared<std::promise<void>>();
  thread_.submit([reached] { reached->set_value(); });
  reached->get_future().wait();
}

}  // namespace store

Event PendingSave::captured() const { return outcome_ ? outcome_->captured : Event(); }

bool PendingSave::done() const {
  if (outcome_ && !outcome_->has_ended()) return false;
  wait();
  return true;
}

CheckpointReport PendingSave::wait() const { return outcome_ ? outcome_->wait() : CheckpointReport(); }

}  // namespace headrace
