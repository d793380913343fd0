#include "transfer/port.hpp"

#include <cstdio>

#include "base/error.hpp"
#include "transfer/tuning/tuner.hpp"

namespace headrace::transfer {

Port::Port(std::vector<Plan> plans, std::shared_ptr<Tuner> tuner, const void* queue)
    : plans_(std::move(plans)), tuner_(std::move(tuner)), queue_(queue) {}

Port::~Port() = default;

template <class Action>
auto Port::unless_failed(const Action& action, decltype(action()) otherwise) {
  try {
    if (!failed_) return action();
  } catch (const std::exception&) {
    fail(current_error());
  }
  return otherwise;
}

bool Port::started() {
  if (!start_ && unless_failed([&] { return has_started(); }, true)) start_ = Clock::now();
  return start_.has_value();
}

bool Port::ready(std::size_t part) {
  return unless_failed([&] { return is_ready(part); }, true);
}

Ticket Port::post(const Copy& copy) {
  return unless_failed([&] { return post_copy(copy); }, 0);
}

void Port::kick(bool pause) {
  const auto action = [&] {
    start_copies(pause);
    return true;
  };
  unless_failed(action, true);
}

bool Port::copied(Ticket ticket) {
  return unless_failed([&] { return has_copied(ticket); }, true);
}

bool Port::finish(Outcome& outcome) {
  if (failed_) outcome.failure = failure_;
  if (!release(outcome)) return false;
  if (plans_.size() == 1 && plans_[0].timed && !outcome.failure && outcome.report.bytes == plans_[0].size) {
    tuner_->record(plans_[0], Clock::now() - *start_ - discounted_);
  }
  return true;
}

void Port::fail(const Error& error) {
  const std::lock_guard lock(failure_mutex_);
  if (failed_) return;
  failure_ = error;
  failed_ = true;
}

void warn_of_unseen(const Error& failure) { std::fprintf(stderr, "headrace: a transfer failed: %s\n", failure.what()); }

}  // namespace headrace::transfer
